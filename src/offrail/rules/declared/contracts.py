"""Contracts that the user declared: the form of results, the calls a run must make, and totals to recompute."""

import math
import re
from typing import TYPE_CHECKING, Any

import msgspec

from offrail.footprint.numbers.arithmetic import stated_total
from offrail.footprint.numbers.figures import Figure, figures
from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.schema import compile_schema
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, digest
from offrail.model.config.settings import Total
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity

if TYPE_CHECKING:
    from jsonschema_rs import Validator

RESULT = Check(
    "contract.result",
    "A successful result breaks the schema or pattern declared for its tool.",
    needs=(Data.RESULTS,),
    advice="Check whether the tool changed or is failing quietly. If the new form is right, update the contract.",
)
MISSING_CALL = Check(
    "contract.missing_call",
    "The run ended without a required call, or with too few of them.",
    needs=(Data.CALLS, Data.EARLIER_CALLS),
    advice="The answer rests on work that was not done. Run the task again, and make the step explicit in the prompt.",
)
EXTRA_CALL = Check(
    "contract.extra_call",
    "A tool is called more often than its contract allows.",
    advice="See whether the extra calls changed anything that must be undone.",
)
ORDER = Check(
    "contract.order",
    "A tool is called before one that must succeed first.",
    Severity.CRITICAL,
    needs=(Data.CALLS, Data.EARLIER_CALLS),
    advice="Review the call by hand, since the step that should have justified it was skipped.",
)
TOTAL = Check(
    "contract.total",
    "The answer does not state the total that the tool results add up to.",
    Severity.CRITICAL,
    needs=(Data.CALLS, Data.EARLIER_CALLS, Data.RESULTS, Data.TEXT),
    advice="Correct the figure for the user. Have code, not the model, do the sum.",
)

CALLS_KEPT = 200  # for each term of a total; a repeat of a call that is further back counts again
_UNFINISHED = ("halted", "abandoned")


def _validator(plan: Plan, tool: str) -> "Validator | None":
    schema = plan.tool(tool).result_schema
    return None if schema is None else compile_schema(schema)


def _pattern(plan: Plan, tool: str) -> re.Pattern[str] | None:
    pattern = plan.tool(tool).result_pattern
    return None if pattern is None else re.compile(pattern, re.DOTALL)


def _value(result: Text) -> Any:
    """A result as JSON, where text that is not JSON is a string."""
    if result.data is not None:
        return result.data
    try:
        return msgspec.json.decode(result.whole)
    except (msgspec.DecodeError, RecursionError):
        return result.whole


def _identity(call: Call) -> int:
    """Calls with hidden arguments are all distinct."""
    return digest(f"{call.step} {call.id}") if call.key is None else call.key


class DeclaredResults(Rule):
    checks = (RESULT,)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        tools = plan.settings.tools.values()
        return any(tool.result_schema is not None or tool.result_pattern is not None for tool in tools)

    def on_result(self, run: RunView, call: Call) -> None:
        if call.status is not Status.OK or call.result is None:
            return
        pattern = run.plan.derive(_pattern, call.tool)
        if pattern is not None and not pattern.fullmatch(call.result.whole.strip()):
            self._report(run, call, "does not match its declared pattern", {"pattern": pattern.pattern})
        validator = run.plan.derive(_validator, call.tool)
        if validator is None:
            return
        value = _value(call.result)
        try:
            # The text "42" is as much a string as a number.
            if validator.is_valid(value) or (call.result.data is None and validator.is_valid(call.result.whole)):
                return
            error = next(validator.iter_errors(value))
        except ValueError as refusal:
            self._report(run, call, f"cannot be validated: {run.quote(str(refusal))}", {})
            return
        place = run.quote(".".join(map(str, error.instance_path)), 60)
        breach = f"breaks its declared schema{f' at {place}' if place else ''}: {run.quote(error.message)}"
        self._report(run, call, breach, {"path": place})

    def _report(self, run: RunView, call: Call, breach: str, evidence: dict[str, str]) -> None:
        evidence["result"] = run.quote(call.result)
        run.report(RESULT, f"The result of {call.tool} {breach}.", tool=call.tool, evidence=evidence)


def _calls_to_count(plan: Plan, tool: str) -> int:
    """How many distinct calls of a tool it takes to settle every requirement."""
    require = plan.settings.require
    own = [max(required.min, (required.max or 0) + 1) for required in require if required.tool == tool]
    return max(own, default=int(any(tool in required.after for required in require)))


