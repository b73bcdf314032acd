"""The same call with the same result, again and again: repeats, cycles and endless polling.

Each pair of a call and its result is counted three ways, and each count starts again after a different kind of event:

    count    starts again after
    tight    anything new; for a failing call, only what may have changed the world (reading mends nothing)
    loose    a new write, a compaction or a user's turn, so it sees through filler; or many new results
    total    the same, except a user's message that is itself a repeat, such as an automatic approval
"""

from msgspec import Struct

from offrail.footprint.edits import edits
from offrail.footprint.results import FAILED, fruitless, outcome, rate_limited, recalled, similar_size, transient
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, effect, kind, name_words, traits
from offrail.model.events import Compaction, Data, Handoff, Status, Wait
from offrail.model.findings import Check, Severity
from offrail.rules.loops.backoff import SLOW_S, backs_off, is_polling, pause_before, waits_on_purpose

REPEAT = Check(
    "loop.repeat",
    "The same call, or batch of calls, was made again and again with the same result and no progress between.",
    needs=(Data.ARGUMENTS, Data.RESULTS),
    advice="Stop the run, and read the repeated result: it usually lacks what the agent needs or hides an error. "
    "If the tool is meant to be called until something changes, set `polls = true` for it.",
    thresholds={"warn_calls": 3, "halt_calls": 4, "filler_calls": 4, "cap_calls": 10},
    failed_advice="The call fails the same way each time. Read the error, and mend the call, the tool or the service "
    "behind it. Retry inside the tool, with backoff and a limit, and not through the model.",
)
CYCLE = Check(
    "loop.cycle",
    "A sequence of two to five steps went round again and again with the same results.",
    needs=(Data.ARGUMENTS, Data.RESULTS),
    advice="Stop the run. Look for two steps that undo each other, or results that each point to the other tool.",
    thresholds={"warn_laps": 3, "halt_laps": 4},
)
POLL = Check(
    "loop.poll",
    "Polling went on far too long with no change in the result.",
    needs=(Data.ARGUMENTS, Data.RESULTS),
    advice="Check whether the job is alive. Give the agent a call that blocks until it ends, so that waiting costs "
    "no model calls. A gap between polls counts as five minutes at most. The finding turns critical at twice any of "
    "the limits.",
    thresholds={"brisk_polls": 20, "slow_polls": 40, "blocking_polls": 120, "wait_s": 7200, "wait_usd": 5},
)

_CALLS_KEPT = 128
_COMMANDS_KEPT = 64
_RESULTS_KEPT = 3  # for each call, as two steps that undo each other give it results in turn
_LONGEST_CYCLE_STEPS = 5
_MOST_PLACES = 25  # in which one edit is believed
_EAGER_CHARS = 10_000  # a longer result may push itself out of the recent steps before it is compared
_FEWEST_POLLS = 8  # before time or money counts
_RARE_POLL_S = 300.0  # a longer gap counts as this much, since looking once an hour wastes nothing
_STEADY_RETRIES = 5  # in an outage, at a fixed pause or where the recording cannot show the backoff
_STEADY_PAUSE_S = 4.0
_MASK_CHARS = 40  # a masked result this short says nothing at all
_BLOCKED_S = 4.0  # a wait on a process that took this long was as patient as the tool allows
_ACKNOWLEDGEMENT_CHARS = 24


class _Occurrence(Struct, array_like=True, gc=False):
    """One call with one result. Ticks count the events that this rule has seen."""

    call_id: str
    step: int
    tick: int
    ended: float | None
    size: int
    exact: int | None = None  # digests of the result, worked out only once they are needed
    outcome: int | None = None
    tight: int = 1
    loose: int = 1
    total: int = 1
    first_step: int = 0
    first_at: float | None = None
    first_usd: float | None = None
    pause: float | None = None


