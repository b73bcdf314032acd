"""Work that is passed back and forth and never done: between models, and between agents."""

from itertools import pairwise

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text
from offrail.footprint.traits import traits
from offrail.model.events import Compaction, Handoff, Status, Wait
from offrail.model.findings import Check
from offrail.rules.loops.severity import escalated

FALLBACK = Check(
    "loop.fallback",
    "The run went back and forth between models, and none of them got anywhere.",
    advice="Each model falls back to the other. Give the chain of fallbacks an end.",
    thresholds={"switches": 4},
)
HANDOFF = Check(
    "loop.handoff",
    "Agents handed the run round and round, and none of them worked on it.",
    advice="No agent takes this kind of request as its own. Give it an owner, and limit the handoffs.",
    thresholds={"laps": 3},
)

_WORK_CHARS = 300  # a longer text is work done, not a remark on passing the task on
_NAMES_KEPT = 16
_TARGET_KEYS = ("agent", "agent_name", "target", "to", "name", "coworker", "assignee")


class Fallbacks(Rule):
    checks = (FALLBACK,)

    models: list[str] = []  # since the last progress, the newest last
    switches: int = 0

    def on_user(self, run: RunView, text: Text | None) -> None:
        last = run.lane.recent[-1] if run.lane.recent else None
        if last is None or not _broke_off(last):
            self.models, self.switches = [], 0

    def on_step(self, run: RunView, step: Step) -> None:
        model = step.model
        if model is None:
            return
        if _progressed(step):
            if self.models:
                self.models, self.switches = [], 0
            return
        if self.models[-1:] == [model]:
            return
        returned = model in self.models
        self.switches += bool(self.models)
        self.models = [*self.models[-_NAMES_KEPT:], model]
        limit = run.plan.threshold(FALLBACK, "switches")
        if returned and self.switches >= limit:
            models = [run.quote(name, 40) for name in dict.fromkeys(self.models)]
            message = f"The run switched {self.switches} times between {' and '.join(models)} with no progress."
            run.report(FALLBACK, message, severity=escalated(self.switches, limit), evidence={"models": models})


def _broke_off(step: Step) -> bool:
    if step.finish_reason in ("error", "length", "content_filter", "refusal"):
        return True
    return not step.calls and step.text is not None and not step.text.size


def _progressed(step: Step) -> bool:
    if step.calls:
        return any(call.status is Status.OK for call in step.calls)
    return not _broke_off(step) and (step.text is None or step.text.size > _WORK_CHARS)


class Handoffs(Rule):
    """A handoff may be recorded as an event, as a call, or as both, so each kind is counted apart."""

    checks = (HANDOFF,)
    shared = True

    by_event: list[str] = []  # who got the run since the last work, the newest last
    by_call: list[str] = []

    def on_user(self, run: RunView, text: Text | None) -> None:
        if not run.lane.name:  # a sub-agent's prompt comes from another agent
            self._worked()

    def on_generation(self, run: RunView, step: Step) -> None:
        if (self.by_event or self.by_call) and step.text is not None and step.text.size > _WORK_CHARS:
            self._worked()

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        if isinstance(event, Handoff):
            self._hand(run, self.by_event, event.source, event.target)

    def on_result(self, run: RunView, call: Call) -> None:
        if traits(run.plan, call.tool).role == "handoff" and (call.result is None or call.result.size <= _WORK_CHARS):
            self._hand(run, self.by_call, "", _target(call))
        elif (self.by_event or self.by_call) and call.status is Status.OK:
            self._worked()

    def _worked(self) -> None:
        self.by_event, self.by_call = [], []

    def _hand(self, run: RunView, chain: list[str], source: str, target: str) -> None:
        if source and not chain:
            chain.append(source)
        chain.append(target)
        limit = run.plan.threshold(HANDOFF, "laps")
        del chain[: -max(4 * _NAMES_KEPT, int(4 * limit))]
        # A supervisor gets the run back from everyone, so only the same pair of agents counts.
        pairs = list(pairwise(chain))
        laps = pairs.count(pairs[-1]) if pairs else 0
        if not source and pairs and chain[0] == target:
            laps += 1  # a call does not say who made it, so the first one may be this pair too
        if pairs and pairs[-1][0] == target:
            limit *= 2  # the same handoff again is first of all for loop.repeat
        if laps >= limit:
            path = [run.quote(name, 40) for name in chain[-5:]]
            message = f"The same handoff was made {laps} times with no work between: {' → '.join(path)}"
            run.report(HANDOFF, message, severity=escalated(laps, limit), evidence={"agents": path})


def _target(call: Call) -> str:
    data = None if call.arguments is None else call.arguments.data
    if isinstance(data, dict):
        for key in _TARGET_KEYS:
            if isinstance(value := data.get(key), str):
                return value[:_WORK_CHARS]
    return call.tool.removeprefix("transfer_to_")
