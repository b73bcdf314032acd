"""LangSmith exports as spans: runs one a line, in a list or nested, whole or as a `post` and a later `patch`."""

from collections.abc import Iterator
from typing import Any

from offrail.formats.parsing.content import json_of
from offrail.formats.parsing.usage import read_usage
from offrail.formats.parsing.values import first, label, mapping, seconds, spell
from offrail.formats.readers.reader import Found, Reader
from offrail.formats.traces.dialects import set_error
from offrail.formats.traces.dialects.attributes import conversation, definitions, reply, set_call
from offrail.formats.traces.span import Kind, Span
from offrail.model.errors import InputError

_KINDS: dict[str, Kind] = {"llm": "model", "chat_model": "model", "tool": "tool"}
_LISTS = ("runs", "post", "patch", "child_runs")


class LangSmithExport(Reader):
    """Runs by id, since the halves of one run may be far apart."""

    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        if "run_type" in record or "dotted_order" in record:
            return True
        lists = (record[key] for key in _LISTS if isinstance(record.get(key), list) and record[key])
        return any(isinstance(runs[0], dict) and LangSmithExport.recognise(runs[0]) for runs in lists)

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._halves: dict[str, dict[str, Any]] = {}

    def add(self, record: dict[str, Any], source: str) -> Found:
        """The runs that this record completes."""
        for run in _flattened(record, None):
            name = label(first(run, "id", "run_id"))
            if name is None:
                raise InputError("a LangSmith run has no `id`")
            whole = self._halves.pop(name, {}) | {key: value for key, value in run.items() if value is not None}
            if "run_type" in whole and "end_time" in whole:
                yield _span(name, whole)
            else:
                self._halves[name] = whole

    def finish(self) -> Found:
        """Runs with no end time but an output, and calls that were under way. A root that never ended is left out."""
        for name, run in self._halves.items():
            if "run_type" in run and ("outputs" in run or "error" in run or "parent_run_id" in run):
                yield _span(name, run)


def _flattened(record: dict[str, Any], parent: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    run = None
    if "run_type" in record or "dotted_order" in record or "operation" in record or parent is not None:
        above = first(parent, "id", "run_id") if parent else None
        trace_id = record.get("trace_id") or (parent["trace_id"] if parent else _root_id(record))
        run = record | {"trace_id": trace_id, "parent_run_id": record.get("parent_run_id") or above}
        yield run
    for key in _LISTS:
        for child in record.get(key) or ():
            yield from _flattened(child, run)


def _root_id(run: dict[str, Any]) -> Any:
    order = run.get("dotted_order")  # each ancestor's start time and id, the root first
    return order.partition(".")[0].partition("Z")[2] if order else first(run, "parent_run_id", "id", "run_id")


def _span(name: str, run: dict[str, Any]) -> Span:
    start = seconds(run.get("start_time")) or 0.0
    extra = mapping(run.get("extra"))
    metadata = mapping(extra.get("metadata") or first(run, "metadata", "custom_metadata"))
    span = Span(
        label(run["trace_id"]) or name,
        name,
        label(run.get("parent_run_id")) or "",
        label(run.get("name")) or "",
        start,
        max(seconds(run.get("end_time")) or start, start),
        _KINDS.get(str(run["run_type"]).lower(), "other"),
        service=label(run.get("session_name") or metadata.get("LANGSMITH_PROJECT")),
        agent=label(metadata.get("lc_agent_name")),
        session=label(first(metadata, "thread_id", "session_id", "conversation_id")),
    )
    inputs, outputs = mapping(run.get("inputs")), mapping(run.get("outputs"))
    if span.kind == "tool":
        arguments = inputs["input"] if inputs.keys() == {"input"} else inputs or None
        result = outputs["output"] if outputs.keys() == {"output"} else outputs or None
        set_call(span, extra.get("tool_call_id"), span.name or "tool", json_of(arguments), result)
    elif span.kind == "model":
        settings = mapping(extra.get("invocation_params"))
        span.tools = definitions(settings.get("tools") or inputs.get("tools"))
        span.inputs = conversation(inputs) or conversation("\n".join(map(spell, inputs.get("prompts") or ())))
        span.reply = reply(outputs["output"] if outputs.keys() == {"output"} else outputs)
        span.model = label((span.reply and span.reply.model) or metadata.get("ls_model_name") or settings.get("model"))
        reported = (outputs.get("usage_metadata"), mapping(outputs.get("llm_output")).get("token_usage"))
        usages = (span.reply.usage if span.reply else None, *map(read_usage, (*reported, run.get("token_usage"), run)))
        span.usage = next(filter(None, usages), None)
    if run.get("error"):
        set_error(span, spell(run["error"]))
    return span
