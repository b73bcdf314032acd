"""A run as numbered steps, each with its score and its findings."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.walk import CheckedEvent, walk
from offrail.footprint.text import digest
from offrail.model.events import (
    CallStarted,
    Compaction,
    Event,
    Gap,
    Generation,
    Handoff,
    Prompt,
    Recording,
    Retracted,
    Settled,
    Status,
    ToolCall,
    ToolResult,
    Wait,
)
from offrail.model.findings import Finding, Severity

STEPS_SHOWN = 100
_STEPS_BEFORE_ALARM = 10
_TEXT_CHARS = 4000
_CONTEXT_CHARS = 140
_SECRET_CHARS = 4000  # read past a cut, so that a secret which spans it is still recognised

Span = tuple[int, int]


class TextPiece(NamedTuple):
    text: str
    marked: bool = False


class MarkedFinding(Struct):
    """A finding, and whether a person has said that it is wrong."""

    finding: Finding
    false_alarm: bool = False

    @property
    def alarms(self) -> bool:
        return self.finding.severity > Severity.INFO and not self.false_alarm


class NoteRow(NamedTuple):
    """Something between steps: a prompt, a wait, a hand-off."""

    kind: str
    text: str | None


class CallRow(Struct):
    request: ToolCall
    result: str | None = None
    status: Status | None = None  # None while it is open
    duration_s: float | None = None


class StepRow(Struct):
    index: int
    lane: str
    offset_s: float | None
    before: list[NoteRow]
    reply: Generation | None = None
    usd: float | None = None
    score: float = 0.0
    calls: list[CallRow] = []
    findings: list[MarkedFinding] = []

    @property
    def severity(self) -> Severity | None:
        return max((noted.finding.severity for noted in self.findings if not noted.false_alarm), default=None)


class Timeline:
    """Made by checking the run again, as only its last score is stored. ``findings`` replace those of that check."""

    def __init__(self, engine: Engine, recording: Recording, findings: Iterable[MarkedFinding] | None = None) -> None:
        self.steps: list[StepRow] = []
        self.after: list[NoteRow] = []  # what followed the last step
        self._engine = engine
        self._open: dict[tuple[str, str], CallRow] = {}
        monitor = engine.monitor(recording.info)
        self.plan = monitor.plan
        for checked in walk(monitor, recording.events):
            self._add(monitor, checked)
        self.verdict = monitor.verdict()
        self.findings = (
            [MarkedFinding(finding) for finding in self.verdict.findings] if findings is None else list(findings)
        )
        for noted in self.findings:
            if step := self.step_of(noted.finding):
                step.findings.append(noted)
        self._found_at = [step.index for step in self.steps if step.findings]

    @property
    def worst(self) -> MarkedFinding | None:
        """The earliest of the gravest alarms. An exact one says more than a statistical one of its severity."""

        def place(noted: MarkedFinding) -> tuple[int, bool, int]:
            return -noted.finding.severity.rank, noted.finding.basis != "exact", noted.finding.step

        return min((noted for noted in self.findings if noted.alarms), key=place, default=None)

    @property
    def open_calls(self) -> list[CallRow]:
        """Those of the last step that have not returned."""
        return [call for step in self.steps[-1:] for call in step.calls if call.status is None]

    def step_of(self, finding: Finding) -> StepRow | None:
        """A guard may stop a run before the step that it names has begun."""
        return self.steps[max(min(finding.step, len(self.steps) - 1), 0)] if self.steps else None

    def window(self, wanted: int | None = None, start: int | None = None) -> list[StepRow]:
        """The steps that one page shows: from ``start``, or shortly before the wanted one, the worst or the last."""
        if wanted is None:
            wanted = self.worst.finding.step if self.worst else len(self.steps)
        if start is None or start >= len(self.steps):
            start = max(min(wanted - _STEPS_BEFORE_ALARM, len(self.steps) - STEPS_SHOWN), 0)
        return self.steps[start : start + STEPS_SHOWN]

    def neighbours(self, step: StepRow) -> tuple[int | None, int | None]:
        """The nearest steps before and after this one that have a finding."""
        place = bisect_left(self._found_at, step.index)
        after = place + bool(step.findings)
        return self._found_at[place - 1] if place else None, next(iter(self._found_at[after : after + 1]), None)

    def advice(self, finding: Finding) -> str:
        check = self._engine.checks.get(finding.rule)
        return check.advice_for(finding) if check else ""

    def text(self, raw: str) -> str:
        """With secrets masked, and cut to a length that a page can bear."""
        shown = self._engine.redact(raw[: _TEXT_CHARS + _SECRET_CHARS])
        if len(shown) <= _TEXT_CHARS and len(raw) <= _TEXT_CHARS + _SECRET_CHARS:
            return shown
        return f"{shown[:_TEXT_CHARS]}… ({len(raw):,} characters in all)"

    def masked(self, raw: str) -> str:
        return self._engine.redact(raw)

    def key_if_cut(self, raw: str) -> int | None:
        """By which `whole_text` finds the rest."""
        return digest(raw) if len(raw) > _TEXT_CHARS else None

    def whole_text(self, key: int) -> str | None:
        texts: list[str | None] = [note.text for note in self.after]
        for step in self.steps:
            texts += (*(note.text for note in step.before), step.reply.text if step.reply else None)
            texts += (text for call in step.calls for text in (call.request.arguments, call.result))
        return next((self.masked(text) for text in texts if text and self.key_if_cut(text) == key), None)

    def said(self, step: StepRow) -> list[TextPiece]:
        """The model's text, with the words that findings point at marked."""
        raw = step.reply.text or "" if step.reply else ""
        spans = [span for noted in step.findings if not noted.false_alarm for span in _spans(noted.finding, raw)]
        shown = self.text(raw)
        return _pieces(shown, spans if shown == raw else _found_again(raw, spans, shown))

    def excerpt(self, finding: Finding) -> list[TextPiece]:
        """The words that one finding points at, with a little on either side. Empty if it points at none."""
        step = self.step_of(finding)
        raw = step.reply.text or "" if step and step.reply else ""
        spans = _spans(finding, raw)
        if not spans:
            return []
        left = max(spans[0][0] - _SECRET_CHARS, 0)
        around = raw[left : spans[0][1] + _SECRET_CHARS]
        shown = self._engine.redact(around)
        spans = [(start - left, end - left) for start, end in spans if end - left <= len(around)]
        pieces = _pieces(shown, spans if shown == around else _found_again(around, spans, shown))
        if len(pieces) == 1:
            return []
        first, last = pieces[0].text, pieces[-1].text
        pieces[0] = TextPiece(first if len(first) <= _CONTEXT_CHARS else f"…{first[-_CONTEXT_CHARS:]}")
        pieces[-1] = TextPiece(last if len(last) <= _CONTEXT_CHARS else f"{last[:_CONTEXT_CHARS]}…")
        return pieces

    def last_result(self, finding: Finding) -> CallRow | None:
        """The nearest thing to evidence for a finding that quotes none."""
        calls = (call for step in reversed(self.steps[: finding.step + 1]) for call in reversed(step.calls))
        return next((call for call in calls if call.result), None)

    def _add(self, monitor: Monitor, checked: CheckedEvent) -> None:
        event, pending, totals = checked.event, checked.answered, monitor.totals
        if checked.opened_step:
            offset_s = None if event.at is None or totals.started is None else event.at - totals.started
            self.steps.append(StepRow(len(self.steps), event.lane, offset_s, self.after))
            self.after = []
        match event:
            case Generation():
                newest = monitor.view(event.lane).lane.recent[-1]
                row = self.steps[newest.index]
                row.reply, row.usd = event, newest.usd
                for ran in event.hosted:
                    request = ToolCall(ran.id, ran.tool or "hosted tool", ran.arguments)
                    row.calls.append(CallRow(request, ran.result, ran.status or Status.OK))
                self._begin(row, event.calls)
            case CallStarted() if checked.added_calls:
                self._begin(self.steps[monitor.view(event.lane).lane.recent[-1].index], [event.call])
            case ToolResult() if pending and (call := self._open.pop((event.lane, event.call_id), None)):
                call.result, call.status, call.duration_s = event.text, pending.status, pending.duration_s
            case _ if remark := _remark(event):
                self.after.append(remark)
        # The close of a step is often noticed only when the next one opens.
        closed = any(finding.step == len(self.steps) - 2 for finding in checked.findings)
        for step in self.steps[-2 if closed else -1 :]:
            step.score = monitor.score

    def _begin(self, step: StepRow, requests: Iterable[ToolCall]) -> None:
        for request in requests:
            step.calls.append(CallRow(request))
            self._open[step.lane, request.id] = step.calls[-1]


