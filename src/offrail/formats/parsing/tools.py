"""Tool definitions in each provider's spelling."""

from typing import Any

from offrail.formats.parsing.values import embedded, first, label, mapping
from offrail.model.events import ToolSpec


def read_tools(definitions: Any) -> tuple[ToolSpec, ...]:
    """One definition or a list of them, from OpenAI, Anthropic, Gemini, Bedrock, MCP or the Vercel AI SDK."""
    definitions = embedded(definitions)
    if isinstance(definitions, list | tuple):
        return tuple(spec for definition in definitions for spec in read_tools(definition))
    if isinstance(definitions, str) and definitions.isidentifier():
        return (ToolSpec(definitions),)
    if not isinstance(definitions, dict):
        return ()
    inner = first(definitions, "function", "custom", "toolSpec", "function_declarations", "functionDeclarations")
    if inner is not None:
        return read_tools(inner)
    name = label(first(definitions, "name", "type"))  # a provider's own tool has only a type
    if name is None:
        return ()
    schema = mapping(first(definitions, "parameters", "input_schema", "inputSchema", "parameters_json_schema"))
    schema = mapping(schema.get("json")) or schema
    if schema.get("type") == "OBJECT":  # Gemini's own schema language is not JSON Schema
        schema = {}
    description = definitions.get("description")
    return (ToolSpec(name, schema or None, description if isinstance(description, str) else ""),)
