"""Tool definitions in each provider's spelling."""

from typing import Any

from offrail.formats.parsing.values import embedded, first, label, mapping
from offrail.model.events import ToolSpec

_CALLED_AS = {"computer_use_preview": ("computer",), "video_read": ("video_read", "video_metadata")}


def read_tools(definitions: Any) -> tuple[ToolSpec, ...]:
    """One definition or a list of them, from OpenAI, Anthropic, Gemini, Bedrock, MCP or the Vercel AI SDK.

    A list that does not name all that the model may call counts as none. Tools of a namespace go by their own names.
    """
    definitions = embedded(definitions)
    if isinstance(definitions, list | tuple):
        if any(isinstance(definition, dict) and _is_open_ended(definition) for definition in definitions):
            return ()
        specs: dict[str, ToolSpec] = {}
        for spec in (spec for definition in definitions for spec in read_tools(definition)):
            twin = specs.get(spec.name, spec)  # of another namespace; a call may follow either schema
            specs[spec.name] = spec if twin.parameters == spec.parameters else ToolSpec(spec.name)
        return tuple(specs.values())
    if isinstance(definitions, str) and definitions.isidentifier():
        return (ToolSpec(definitions),)
    if not isinstance(definitions, dict):
        return ()
    inner = first(definitions, "function", "custom", "toolSpec", "function_declarations", "functionDeclarations")
    if inner is not None or definitions.get("type") == "namespace":
        return read_tools(inner or definitions.get("tools"))
    name = label(first(definitions, "name", "type"))  # a provider's own tool has only a type
    if name is None:
        return ()
    if name in _CALLED_AS:
        return tuple(map(ToolSpec, _CALLED_AS[name]))
    schema = mapping(first(definitions, "parameters", "input_schema", "inputSchema", "parameters_json_schema"))
    schema = mapping(schema.get("json")) or schema
    if schema.get("type") == "OBJECT":  # Gemini's own schema language is not JSON Schema
        schema = {}
    description = definitions.get("description")
    return (ToolSpec(name, schema or None, description if isinstance(description, str) else ""),)


def _is_open_ended(definition: dict[str, Any]) -> bool:
    kind = str(definition.get("type"))
    return "_toolset_" in kind or (kind == "tool_search" and definition.get("execution") == "client")
