"""Inspect's evaluation logs. Each sample and epoch is a run, read from its events where it has them."""

from typing import Any

from offrail.formats.parsing.content import joined, text_of
from offrail.formats.parsing.messages import finish_reason
from offrail.formats.parsing.tools import read_tools
from offrail.formats.parsing.usage import tokens, with_reasoning
from offrail.formats.parsing.values import MISSHAPEN, count, explain, first, label, mapping, seconds
from offrail.formats.readers.reader import BadInput, Found, Reader
from offrail.formats.readers.transcript import TranscriptReader, blocks, share, tool_call
from offrail.model.errors import InputError
from offrail.model.events import Compaction, Generation, Prompt, Status, ToolResult, Tools, Usage

_ATTACHMENT = "attachment://"
_ERRORS = {"approval": Status.DENIED, "cancelled": Status.DENIED}
_REASONS = {"unknown": None, "model_length": "length"}
_SUB_AGENTS = ("tool", "handoff", "subtask")  # spans whose model calls are not the main agent's
_SCORING = ("scorer", "scorers", "score")


class InspectLog(Reader):
    @staticmethod
    def recognise(record: dict[str, Any]) -> bool:
        return record.keys() >= {"eval", "plan"} or record.keys() >= {"epoch", "messages", "target"}

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._eval: dict[str, Any] = {}
        self._samples = 0

    def add(self, record: dict[str, Any], source: str) -> Found:
        self._eval = mapping(record.get("eval")) or self._eval
        for sample in record.get("samples") or () if "eval" in record else [record]:
            self._samples += 1
            run = _Sample(source.removesuffix(":1"))
            run.id = label(f"{first(self._eval, 'eval_id', 'task_id') or self.source}:{sample['id']}:{sample['epoch']}")
            run.task = label(self._eval.get("task"))
            try:
                run.read(sample)
            except MISSHAPEN as error:
                yield BadInput(f"{run.source}: sample {label(sample['id'])}", explain(error))
            else:
                yield from run.finish()

    def finish(self) -> Found:
        if not self._samples:
            raise InputError("this Inspect log holds no samples")
        return ()