class Repeats(Rule):
    checks = (REPEAT, CYCLE, POLL)

    seen: dict[int, list[_Occurrence]] = {}  # by call, the newest last
    tick: int = 0
    changed: int = 0  # the tick of the newest event of each kind
    nudged: int = 0
    acted: int = 0
    learned: int = 0
    slept: int = 0
    request: int | None = None
    commands: list[tuple[int, int, str]] = []  # the tick, step and id of shell calls that have not been parsed
    written: int | None = None  # the newest write, and how often it has been made again
    places: int = 0
    reported: tuple[int, int] = (-1, 0)  # step and severity, so that a batch is reported once

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.tick += 1
        request = None if text is None else text.digest
        if request is None or request != self.request:
            self.changed = self.tick
        self.nudged = self.tick
        self.request = request

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        self.tick += 1
        if isinstance(event, Compaction):
            self.nudged = self.tick
        elif isinstance(event, Wait) and event.reason != "person":
            self.slept = self.tick

    def on_result(self, run: RunView, call: Call) -> None:
        self.tick += 1
        key = call.key
        if key is None or (call.result is None and call.status is not Status.DENIED):
            self._note_progress(run, call)
            return
        sightings = self.seen.pop(key, [])
        self.seen[key] = sightings
        earlier = _same_result(run, call, sightings) if sightings else None
        if earlier is not None:
            self._read_commands(run, earlier.tick)
        if earlier is not None and not self._edits_again(run, call):
            if call.status is Status.OK and effect(run.plan, call) is SideEffect.WRITE:
                self.written = call.key
            self._count(run, call, earlier)
            if traits(run.plan, call.tool).role == "sleep":
                self.slept = self.tick
            return
        if earlier is not None:
            self.changed = self.learned = self.tick
            return
        if sightings:
            self.acted = self.tick  # the same call gave another result, so the world has moved
        self._note_progress(run, call)
        fresh = _Occurrence(call.id, call.step, self.tick, call.ended, 0 if call.result is None else call.result.size)
        if call.result is not None and fresh.size > _EAGER_CHARS:
            fresh.exact = call.result.digest
        sightings.append(fresh)
        if len(sightings) > _RESULTS_KEPT:
            del sightings[0]
        elif len(self.seen) > _CALLS_KEPT:
            del self.seen[next(iter(self.seen))]

    def _read_commands(self, run: RunView, since: int) -> None:
        """Parsing is slow, so whether a command changed anything is found out only when a repeat depends on it."""
        while self.commands and self.commands[-1][0] > max(since, self.changed):
            tick, step, call_id = self.commands.pop()
            call = recalled(run, step, call_id)
            does = SideEffect.UNKNOWN if call is None else effect(run.plan, call)
            if does is not SideEffect.READ:
                self.changed = tick
                self.written = None if does is SideEffect.WRITE else self.written

    def _edits_again(self, run: RunView, call: Call) -> bool:
        """An edit that uses up what it replaces can succeed twice in a row only in two places."""
        if call.status is not Status.OK or traits(run.plan, call.tool).kind != "edit":
            return False
        self.places = self.places + 1 if call.key == self.written else 0
        made = edits(run.plan, call)
        return 0 < self.places < _MOST_PLACES and bool(made) and all(edit.old not in edit.new for edit in made)

    def _note_progress(self, run: RunView, call: Call) -> None:
        role = traits(run.plan, call.tool).role
        if role == "sleep":
            self.slept = self.tick
        elif role != "think" and call.status is not Status.DENIED:
            self.learned = self.tick
            if role == "shell" and call.status is not Status.ERROR:
                self.commands.append((self.tick, call.step, call.id))
                if len(self.commands) > _COMMANDS_KEPT:
                    self.changed = max(self.changed, self.commands.pop(0)[0])
                return
            does = effect(run.plan, call)
            if does is SideEffect.READ or call.status is Status.ERROR:
                if role == "ask":
                    self.nudged = self.tick
            elif does is SideEffect.WRITE or role in ("script", "click"):
                self.changed = self.tick
                if does is SideEffect.WRITE:
                    self.written, self.places = call.key, 0
            else:
                self.acted = self.tick

    def _count(self, run: RunView, call: Call, seen: _Occurrence) -> None:
        since, period = seen.tick, call.step - seen.step
        pause, earlier_pause = pause_before(run, call, seen.ended), seen.pause
        together = run.lane.recent[-1].generated or pause is None or pause < 0
        seen.tick, seen.ended = self.tick, call.ended
        if period <= 0 and together:
            return  # a parallel batch is one attempt
        failed = call.status is not Status.OK
        worked = not failed and self.learned > since and period > _LONGEST_CYCLE_STEPS
        afresh = worked or self.changed > since
        if seen.total == 1:
            seen.first_step = seen.step
        seen.step, seen.call_id, seen.pause = call.step, call.id, pause
        seen.total = 1 if afresh else seen.total + 1
        seen.loose = 1 if afresh or self.nudged > since else seen.loose + 1
        news = self.acted if failed else max(self.acted, self.learned)
        seen.tight = 1 if seen.loose == 1 or news > since else seen.tight + 1
        if seen.loose <= 2:
            seen.first_at, seen.first_usd = call.started, run.totals.usd
        if seen.total == 1:
            return
        slept, errors = self.slept > since, run.plan.language.errors
        if call.status in FAILED and transient(call, errors):
            if slept or backs_off(call, pause, earlier_pause):
                seen.tight = seen.loose = 1  # loop.retry_storm caps these
                return
            if seen.loose < _STEADY_RETRIES and (
                rate_limited(call, errors) if pause is None else pause >= _STEADY_PAUSE_S
            ):
                return
        elif period == 1 and (waits_on_purpose(pause, earlier_pause) if failed else _moves_unseen(run, call)):
            seen.tight = seen.loose = 1  # only the cap on all such calls holds
        if call.status is not Status.DENIED and is_polling(run, call, pause, slept):
            self._judge_poll(run, call, seen)
        else:
            self._judge_repeat(run, call, seen, period, no_news=self.learned <= since)

    def _judge_repeat(self, run: RunView, call: Call, seen: _Occurrence, period: int, no_news: bool) -> None:
        plan, tool = run.plan, call.tool
        if no_news and 2 <= period <= _LONGEST_CYCLE_STEPS and (tools := _cycle(run, call, period)):
            halts = seen.tight >= plan.threshold(CYCLE, "halt_laps", tool)
            if halts or seen.tight >= plan.threshold(CYCLE, "warn_laps", tool):
                message = f"{' → '.join(tools)} went round {seen.tight} times with the same results."
                self._report(run, CYCLE, call, seen, message, halts, period=period, laps=seen.tight)
                return
            if seen.tight == seen.total:
                return
        warn = plan.threshold(REPEAT, "warn_calls", tool)
        halt = max(plan.threshold(REPEAT, "halt_calls", tool), warn + 1)
        count, halts = seen.tight, seen.tight >= halt
        if count < warn:
            amid_news = call.status is Status.OK and not no_news
            # Between new results, an action such as "next page" is the way forward, and a useful read is only waste.
            if amid_news and (effect(plan, call) is not SideEffect.READ or not fruitless(call)):
                return
            count, halts = seen.total, seen.total >= max(plan.threshold(REPEAT, "cap_calls", tool), halt)
            if not halts and seen.loose < max(plan.threshold(REPEAT, "filler_calls", tool), warn):
                run.signal(REPEAT.id, 0.1 * seen.loose)
                return
        batch = len(run.lane.recent[-1].calls)
        among = f" (in a batch of {batch})" if batch > 1 else ""
        ending = "and is now refused" if call.status is Status.DENIED else f"and got: {run.quote(call.result, 80)}"
        message = f"{run.quote(tool)}{among} was called {count} times with the same arguments {ending}"
        self._report(run, REPEAT, call, seen, message, halts, calls=count)

    def _judge_poll(self, run: RunView, call: Call, seen: _Occurrence) -> None:
        plan, tool = run.plan, call.tool
        slow = plan.threshold(POLL, "slow_polls", tool)
        unhurried = seen.pause is not None and seen.pause + (call.duration_s or 0.0) >= SLOW_S
        if kind(plan, call) == "wait":
            unhurried = True
            if (call.duration_s or 0.0) >= _BLOCKED_S:
                slow = plan.threshold(POLL, "blocking_polls", tool)
        used = seen.tight / max(slow if unhurried else plan.threshold(POLL, "brisk_polls", tool), 1)
        polls = seen.tight
        if traits(plan, tool).role != "sleep" and seen.total / max(slow, 1) > used:
            used, polls = seen.total / max(slow, 1), seen.total
        waited = (call.ended or 0.0) - seen.first_at if seen.first_at is not None else 0.0
        if seen.tight >= _FEWEST_POLLS:
            spent = (run.totals.usd or 0.0) - (seen.first_usd or 0.0)
            for amount, name in ((min(waited, seen.tight * _RARE_POLL_S), "wait_s"), (spent, "wait_usd")):
                if limit := plan.threshold(POLL, name, tool):
                    used = max(used, amount / limit)
        if used >= 1:
            lasting = f" over {waited / 60:.0f} min" if waited >= 60 else ""
            message = (
                f"{run.quote(tool)} was polled {polls} times{lasting} and still says: {run.quote(call.result, 80)}"
            )
            self._report(run, POLL, call, seen, message, used >= 2, polls=polls)

    def _report(
        self, run: RunView, check: Check, call: Call, seen: _Occurrence, message: str, halts: bool, **counts: int
    ) -> None:
        severity = Severity.CRITICAL if halts else Severity.WARNING
        step, rank = self.reported
        # The calls of one batch or one cycle are one loop.
        same_loop = seen.first_step <= step and (check is CYCLE or len(run.lane.recent[-1].calls) > 1)
        if (same_loop and rank >= severity.rank) or run.plan.tuning(check.id, call.tool).mute:
            return
        self.reported = (call.step, severity.rank)
        evidence = {
            **counts,
            **({"failed": True} if check is REPEAT and call.status in FAILED else {}),
            "first_step": seen.first_step,
            "arguments": run.quote(call.arguments),
            "result": run.quote(call.result),
        }
        key = f"{call.key} {seen.first_step}"
        run.report(check, message, tool=call.tool, severity=severity, key=key, evidence=evidence)


