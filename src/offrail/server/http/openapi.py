"""The OpenAPI document. Routes that read their own body, to keep it within limits, say here what it holds."""

import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import msgspec
from litestar import get
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, Operation, SecurityScheme

from offrail.server.http.bodies import AnyRequest

_BODY_SCHEMAS = "#/components/schemas/Body{name}"
_REFUSALS = {
    "400": "The request is wrong; the message says how.",
    "401": "A token is needed.",
    "403": "The token lacks the scope, or the request comes from another web page.",
    "404": "No such thing is stored.",
    "413": "The body is too large.",
    "415": "The content type or encoding is not supported.",
    "429": "The server is behind. Try again after Retry-After.",
    "503": "The store is unavailable or full. Try again after Retry-After.",
}
# Litestar names a page's schema after the module of its items. Generated clients use these names, so they stay as
# they were released, wherever the classes live now. A new kind of page is named after its items alone.
_PAGE_SCHEMA = re.compile(r"Page_offrail\.[\w.]+\.(\w+)_")
_RELEASED_PAGES = {
    "AgentSummary": "server.overview",
    "EvaluationLine": "store.evaluations",
    "Hold": "store.holds",
    "Incident": "fleet.incidents",
    "Precision": "store.findings",
    "ProfileVersion": "store.profiles",
    "RunSummary": "store.runs",
    "Spend": "store.spend",
    "View": "fleet.liveness",
    "WatchLine": "store.drift",
}
_bodies: list[type] = []


class _Json(JsonRenderPlugin):
    def render(self, request: AnyRequest, openapi_schema: dict[str, Any]) -> bytes:
        return msgspec.json.encode(_described(request))


def config() -> OpenAPIConfig:
    # Litestar's own pages load their scripts from a CDN, so none is served.
    return OpenAPIConfig(
        title="offrail",
        version=version("offrail"),
        use_handler_docstrings=True,
        render_plugins=[_Json()],
        components=Components(security_schemes={"token": SecurityScheme(type="http", scheme="bearer")}),
        security=[{}, {"token": []}],
    )


def takes(kind: type, *binary_types: str) -> type[Operation]:
    """For a route's ``operation_class``."""
    if kind is not dict:
        _bodies.append(kind)
    schema = {"type": "object"} if kind is dict else {"$ref": _BODY_SCHEMAS.format(name=kind.__name__)}
    required = kind is dict or any(field.required for field in msgspec.structs.fields(kind))
    content: dict[str, Any] = {"application/json": {"schema": schema}}
    content |= {name: {} for name in binary_types}

    @dataclass
    class WithBody(Operation):
        def to_schema(self) -> dict[str, Any]:
            return super().to_schema() | {"requestBody": {"required": required, "content": content}}

    return WithBody


@get("/openapi.json", include_in_schema=False, sync_to_thread=True)
def document(request: AnyRequest) -> dict[str, Any]:
    return _described(request)


def _described(request: AnyRequest) -> dict[str, Any]:
    described: dict[str, Any] = request.app.openapi_schema.to_schema()
    _, schemas = msgspec.json.schema_components(_bodies, ref_template=_BODY_SCHEMAS)
    described["components"].setdefault("schemas", {}).update({f"Body{name}": body for name, body in schemas.items()})
    for path in described["paths"].values():
        for operation in path.values():
            operation["responses"] |= {status: {"description": meaning} for status, meaning in _REFUSALS.items()}
    return msgspec.json.decode(_PAGE_SCHEMA.sub(_page_name, msgspec.json.encode(described).decode()), type=dict)


def _page_name(found: re.Match[str]) -> str:
    item = found[1]
    return f"Page_offrail.{_RELEASED_PAGES[item]}.{item}_" if item in _RELEASED_PAGES else f"{item}Page"
