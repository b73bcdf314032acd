"""The monitor of one run: it turns events into steps and calls, and hands those to the rules."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from offrail.engine.corrections import BeforeAnswer
from offrail.engine.pricing import model_facts
from offrail.engine.ruleset import Hook, RuleSet
from offrail.engine.score import score
from offrail.engine.snapshot import VERSION, MonitorSnapshot, StaleSnapshot, encode
from offrail.footprint.answers import without_echo
from offrail.footprint.memory import Memory
from offrail.footprint.rule import Rule
from offrail.footprint.run import Lane, RunView, Totals
from offrail.footprint.session import Session
from offrail.footprint.status import read_status
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import spoken
from offrail.model.events import (
    CallStarted,
    Compaction,
    Data,
    Event,
    Gap,
    Generation,
    Handoff,
    Prompt,
    Reported,
    Retracted,
    RunEnded,
    RunInfo,
    Settled,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    Usage,
    Wait,
)
from offrail.model.findings import Check, Finding, Severity, Verdict

log = logging.getLogger("offrail")

LANES_KEPT = 64  # beyond this, the oldest sub-agent's history is dropped
RECENT_STEPS = 32
RECENT_CHARS = 400_000
OPEN_CALLS_KEPT = 1024
_TOOLS_KEPT = 256

_UNSEEN = {
    Data.PROMPT: "no user message was recorded",
    Data.TIMESTAMPS: "the run has no timestamps",
    Data.USAGE: "the run has no token counts",
    Data.LOGPROBS: "the run has no token log-probabilities",
    Data.TOOL_LIST: "the run does not list its tools",
    Data.TOOL_SCHEMAS: "the run gives no tool schemas",
    Data.PRICE: "the model's price is not known",
    Data.WINDOW: "the model's context window is not known",
}
_USAGE, _LOGPROBS, _ERROR = Data.USAGE, Data.LOGPROBS, Status.ERROR  # looking a member up costs as much as a call
_ORPHAN = "a result belongs to no recorded call"
_OUTGROWN = "the run outgrew the monitor's memory of its context"

R = TypeVar("R", bound=Rule)

_Track = tuple[RunView, list[Rule | None]]


class Monitor:
    """Feed it a run's events in order. Its state is bounded however long the run."""

    __slots__ = (
        "_before_answer",
        "_fresh",
        "_hooks",
        "_ruleset",
        "_tracks",
        "faults",
        "info",
        "plan",
        "session",
        "totals",
    )

    def __init__(self, info: RunInfo, ruleset: RuleSet, saved: MonitorSnapshot | None = None) -> None:
        self.info = info
        self.plan = ruleset.plan
        self.totals = saved.totals if saved else Totals(absent=_UNSEEN.copy())
        self.faults: dict[str, str] = saved.faults if saved else {}  # rules that raised, with the error
        self._before_answer = saved.before_answer if saved else None
        self.session = Session()  # a host links it to earlier runs, and a snapshot does not hold it
        self._ruleset = ruleset
        self._hooks = ruleset.hooks
        self._fresh: list[Finding] = []
        self._tracks: dict[str, _Track] = {}
        if saved:
            self._restore(saved)

    def observe(self, event: Event) -> Sequence[Finding]:
        """Take one event and return the findings that it caused."""
        track = self._tracks.get(event.lane) or self._open_lane(event.lane)
        at = event.at
        if at is not None:
            totals = self.totals
            if totals.now is None:
                totals.started = totals.now = at
                totals.absent.pop(Data.TIMESTAMPS, None)
            elif at > totals.now:
                totals.now = at
        _HANDLERS[type(event)](self, track, event)
        if not self._fresh:
            return ()
        fresh = self._fresh.copy()
        self._fresh.clear()
        return fresh

    def view(self, lane: str = "") -> RunView:
        """The run as rules see it. A host may `report` its own findings here; the next `observe` returns them."""
        return (self._tracks.get(lane) or self._open_lane(lane))[0]

    def rule(self, kind: type[R]) -> R | None:
        """The main agent's instance of a rule. None if it does not apply or has failed."""
        _, rules = self._tracks.get("") or self._open_lane("")
        return next((rule for rule in rules if type(rule) is kind), None)

    @property
    def score(self) -> float:
        return score(self.totals)

    def verdict(self) -> Verdict:
        totals, info = self.totals, self.info
        first = None
        for finding in totals.findings:
            if finding.severity is not Severity.INFO:
                first = finding.step
                break
        return Verdict(
            id=info.id,
            alarm=first is not None,
            score=score(totals),
            first_alarm_step=first,
            steps=totals.steps,
            tool_calls=totals.calls,
            input_tokens=totals.input_tokens,
            output_tokens=totals.output_tokens,
            findings=tuple(totals.findings),
            not_checked=self._ruleset.not_checked(totals, self.faults),
            agent=info.agent,
            task=info.task,
            outcome=totals.outcome,
            tool_errors=totals.errors,
            cost_usd=None if totals.usd is None else round(totals.usd, 9),
            duration_s=None if totals.now is None or totals.started is None else round(totals.now - totals.started, 6),
        )

    def snapshot(self) -> bytes:
        """The state as bytes, for `Engine.restore`."""
        lanes = [
            (run.lane, [msgspec.Raw(encode(None if name and rule and rule.shared else rule)) for rule in rules])
            for name, (run, rules) in self._tracks.items()
        ]
        saved = MonitorSnapshot(
            VERSION, self.info, self.totals, self._ruleset.names, lanes, self.faults, self._before_answer
        )
        return encode(saved)

    def _restore(self, saved: MonitorSnapshot) -> None:
        if saved.rules != self._ruleset.names:
            raise StaleSnapshot("the set of rules has changed")
        for lane, states in saved.lanes:
            try:
                rules = [
                    msgspec.msgpack.decode(state, type=kind | None)
                    for kind, state in zip(self._ruleset.rules, states, strict=True)
                ]
            except msgspec.DecodeError as error:
                raise StaleSnapshot(str(error)) from None
            # An open call is one object, held both by its step and by the lane.
            for step in lane.recent:
                step.calls = [
                    lane.open.get(call.id, call) if lane.open.get(call.id) == call else call for call in step.calls
                ]
            self._add_lane(lane, rules)

    def _open_lane(self, name: str) -> _Track:
        if len(self._tracks) >= LANES_KEPT:
            dropped, _ = self._tracks.pop(next(other for other in self._tracks if other))
            self.totals.open_calls -= len(dropped.lane.open)
            self.totals.absent.setdefault(Data.CONTEXT, f"the run has more than {LANES_KEPT} sub-agents")
        return self._add_lane(Lane(name), [rule() for rule in self._ruleset.rules])

    def _add_lane(self, lane: Lane, rules: list[Rule | None]) -> _Track:
        if lane.name:
            _, main = self._tracks.get("") or self._open_lane("")
            for index in self._ruleset.shared:
                rules[index] = main[index]
        track = self._tracks[lane.name] = (
            RunView(self.info, self.plan, self.totals, lane, self._fresh, self.session),
            rules,
        )
        return track

    def _dispatch(self, hook: Hook, track: _Track, subject: object) -> None:
        run, rules = track
        for index, method in hook:
            rule = rules[index]
            if rule is not None:
                try:
                    method(rule, run, subject)
                except Exception as error:
                    self._isolate(rules, index, error)

    def _isolate(self, rules: list[Rule | None], index: int, error: Exception) -> None:
        rules[index] = None
        if index in self._ruleset.shared:
            for _, others in self._tracks.values():
                others[index] = None
        name = self._ruleset.names[index]
        self.faults[name] = self.view().quote(f"{type(error).__name__}: {error}")
        log.warning("rule %s failed on run %r and is off for that run: %r", name, self.info.id, self.faults[name])
        log.debug("where it failed", exc_info=error)

    def _remember(self, memory: Memory, text: Text | None) -> None:
        if text is None:
            self.totals.absent.setdefault(Data.CONTEXT, "some prompts or results were not recorded")
        elif not memory.add(text.lower) or text.whole_digest is not None:
            self.totals.absent.setdefault(Data.CONTEXT, _OUTGROWN)

    def _tools(self, track: _Track, event: Tools) -> None:
        track[0].lane.tools = {tool.name: tool for tool in event.tools}
        self.totals.absent.pop(Data.TOOL_LIST, None)
        if any(tool.parameters for tool in event.tools):
            self.totals.absent.pop(Data.TOOL_SCHEMAS, None)

    def _prompt(self, track: _Track, event: Prompt) -> None:
        if event.role == "monitor":
            return
        lane = track[0].lane
        text = None if event.text is None else Text.of(event.text)
        self._remember(lane.given, text)
        if event.role == "user":
            self._close_step(track)
            lane.request = text
            lane.user_turns += 1
            self.totals.absent.pop(Data.PROMPT, None)
            if not lane.name and self.totals.absent.get(Data.CALLS) == _ORPHAN:  # the new turn lacks no call
                self.totals.partial[Data.CALLS] = self.totals.absent.pop(Data.CALLS)
                self.totals.absent.setdefault(Data.EARLIER_CALLS, _ORPHAN)
            self._dispatch(self._hooks["on_user"], track, text)
        elif text is not None:
            self._dispatch(self._hooks["on_instructions"], track, text)
        if text is not None and text.cut:
            text.release()

    def _generation(self, track: _Track, event: Generation) -> None:
        if event.provisional:
            self._before_answer = BeforeAnswer.of(*track)
        totals = self.totals
        text = None if event.text is None else Text.of(event.text)
        if event.late and track[0].lane.recent:
            self._late_reply(track, event, text)
            return
        step = self._open_step(track, text, event.at)
        step.model = event.model
        step.finish_reason = event.finish_reason
        step.duration_s = event.duration_s
        if text is None:
            totals.partial[Data.TEXT] = "some of the model's text was not recorded"
        if event.logprobs:
            step.logprobs = event.logprobs
            totals.absent.pop(_LOGPROBS, None)
        if event.usage is not None:
            self._spend(step, event.usage)
        if event.hosted:
            self._hosted(track, step, event)
        for request in event.calls:
            self._add_call(track, step, request, event.at)
        self._dispatch(self._hooks["on_generation"], track, step)
        for call in step.calls:
            if call.status is None:
                self._announce(track, call)
        if not event.calls and event.is_answer:
            self._dispatch(self._hooks["on_answer"], track, step)
        if text is not None and text.whole_digest is not None:
            text.release()
        if not event.calls:
            self._close_step(track)

    def _late_reply(self, track: _Track, event: Generation, text: Text | None) -> None:
        lane = track[0].lane
        step = lane.recent[-1]
        step.model, step.finish_reason = event.model, event.finish_reason
        if event.usage is not None:
            self._spend(step, event.usage)
        missed = [self._add_call(track, step, request, event.at) for request in event.calls]
        if not step.generated:
            step.text, step.generated = text, True
            if text is not None:
                step.chars += len(text.raw)
                lane.recent_chars += len(text.raw)
                self.totals.written_chars += len(text.raw)
            self._dispatch(self._hooks["on_generation"], track, step)
        for call in missed:
            self._announce(track, call)

    def _hosted(self, track: _Track, step: Step, event: Generation) -> None:
        """The provider's own calls are on no list of tools, and their results do not close the step."""
        step.generated, step.open_calls = False, 1
        for ran in event.hosted:
            if ran.result is None:
                for data in (Data.EARLIER_CALLS, Data.CONTEXT):
                    self.totals.absent.setdefault(data, "the provider ran tools itself")
            elif ran.tool:
                self._announce(track, self._add_call(track, step, ToolCall(ran.id, ran.tool, ran.arguments), None))
                self._result(track, ToolResult(ran.id, ran.result, ran.status))
            else:
                self._remember(track[0].lane.observed, Text.of(ran.result))
        step.generated, step.open_calls = True, 0

    def _spend(self, step: Step, usage: Usage) -> None:
        totals = self.totals
        step.usage = usage
        step.usd = usage.usd
        totals.input_tokens += usage.input_tokens
        totals.output_tokens += usage.output_tokens
        totals.absent.pop(_USAGE, None)
        if step.model or self.plan.settings.models:
            facts = model_facts(self.plan, step.model, step.at)
            step.window = facts.window
            if step.usd is None:
                step.usd = facts.cost(usage)
            if facts.window:
                totals.absent.pop(Data.WINDOW, None)
        if step.usd is not None:
            totals.usd = (totals.usd or 0.0) + step.usd
            totals.absent.pop(Data.PRICE, None)

    def _call_started(self, track: _Track, event: CallStarted) -> None:
        lane = track[0].lane
        if event.call.id in lane.open:
            lane.open[event.call.id].started = event.at
            return
        if lane.recent and not lane.recent[-1].closed and not lane.recent[-1].generated:
            step = lane.recent[-1]
        else:
            step = self._open_step(track, None, event.at)
            step.generated = False
        self._announce(track, self._add_call(track, step, event.call, event.at))

    def _announce(self, track: _Track, call: Call) -> None:
        ruleset = self._ruleset
        on_call, _, speaks = ruleset.by_tool.get(call.tool) or ruleset.tool_hooks(call.tool)
        answer = self._spoken(call) if speaks else None
        if answer is not None:
            call.spoken = True
            self.totals.spoken_calls += 1
        self._dispatch(on_call, track, call)
        if answer is not None:
            self._before_answer = BeforeAnswer.of(*track)
            self._dispatch(
                self._hooks["on_answer"], track, Step(call.step, answer, [], call.started, finish_reason="stop")
            )
        if call.arguments is not None and call.arguments.whole_digest is not None:
            call.arguments.release()

    def _spoken(self, call: Call) -> Text | None:
        said = spoken(self.plan, call)
        return Text.of(said) if said and not said.isspace() else None

    def _open_step(self, track: _Track, text: Text | None, at: float | None) -> Step:
        lane = track[0].lane
        recent = lane.recent
        if recent and not recent[-1].closed:
            self._close_step(track)
        while recent and (len(recent) >= RECENT_STEPS or lane.recent_chars > RECENT_CHARS):
            lane.recent_chars -= recent.pop(0).chars
        step = Step(self.totals.steps, text, [], at)
        if text is not None:
            step.chars = len(text.raw)
            lane.recent_chars += step.chars
            self.totals.written_chars += step.chars
        self.totals.steps += 1
        recent.append(step)
        return step

    def _add_call(self, track: _Track, step: Step, request: ToolCall, at: float | None) -> Call:
        lane, totals = track[0].lane, self.totals
        call = Call(request.id, request.tool, step.index, None, at)
        if request.arguments is None:
            totals.partial[Data.ARGUMENTS] = "some tool arguments were not recorded"
        else:
            call.arguments = Text.of(request.arguments)
            chars = len(call.arguments.raw)
            step.chars += chars
            lane.recent_chars += chars
            totals.written_chars += chars
        step.calls.append(call)
        step.open_calls += 1
        totals.calls += 1
        totals.open_calls += call.id not in lane.open
        lane.open[call.id] = call
        if len(lane.open) > OPEN_CALLS_KEPT:
            del lane.open[next(iter(lane.open))]
            totals.open_calls -= 1
        return call

    def _result(self, track: _Track, event: ToolResult) -> None:
        lane, totals = track[0].lane, self.totals
        text = None if event.text is None else Text.of(event.text)
        call = lane.open.pop(event.call_id, None)
        if call is None:
            totals.absent.setdefault(Data.CALLS, _ORPHAN)
            self._remember(lane.observed, text)
            return
        if text is None:
            totals.partial[Data.RESULTS] = "some tool results were not recorded"
        totals.open_calls -= 1
        call.result = text
        call.flagged = event.status is not None
        call.status = read_status(text, event.status)
        call.ended = event.at
        call.duration_s = event.duration_s
        if call.duration_s is None and event.at is not None and call.started is not None:
            call.duration_s = max(event.at - call.started, 0.0)
        totals.errors += call.status is _ERROR
        if call.spoken and call.status is Status.DENIED and lane.recent[-1].calls == [call]:
            self._retracted(track, Retracted())
        ruleset = self._ruleset
        self._dispatch((ruleset.by_tool.get(call.tool) or ruleset.tool_hooks(call.tool))[1], track, call)
        if call.spoken:
            self._delivered(lane, call)
        else:
            self._remember(lane.observed, text)
        if self.info.session and call.status is Status.OK and len(lane.succeeded) < _TOOLS_KEPT:
            lane.succeeded.add(call.tool)
        step = lane.recent[-1]
        if text is not None:
            chars = len(text.raw)
            step.chars += chars
            lane.recent_chars += chars
            totals.read_chars += chars
            if text.whole_digest is not None:
                text.release()
        if step.index == call.step:
            step.open_calls -= 1
            if not step.open_calls:
                self._close_step(track)

    def _delivered(self, lane: Lane, call: Call) -> None:
        """An answer that went out through a tool is something said, and its echo is nothing observed."""
        answer = self._spoken(call)
        if answer is None or call.status is Status.DENIED:
            return
        lane.said.add(answer.lower)
        if call.result is not None and (news := without_echo(call.result, answer)):
            self._remember(lane.observed, Text.of(news))

    def _close_step(self, track: _Track) -> None:
        lane = track[0].lane
        if not lane.recent or lane.recent[-1].closed:
            return
        step = lane.recent[-1]
        step.closed = True
        self._dispatch(self._hooks["on_step"], track, step)
        step.logprobs = None
        if step.text is not None and step.text.raw:
            lane.said.add(step.text.lower)

    def _notice(self, track: _Track, event: Wait | Compaction | Handoff) -> None:
        self._dispatch(self._hooks["on_notice"], track, event)

    def _settled(self, track: _Track, event: Settled) -> None:
        self._dispatch(self._hooks["on_settled"], track, event)

    def _retracted(self, track: _Track, event: Retracted) -> None:
        if self._before_answer is not None:
            self._before_answer.restore(*track)
            self._before_answer = None

    def _reported(self, track: _Track, event: Reported) -> None:
        check = Check(event.rule, "", Severity(event.severity))
        track[0].report(check, event.message, tool=event.tool, key=event.key, evidence=event.evidence)

    def _gap(self, track: _Track, event: Gap) -> None:
        self.totals.absent[event.data] = event.reason

    def _end(self, track: _Track, event: RunEnded) -> None:
        """A sub-agent's end closes its own lane; the main agent's closes them all."""
        if not event.lane:
            self.totals.outcome = event.outcome
        endings = [track] if event.lane else list(self._tracks.values())
        for ending in endings:
            self._close_step(ending)
        for run, rules in endings:
            for index, method in self._hooks["on_end"]:
                if rules[index] is not None and not (run.lane.name and index in self._ruleset.shared):
                    try:
                        method(rules[index], run)
                    except Exception as error:
                        self._isolate(rules, index, error)
        if event.lane:
            self.totals.open_calls -= len(self._tracks.pop(event.lane)[0].lane.open)


_HANDLERS: dict[type, Callable[[Monitor, _Track, Any], None]] = {
    Tools: Monitor._tools,
    Prompt: Monitor._prompt,
    Generation: Monitor._generation,
    CallStarted: Monitor._call_started,
    ToolResult: Monitor._result,
    Wait: Monitor._notice,
    Compaction: Monitor._notice,
    Handoff: Monitor._notice,
    Gap: Monitor._gap,
    Settled: Monitor._settled,
    Retracted: Monitor._retracted,
    Reported: Monitor._reported,
    RunEnded: Monitor._end,
}
