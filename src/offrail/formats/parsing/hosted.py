"""Tools that the provider runs within one reply, such as a web search or a hosted MCP server's."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from offrail.formats.parsing.content import json_of, stub, text_of
from offrail.formats.parsing.values import first, label, mapping, spell
from offrail.model.events import HostedCall, Status

# Items of the Responses API that ask the caller to run something. The provider runs the other calls itself.
_CALLERS_ITEMS = frozenset(
    {"function_call", "custom_tool_call", "local_shell_call", "shell_call", "computer_call", "apply_patch_call"}
)
_CALL_PARTS = frozenset({"server_tool_use", "mcp_tool_use", "server_tool_call"})
_HOSTED_TOOLS = ("web_search", "web_fetch", "file_search", "code_interpreter", "code_execution", "image_generation")
SEARCHED = HostedCall("", "web_search")  # where only citations show it


def is_callers(item: dict[str, Any]) -> bool:
    """Whether an item of the Responses API is a call that the caller has to answer."""
    kind = item.get("type")
    if kind == "shell_call":
        return not str(mapping(item.get("environment")).get("type")).startswith("container")
    return isinstance(kind, str) and (
        kind in _CALLERS_ITEMS or (kind.endswith("_call") and item.get("execution") == "client")
    )


def read_hosted(part: dict[str, Any]) -> HostedCall | None:
    """An item or a content part that is such a call, its result, or both."""
    kind = part.get("type")
    if not isinstance(kind, str):
        return _gemini(part)
    if kind in _CALL_PARTS or (kind == "tool-call" and part.get("providerExecuted")):
        name = mapping(part.get("extras")).get("tool_name") or first(part, "name", "toolName")
        arguments = json_of(first(part, "input", "args", "server_tool_call"))
        return HostedCall(label(first(part, "id", "toolCallId")) or "", label(name) or kind, arguments)
    if kind.endswith("_tool_result") or kind == "server_tool_call_response" or part.get("providerExecuted"):
        return _result(part)
    if (kind.endswith("_call") and not kind.endswith("tool_call") and not is_callers(part)) or kind == "program":
        return _item(part, kind)
    return None


def paired(pieces: Iterable[HostedCall]) -> tuple[HostedCall, ...]:
    """Each call with its result, and only once however often a log repeats it."""
    calls: dict[object, HostedCall] = {}
    for piece in pieces:
        key = piece.id or (next(reversed(calls)) if calls and not piece.tool else len(calls))
        known = calls.get(key)
        calls[key] = replace(known, result=piece.result, status=piece.status) if known and not piece.tool else piece
    return tuple(calls.values())


def _item(item: dict[str, Any], kind: str) -> HostedCall:
    arguments = first(item, "arguments", "action")
    for key in ("queries", "code", "revised_prompt"):
        arguments = {key: item[key]} if item.get(key) else arguments
    failed = item.get("error") or item.get("status") == "failed"
    result = first(item, "error", "output", "outputs", "results", "result")
    if kind == "image_generation_call" and not failed:
        result = stub(spell(result or item.get("id")))
    elif kind == "web_search_call" and not failed:
        result = None  # the model has read more than is listed
    status = Status.ERROR if failed else None if kind in ("mcp_call", "code_interpreter_call") else Status.OK
    name = label(item.get("name")) or kind.removesuffix("_call")
    return HostedCall(label(first(item, "call_id", "id")) or "", name, json_of(arguments), text_of(result), status)


def _result(part: dict[str, Any]) -> HostedCall:
    content = first(part, "content", "output", "result", "error", "server_tool_call_response")
    details = mapping(content)
    failed = part.get("is_error") or part.get("status") == "error" or details.get("return_code")
    failed = failed or str(details.get("type") or part["type"]).endswith("error")
    call_id = label(first(part, "tool_use_id", "tool_call_id", "toolCallId", "id")) or ""
    status = Status.ERROR if failed else None if part["type"] == "mcp_tool_result" else Status.OK
    return HostedCall(call_id, "", None, visible(text_of(content)), status)


def visible(result: str | None) -> str | None:
    """Unknown where the model read what the caller gets only encrypted, or as a file."""
    return None if result is None or '"encrypted' in result or '"base64"' in result else result


def _gemini(part: dict[str, Any]) -> HostedCall | None:
    if code := first(part, "executable_code", "executableCode"):
        return HostedCall("", "code_execution", json_of(code))
    if ended := mapping(first(part, "code_execution_result", "codeExecutionResult")):
        status = Status.OK if str(ended.get("outcome")).endswith("OK") else Status.ERROR
        return HostedCall("", "", None, text_of(ended.get("output") or ""), status)
    return None


def hosted_tools(definitions: Any) -> Iterator[str]:
    """The names of the tools on offer that the provider runs. ``*`` stands for those of a server that names none."""
    for definition in map(mapping, definitions or ()):
        kind = str(definition.get("type"))
        if kind in ("mcp", "mcp_toolset"):
            yield from _mcp_names(definition) or "*"
        elif kind.startswith(_HOSTED_TOOLS) or (
            kind == "shell" and not is_callers(definition | {"type": "shell_call"})
        ):
            yield label(definition.get("name")) or next((name for name in _HOSTED_TOOLS if kind.startswith(name)), kind)


def _mcp_names(server: dict[str, Any]) -> list[str]:
    if mapping(server.get("default_config")).get("enabled") is False:
        return [name for name, config in mapping(server.get("configs")).items() if mapping(config).get("enabled")]
    allowed = first(server, "allowed_tools", "tools") or []
    names = allowed.get("tool_names") or [] if isinstance(allowed, dict) else allowed
    return [str(mapping(name).get("name") or name) for name in names]