class _Sample(TranscriptReader):
    name = "inspect"
    whole_context = True

    def read(self, record: dict[str, Any]) -> None:
        self._attachments = mapping(record.get("attachments"))
        self._pool = record.get("message_pool") or mapping(record.get("events_data")).get("messages") or []
        self._lanes: dict[Any, str | None] = {}  # by span; None for a scorer's, which is no part of the run
        self._open: dict[str, str] = {}  # the lane of each call with no result yet
        self._seen: set[tuple[str, object]] = set()
        self._taken: dict[tuple[str, int], int] = {}  # how far each lane has read a stretch of the pool
        self._offers: dict[str, Any] = {}
        messages = record["messages"]
        for message in messages:
            if message["role"] not in ("system", "user"):
                break
            self._message(message, "")
        self._events(record.get("events") or mapping(record.get("transcript")).get("events") or [], "")
        replayed = not any(isinstance(event, Generation) for event in self.events)
        for message in messages:
            if replayed and message["role"] == "assistant":
                self._reply(message, {}, None, "")
            elif replayed or message["role"] == "tool":
                self._message(message, "")
        if replayed and len(models := mapping(record.get("model_usage"))) == 1:
            share(_usage(*models.values()), self.events)
        self.outcome = "failed" if record.get("error") else "halted" if record.get("limit") else None

    def _events(self, events: list[dict[str, Any]], outer: str) -> None:
        for event in events:
            kind, at = event.get("event"), seconds(first(event, "completed", "timestamp"))
            lane = self._lanes.get(event.get("parent_id" if kind == "span_begin" else "span_id"), outer)
            if kind == "span_begin":
                inner = label(event["id"]) if event.get("type") in _SUB_AGENTS else lane
                self._lanes[event["id"]] = None if lane is None or event.get("type") in _SCORING else inner
            elif kind == "step" and event.get("type") in _SCORING:
                return
            elif lane is None:
                continue
            elif kind == "model" and not event.get("pending"):
                self._model(event, at, lane)
            elif kind in ("tool", "subtask"):
                self._events(event.get("events") or [], label(event.get("id") or event.get("name")) or lane)
                if kind == "tool" and not event.get("pending"):
                    self._result(event["id"], event.get("result"), event.get("error"), at)
            elif kind == "compaction":
                self.events.append(Compaction(at=at, lane=lane))

    def _model(self, event: dict[str, Any], at: float | None, lane: str) -> None:
        messages = list(event.get("input") or ())
        for start, end in event.get("input_refs") or ():
            messages += self._pool[self._taken.get((lane, start), start) : end]
            self._taken[lane, start] = end
        for message in messages:
            self._message(message, lane)
        if (offer := event.get("tools")) and offer != self._offers.get(lane):
            self._offers[lane] = offer
            self.events.append(Tools(read_tools(self._resolved(offer)), lane=lane))
        output = mapping(event.get("output"))
        if event.get("error") or not output.get("choices"):
            self.events.append(Generation(None, finish_reason="error", at=at, lane=lane))
        else:
            self._reply(output["choices"][0]["message"], output | output["choices"][0], at, lane)

    def _reply(self, message: dict[str, Any], output: dict[str, Any], at: float | None, lane: str) -> None:
        asked = message.get("tool_calls") or ()
        calls = tuple(tool_call(call["id"], call["function"], self._resolved(call.get("arguments"))) for call in asked)
        self._open.update((call.id, lane) for call in calls)
        stop = str(output.get("stop_reason") or "unknown")
        reason = _REASONS.get(stop, finish_reason(stop))
        usage, model = _usage(output.get("usage")), label(output.get("model") or message.get("model"))
        self.events.append(
            Generation(self._text(message.get("content")), calls, usage, None, model, reason, at=at, lane=lane)
        )

    def _message(self, message: dict[str, Any], lane: str) -> None:
        """Each model call repeats the history, so only what is new counts."""
        role = message["role"]
        if role == "tool":
            self._result(message.get("tool_call_id"), message.get("content"), message.get("error"), None)
        elif (
            role != "assistant"
            and (key := (lane, message.get("id") or self._text(message["content"]))) not in self._seen
        ):
            self._seen.add(key)
            if role == "user" and not message.get("tool_call_id"):
                self.user(self._text(message["content"]), None, lane)
            else:
                self.events.append(Prompt("system", self._text(message["content"]), lane=lane))

    def _result(self, call_id: Any, content: Any, error: Any, at: float | None) -> None:
        if (lane := self._open.pop(name := label(call_id) or "", None)) is not None:
            status = _ERRORS.get(error.get("type"), Status.ERROR) if error else None
            text = self._text(error.get("message") if error else content)
            self.events.append(ToolResult(name, text, status, at=at, lane=lane))

    def _text(self, content: Any) -> str | None:
        parts = (mapping(part) for part in blocks([content] if isinstance(content, dict) else content))
        return joined([text_of(self._resolved(part["text"])) for part in parts if part.get("type") == "text"])

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return self._attachments.get(value.removeprefix(_ATTACHMENT))
        if isinstance(value, dict):
            return {key: self._resolved(item) for key, item in value.items()}
        return [self._resolved(item) for item in value] if isinstance(value, list) else value


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    if not counts:
        return None
    keys = ("input_tokens", "output_tokens", "input_tokens_cache_read", "input_tokens_cache_write", "total_tokens")
    fresh, output, read, written, total = (count(counts.get(key)) for key in keys)
    if total >= fresh + output + read + written:  # older versions count OpenAI's cache as input too
        fresh += read + written
    output = with_reasoning(output, counts.get("reasoning_tokens"), fresh, total)
    return tokens(fresh, output, read, written, counts.get("total_cost"))