def _remark(event: Event) -> NoteRow | None:
    match event:
        case Prompt("system", None):
            return None
        case Prompt():
            return NoteRow("hint" if event.role == "monitor" else event.role, event.text)
        case ToolResult():
            return NoteRow("result", event.text)
        case Wait():
            return NoteRow("wait", f"{event.reason.replace('_', ' ')} {event.detail}")
        case Handoff():
            return NoteRow("hand-off", f"{event.source} to {event.target}")
        case Compaction():
            return NoteRow("context", "The context was summarised.")
        case Settled():
            return NoteRow("read-back", f"{event.tool}: {event.status}")
        case Retracted():
            return NoteRow("repair", "The answer was sent back.")
        case Gap():
            return NoteRow("gap", event.reason)
    return None


def _spans(finding: Finding, text: str) -> list[Span]:
    """A client may send a finding with any evidence at all."""
    given: Any = finding.evidence.get("spans")
    spans = []
    for span in given if isinstance(given, list | tuple) else ():
        match span:
            case [int(start), int(end)] if 0 <= start < end <= len(text):
                spans.append((start, end))
    return sorted(spans)


def _found_again(raw: str, spans: Iterable[Span], shown: str) -> list[Span]:
    """Masking moves words. The n-th time that they appear is still the n-th, unless they were masked themselves."""
    moved = []
    for start, end in spans:
        words = raw[start:end]
        earlier = raw.count(words, 0, start)
        parts = shown.split(words, earlier + 1)
        if len(parts) > earlier + 1:
            stop = len(shown) - len(parts[-1])
            moved.append((stop - len(words), stop))
    return moved


def _pieces(text: str, spans: Sequence[Span]) -> list[TextPiece]:
    """The first and the last are never marked."""
    pieces, reached = [], 0
    for start, end in sorted(spans):
        if end > reached:
            start = max(start, reached)
            pieces += [TextPiece(text[reached:start]), TextPiece(text[start:end], marked=True)]
            reached = end
    return [*pieces, TextPiece(text[reached:])]
