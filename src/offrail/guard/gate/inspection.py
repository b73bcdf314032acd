"""What the gate holds against a call before it runs. Each function reports, which puts an objection on the call."""

from functools import partial
from typing import TYPE_CHECKING, Any

from offrail.footprint.plan import matching
from offrail.guard.callbacks import Work
from offrail.guard.serializer import objection
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.structure import schema_problems
from offrail.guard.tool_policy import ToolPolicy
from offrail.model.config.guard import Remedy
from offrail.model.events import ToolCall
from offrail.model.findings import Action, Finding
from offrail.rules import guard as checks
from offrail.rules.calls.writes import BLIND_RETRY, DUPLICATE
from offrail.rules.loops.repeats import REPEAT

if TYPE_CHECKING:
    from jsonschema_rs import Validator


def check_policy(state: RunState, call: OpenCall, policy: ToolPolicy, arguments: Any) -> None:
    tool = call.request.tool
    if not policy.allowed:
        state.report(checks.TOOL, f"{tool} is not in `guard.allowed_tools`.", call)
    elif lacking := sorted(policy.scopes - state.context.scopes):
        state.report(checks.SCOPE, f"{tool} needs the scope {', '.join(lacking)}, which the run lacks.", call)
    else:
        for schema in policy.schemas:
            _check_schema(state, call, schema, arguments)


def _check_schema(state: RunState, call: OpenCall, schema: "Validator", arguments: Any) -> None:
    if not schema.is_valid(arguments):
        problems = list(schema_problems(schema.iter_errors(arguments)))
        message = state.view.quote("; ".join(f"{place}: {cause}" for place, cause in problems), 300)
        places = dict.fromkeys(place.removeprefix("$.") for place, _ in problems if place != "$")
        where = state.view.quote(f"the argument {', '.join(places)}" if places else "the arguments")
        state.report(checks.ARGUMENTS, message, call, evidence={"where": where})


def check_values(state: RunState, call: OpenCall, check: Any, values: Any) -> Work[None]:
    try:
        message = objection((yield partial(check, **values)))
    except (ValueError, AssertionError) as error:
        message = objection(str(error) or False)
    if message is not None:
        with state.tree.lock:
            state.report(checks.ARGUMENTS, f"The tool's `check` refused the arguments: {message}", call)


def stands(state: RunState, call: OpenCall, policy: ToolPolicy, finding: Finding) -> bool:
    """Whether a rule's objection stops the call, now that more is known of the tool than the rule knew."""
    if finding.rule == BLIND_RETRY.id:
        return not policy.declared_write  # otherwise the ledger decides, after a read-back
    if finding.rule == DUPLICATE.id and policy.key is not None:
        return False
    # The rules guess at a model's mistakes. Code that calls a function itself may mean what it does.
    guessed = finding.rule.startswith("call.") or (finding.rule == DUPLICATE.id and not policy.declared_write)
    return not (call.direct and guessed and not matching(state.context.settings.recovery, finding.rule))


def flaws_of_answer(state: RunState, call: OpenCall) -> list[Finding]:
    """A call that carries an answer to the user is the last chance to hold that answer back."""
    seen = state.monitor.view(call.lane).lane.open.get(call.request.id)
    if seen is None or not seen.spoken:
        return []
    flaws = [
        found for remedy, found in state.enforcement.flaws if remedy is Remedy.ROLLBACK and found.step == seen.step
    ]
    state.enforcement.keep_flaws(lambda finding: finding not in flaws)
    return flaws


class Streak:
    """A hard cap under the loop rules, which are patient with what looks like polling and report a loop once."""

    __slots__ = ("_at", "_last", "length")

    def __init__(self) -> None:
        self._last: tuple[str, str | None, str | None, int] | None = None
        self._at = 0.0
        self.length = 0

    def add(self, state: RunState, request: ToolCall, result: str | None, now: float | None) -> None:
        attempt = (request.tool, request.arguments, result, state.view.lane.user_turns)
        known = request.arguments is not None and result is not None
        self.length = self.length + 1 if known and attempt == self._last else 1
        self._last, self._at = attempt, now or 0.0

    def continued_by(self, request: ToolCall) -> bool:
        return self._last is not None and self._last[:2] == (request.tool, request.arguments)

    def check(self, state: RunState, call: OpenCall, policy: ToolPolicy) -> None:
        tool = call.request.tool
        if self._last is None or self._last[3] != state.view.lane.user_turns or policy.polls or call.started is None:
            return
        tuning = state.context.plan.tuning(REPEAT.id, tool)
        if tuning.mute or tuning.thresholds or tuning.severity or (tuning.action or Action.HOLD) < Action.HOLD:
            return
        if any(
            chosen in (Remedy.NONE, Remedy.WARN) for chosen in matching(state.context.settings.recovery, REPEAT.id)[-1:]
        ):
            return
        if call.started - self._at >= state.context.plan.threshold(checks.REPEAT, "pause_s", tool):
            self.length = 0
        elif self.length > 1 and self.length + self._running(state) >= state.context.plan.threshold(
            checks.REPEAT, "calls", tool
        ):
            message = f"{tool} gave the same result to the same arguments {self.length} times in a row."
            state.report(checks.REPEAT, message, call)

    def _running(self, state: RunState) -> int:
        return sum(other.admitted and self.continued_by(other.request) for other in state.calls.values())
