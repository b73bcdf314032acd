from offrail.footprint.secrets.redaction import Redactor
from offrail.formats.traces.span import redact_event
from offrail.model.config.settings import Redaction
from offrail.model.events import Tools, ToolSpec

KEY = "sk-proj-" + "a1B2c3D4" * 6


def test_a_key_in_a_tools_definition_is_masked_and_its_schema_kept():
    schema = {"type": "object", "properties": {"key": {"type": "string", "default": KEY}}, "required": ["key"]}
    event = redact_event(
        Tools((ToolSpec("search", schema, f"Call it with {KEY}"), ToolSpec("bare"))), Redactor(Redaction())
    )
    assert KEY not in repr(event)
    assert event.tools[0].parameters["required"] == ["key"]
    assert event.tools[1] == ToolSpec("bare")