def _same_result(run: RunView, call: Call, sightings: list[_Occurrence]) -> _Occurrence | None:
    """The earlier sighting with this result. A refused attempt would have had the newest one."""
    result = call.result
    if result is None or call.status is Status.DENIED:
        return sightings[-1]
    for position, seen in enumerate(sightings):
        if not similar_size(seen.size, result.size):
            continue
        earlier = recalled(run, seen.step, seen.call_id) if seen.outcome is None else None
        if earlier is not None and earlier.result is not None:
            seen.exact = earlier.result.digest
            if seen.exact != result.digest:
                seen.outcome = outcome(earlier)
        if seen.exact == result.digest or (seen.outcome is not None and seen.outcome == outcome(call)):
            if result.size <= _MASK_CHARS and result.masked:
                return None
            sightings.append(sightings.pop(position))
            return seen
    return None


def _moves_unseen(run: RunView, call: Call) -> bool:
    """A key or a scroll that is only acknowledged moves on each time, though its result cannot show it."""
    brief = call.result is not None and call.result.size <= _ACKNOWLEDGEMENT_CHARS
    return (
        brief
        and traits(run.plan, call.tool).role == "click"
        and not run.plan.language.loops.moves.isdisjoint(name_words(call.tool))
    )


def _cycle(run: RunView, call: Call, period: int) -> list[str]:
    """The tools of the newest lap, if it made the same calls as the lap before."""
    steps = run.lane.recent[-2 * period :]
    laps = [{other.key for other in step.calls} for step in steps]
    if len(steps) < 2 * period or laps[:period] != laps[period:] or not all(laps):
        return []
    if all(call.key in keys for keys in laps):
        return []
    return [run.quote(step.calls[0].tool, 40) for step in steps[period:]]
