"""The name of an instance, which must be the same from every sender in one process."""

import re
from collections.abc import Mapping
from typing import Any

_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def process_name(host: object, process: object) -> str:
    return f"{host}-{process}"


def resource_instance(resource: Mapping[str, Any]) -> Any:
    """Of an OpenTelemetry resource. Host and process go before an id that the SDK drew at random."""
    given, host, process = (resource.get(key) for key in ("service.instance.id", "host.name", "process.pid"))
    if host and process and (not given or _RANDOM_ID.fullmatch(str(given))):
        return process_name(host, process)
    return given or resource.get("k8s.pod.name") or host