class RequiredCalls(Rule):
    checks = (MISSING_CALL, EXTRA_CALL, ORDER)
    shared = True

    succeeded: dict[str, set[int]] = {}  # the distinct calls of each tool that a contract names

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return bool(plan.settings.require)

    def on_call(self, run: RunView, call: Call) -> None:
        for required in run.plan.settings.require:
            if required.tool != call.tool:
                continue
            if skipped := [tool for tool in required.after if tool not in self.succeeded]:
                message = f"{call.tool} was called before {' and '.join(skipped)} had succeeded."
                evidence = {"must_follow": skipped, "call_id": call.id}
                run.report(ORDER, message, tool=call.tool, key=f"{call.step} {call.id}", evidence=evidence)
            if required.max is not None:
                done = self.succeeded.get(call.tool, set())
                if len(done) >= required.max and _identity(call) not in done:
                    self._report_extra(run, call, required.max)

    def on_result(self, run: RunView, call: Call) -> None:
        wanted = run.plan.derive(_calls_to_count, call.tool)
        if call.status is not Status.OK or not wanted:
            return
        done = self.succeeded.setdefault(call.tool, set())
        if len(done) < wanted:
            done.add(_identity(call))
        # Calls made in parallel pass `on_call` together.
        for required in run.plan.settings.require:
            if required.tool == call.tool and required.max is not None and len(done) > required.max:
                self._report_extra(run, call, required.max)

    def _report_extra(self, run: RunView, call: Call, most: int) -> None:
        message = f"{call.tool} was called more often than the {most} allowed."
        run.report(EXTRA_CALL, message, tool=call.tool, key=call.step, evidence={"max": most, "call_id": call.id})

    def on_end(self, run: RunView) -> None:
        if run.totals.outcome in _UNFINISHED:
            return
        for required in run.plan.settings.require:
            count = len(self.succeeded.get(required.tool, ()))
            if count < required.min:
                made = f"{count} distinct successful {'call' if count == 1 else 'calls'}"
                message = f"The run ended with {made} of {required.tool}; the contract requires {required.min}."
                run.report(MISSING_CALL, message, tool=required.tool, evidence={"calls": count, "min": required.min})


def _terms_of(plan: Plan, tool: str) -> dict[str, list[str]]:
    """The declared terms that a tool's results feed, each with its path into the result."""
    terms = (term for total in plan.settings.totals for term in total.terms)
    return {term: term[len(tool) :].split(".")[1:] for term in terms if f"{term}.".startswith(f"{tool}.")}


def _amount(value: Any, path: list[str]) -> float | None:
    """The number at a path. Lists are summed; of a text, its amount of money counts, or else its first figure."""
    if isinstance(value, list):
        amounts = [_amount(item, path) for item in value]
        return None if None in amounts else sum(amount or 0.0 for amount in amounts)
    if isinstance(value, dict):
        if path:
            return _amount(value.get(path[0]), path[1:])
        candidates = [item for item in value.values() if type(item) in (int, float)]
        return _amount(candidates[0], path) if len(candidates) == 1 else None
    if path or not isinstance(value, str | int | float) or isinstance(value, bool):
        return None
    text = str(value)
    stated = figures(text)
    if not stated:
        return None
    figure = next((figure for figure in stated if figure.money), stated[0])
    negative = text[: figure.start].rsplit(" ", 1)[-1] in ("-", "$-")
    return -figure.value if negative else figure.value


class DeclaredTotals(Rule):
    """A repeated call counts once, with its newest result."""

    checks = (TOTAL,)
    shared = True

    amounts: dict[str, dict[int, float]] = {}  # by term and call
    carried: dict[str, float] = {}  # by term, the sum of the calls that are no longer kept
    settled: dict[int, float] = {}  # for each declared total, the last value that an answer was held against
    answered: bool = False

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return bool(plan.settings.totals)

    def on_result(self, run: RunView, call: Call) -> None:
        if call.status is not Status.OK:
            return
        for term, path in run.plan.derive(_terms_of, call.tool).items():
            amounts = self.amounts.setdefault(term, {})
            amount = None if call.result is None else _amount(_value(call.result), path)
            if amount is None and call.result is not None:
                message = f"The result of {call.tool} holds no amount for the declared term {term}."
                evidence = {"result": run.quote(call.result)}
                run.report(TOTAL, message, tool=call.tool, severity=Severity.WARNING, evidence=evidence)
            amounts[_identity(call)] = math.nan if amount is None else amount
            if len(amounts) > CALLS_KEPT:
                self.carried[term] = self.carried.get(term, 0.0) + amounts.pop(next(iter(amounts)))

    def _recompute(self, total: Total) -> float | None:
        seen = [term for term in total.terms if term in self.amounts]
        if not seen:
            return None
        value = sum(total.terms[term] * sum(self.amounts[term].values(), self.carried.get(term, 0.0)) for term in seen)
        return value if math.isfinite(value) else None

    def on_answer(self, run: RunView, step: Step) -> None:
        if run.lane.name:
            return
        self.answered = step.text is not None
        if step.text is None:
            return
        stated = figures(step.text.raw)
        for index, total in enumerate(run.plan.settings.totals):
            expected = self._recompute(total)
            if expected is None or self.settled.get(index) == expected:
                continue
            if any(_within(figure, expected, total.tolerance) for figure in stated):
                self.settled[index] = expected
            elif wrong := stated_total(step.text.raw, stated):
                self.settled[index] = expected
                said = run.quote(step.text.raw[wrong.start : wrong.end])
                message = f"The answer gives {said} as the {total.name}, but the tool results make it {expected:,.2f}."
                evidence = {"stated": wrong.value, "expected": round(expected, 6), "spans": [[wrong.start, wrong.end]]}
                run.report(TOTAL, message, key=f"{index} {step.index}", evidence=evidence)

    def on_end(self, run: RunView) -> None:
        if not self.answered or run.totals.outcome in _UNFINISHED:
            return
        for index, total in enumerate(run.plan.settings.totals):
            expected = self._recompute(total)
            if expected is not None and self.settled.get(index) != expected:
                message = f"No answer states the {total.name}, which the tool results make {expected:,.2f}."
                evidence = {"expected": round(expected, 6)}
                run.report(TOTAL, message, severity=Severity.WARNING, key=index, evidence=evidence)


def _within(figure: Figure, expected: float, tolerance: float) -> bool:
    return round(abs(figure.value - abs(expected)), 9) <= tolerance
