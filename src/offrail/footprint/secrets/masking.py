"""Applying a mask to every text of an event, or of a note to the server."""

from collections.abc import Callable
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from offrail.footprint.secrets.redaction import Redactor
from offrail.model.events import CallStarted, Event, Generation, Prompt, Reported, ToolCall, ToolResult, Tools, Wait
from offrail.model.wire import Confirmed, Escalated, Found, Held, Note, Released, Repair, Signal

_Mask = Callable[[str], str]


def masked_record(record: Event | Note, redactor: Redactor) -> Event | Note:
    """Rules will read an event, so its masks tell secrets apart. Only people read a note."""
    return masked_note(record, redactor) if isinstance(record, Note) else masked_event(record, redactor.tagged)


def masked_event(event: Event, mask: _Mask) -> Event:
    match event:
        case Generation():
            calls = tuple([masked_call(call, mask) for call in event.calls])
            hosted = event.hosted and tuple(
                replace(
                    call, arguments=call.arguments and mask(call.arguments), result=call.result and mask(call.result)
                )
                for call in event.hosted
            )
            return replace(event, text=event.text and mask(event.text), calls=calls, hosted=hosted)
        case Prompt() | ToolResult():
            text = event.text and mask(event.text)
            return event if text == event.text else replace(event, text=text)
        case CallStarted():
            return replace(event, call=masked_call(event.call, mask))
        case Wait():
            return replace(event, detail=mask(event.detail))
        case Reported():
            key, evidence = _masked_value(event.key, mask), _masked_value(event.evidence, mask)
            return replace(event, message=mask(event.message), key=key, evidence=evidence)
        case Tools():  # a default or an example may be a real key
            tools = (
                replace(tool, description=mask(tool.description), parameters=_masked_value(tool.parameters, mask))
                for tool in event.tools
            )
            return replace(event, tools=tuple(tools))
    return event


def masked_call(call: ToolCall, mask: _Mask) -> ToolCall:
    arguments = call.arguments and mask(call.arguments)
    return call if arguments == call.arguments else replace(call, arguments=arguments)


def masked_note(note: Note, mask: _Mask, *, details: bool = True) -> Note:
    match note:
        case Signal() | Confirmed():
            return replace(note, detail=mask(note.detail)) if note.detail else note
        case Found(finding):
            evidence = _masked_value(to_builtins(finding.evidence, enc_hook=repr), mask) if details else {}
            return Found(replace(finding, message=mask(finding.message), evidence=evidence))
        case Repair():
            return replace(note, hint=mask(note.hint))
        case Held():
            return replace(note, arguments=note.arguments and mask(note.arguments), reason=mask(note.reason))
        case Escalated():
            return Escalated(mask(note.reason), _masked_value(note.packet, mask) if details else {})
        case Released():
            return note


def _masked_value(value: Any, mask: _Mask) -> Any:
    """Plain JSON with every key and text masked."""
    if isinstance(value, dict):
        return {_masked_value(key, mask): _masked_value(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked_value(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value
