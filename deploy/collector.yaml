# An OpenTelemetry Collector in front of offrail. It adds a queue with retries.
# Do not sample here: offrail needs every span of a run.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        max_recv_msg_size_mib: 64  # as offrail; the default of 4 drops a batch of spans that repeat their history
      http:
        endpoint: 0.0.0.0:4318
        max_request_body_size: 67108864

processors:
  batch:
    timeout: 1s
    # A span late in a long run can take half a megabyte, and offrail refuses a request of more than 64 MiB.
    send_batch_size: 100
    send_batch_max_size: 100

exporters:
  otlp_http/offrail:
    endpoint: ${env:OFFRAIL_URL}
    headers:
      Authorization: Bearer ${env:OFFRAIL_INGEST_TOKEN}
    timeout: 60s
    sending_queue:
      queue_size: 5000
    retry_on_failure:
      max_elapsed_time: 10m

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/offrail]
    logs:  # some instrumentations send prompts and replies as log events
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/offrail]
