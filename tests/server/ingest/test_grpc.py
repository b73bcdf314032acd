"""The official gRPC exporter against a real server."""

import asyncio

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from offrail.model.errors import InputError
from offrail.server.ingest import grpc_bridge
from tests.outside import free_port
from tests.served import Served, until

TOKEN = "ingest-token-0123456789"
AUTHORISED = (("authorization", f"Bearer {TOKEN}"),)
EXPORT = "/opentelemetry.proto.collector.{}/Export".format


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port, tokens = free_port(), {"OFFRAIL_INGEST_TOKEN": TOKEN, "OFFRAIL_READ_TOKEN": TOKEN}
    limits = "[server.limits]\nbody_mb = 8"
    with Served(tmp_path_factory.mktemp("grpc"), "--grpc-port", port, env=tokens, config=limits) as served:
        served.address = f"127.0.0.1:{port}"
        served.client.headers.update(dict(AUTHORISED))
        yield served


def test_a_span_larger_than_grpcs_own_limit_is_stored_before_the_reply(server):
    provider = TracerProvider(shutdown_on_exit=False)
    exporter = OTLPSpanExporter(server.address, True, headers=AUTHORISED, timeout=60, compression=grpc.Compression.Gzip)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {"gen_ai.tool.name": "read", "gen_ai.tool.call.result": "word " * 1_000_000}
    with provider.get_tracer("test").start_as_current_span("read", attributes=attributes) as span:
        pass
    provider.shutdown()
    server.kill()
    server.start()
    path = f"/api/v1/runs/{span.get_span_context().trace_id:032x}"
    until(lambda: server.client.get(path).json().get("tool_calls") == 1)


@pytest.mark.parametrize(
    ("service", "body", "metadata", "code"),
    [
        ("metrics.v1.MetricsService", b"", AUTHORISED, "OK"),
        ("trace.v1.TraceService", b"", (), "UNAUTHENTICATED"),
        ("trace.v1.TraceService", b"\xff\xff", AUTHORISED, "INVALID_ARGUMENT"),
        ("trace.v1.TraceService", 9, AUTHORISED, "RESOURCE_EXHAUSTED"),
    ],
)
def test_each_call_gets_its_status(server, service, body, metadata, code):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        content = body if isinstance(body, bytes) else bytes(body * 2**20)
        call = channel.unary_unary(EXPORT(service)).future(content, 60, metadata, wait_for_ready=True)
        assert call.code().name == code
    assert "Traceback" not in server.log.read_text()


def test_only_a_server_on_the_default_port_takes_the_default_for_grpc_and_only_if_it_is_free(monkeypatch):
    default = free_port()
    monkeypatch.setattr(grpc_bridge, "DEFAULT_PORT", default)

    def serving(http_port, wanted=None):
        return grpc_bridge.serving(None, "127.0.0.1", http_port, wanted, 1000)

    async def ports():
        usual = grpc_bridge.DEFAULT_HTTP_PORT
        async with serving(usual + 1) as other, serving(usual) as first, serving(usual) as second:
            with pytest.raises(InputError, match="--grpc-port"):
                await serving(usual, default).__aenter__()
            return other, first, second

    assert asyncio.run(ports()) == (None, default, None)
