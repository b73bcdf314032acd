"""Limits that the user set on a run, and a warning before one is gone. They say nothing of why a run is long."""

from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call, Step
from offrail.model.events import Compaction, Data, Handoff, Usage, Wait
from offrail.model.findings import Check, Severity


def _budget(name: str, what: str, *needs: Data) -> Check:
    advice = f"If the run was sound, raise `{name}` under `[budget]`. Its other findings say if it was not."
    return Check(
        f"budget.{name}", f"The run went over its budget of {what}.", Severity.CRITICAL, "exact", needs, advice
    )


STEPS = _budget("steps", "steps")
CALLS = _budget("calls", "tool calls")
TOKENS = _budget("tokens", "tokens", Data.USAGE)
USD = _budget("usd", "money", Data.USAGE, Data.PRICE)
SECONDS = _budget("seconds", "time", Data.TIMESTAMPS)
CONCURRENCY = _budget("concurrency", "calls open at once")
FORECAST = Check(
    "budget.forecast",
    "At this rate the run will use up a budget within a few steps.",
    basis="statistical",
    advice="Have the agent wrap up, or compact its context: each step pays for all the earlier ones again. "
    "For budgets of steps, calls and time this is only a note.",
    thresholds={"horizon_steps": 3, "spent_share": 0.5},
)

_FEWEST_STEPS = 3  # to tell how fast the input grows
_NOTED_SHARE = 0.8  # of a budget that is spent evenly


def _over(run: RunView, check: Check, used: float, limit: float, call: Call | None = None) -> None:
    name = check.id.partition(".")[2]
    evidence = {"used": round(used, 6), "limit": limit}
    message = f"The run needs {_amount(name, used)}; its budget is {_amount(name, limit)}."
    if call is None:
        run.report(check, message, evidence=evidence)
    else:
        run.report(check, message, key=call.id, evidence={**evidence, "call_id": call.id})


def _amount(name: str, value: float) -> str:
    if name == "usd":
        return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"
    if name == "seconds":
        return f"{value:,.1f} s"
    return f"{value:,.0f} {'calls at once' if name == 'concurrency' else name}"


def _spend_evenly(run: RunView, check: Check, used: float, limit: float, call: Call | None = None) -> None:
    if used > limit:
        _over(run, check, used, limit, call)
    elif used >= _NOTED_SHARE * limit:
        name = check.id.partition(".")[2]
        message = f"The run has used {_amount(name, used)} of {_amount(name, limit)}."
        run.report(FORECAST, message, severity=Severity.INFO, key=name, evidence={"budget": name})


def _later_siblings(run: RunView, call: Call) -> int:
    """The totals count a whole batch at once, but only the calls past the limit are over it."""
    calls = run.lane.recent[-1].calls
    return next((position for position, other in enumerate(reversed(calls)) if other is call), 0)


class StepBudget(Rule):
    checks = (STEPS,)
    shared = True

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.settings.budget.steps is not None

    def on_generation(self, run: RunView, step: Step) -> None:
        _spend_evenly(run, STEPS, run.totals.steps, run.plan.settings.budget.steps or 0)

    def on_call(self, run: RunView, call: Call) -> None:
        limit = run.plan.settings.budget.steps or 0
        if not run.lane.recent[-1].generated:
            _spend_evenly(run, STEPS, run.totals.steps, limit)


class CallBudget(Rule):
    checks = (CALLS, CONCURRENCY)
    shared = True

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.settings.budget.calls is not None or plan.settings.budget.concurrency is not None

    def on_call(self, run: RunView, call: Call) -> None:
        budget, totals = run.plan.settings.budget, run.totals
        later = _later_siblings(run, call)
        if budget.calls is not None:
            _spend_evenly(run, CALLS, totals.calls - later, budget.calls, call)
        if budget.concurrency is not None and totals.open_calls - later > budget.concurrency:
            _over(run, CONCURRENCY, totals.open_calls - later, budget.concurrency, call)


class TimeBudget(Rule):
    checks = (SECONDS,)
    shared = True

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.settings.budget.seconds is not None

    def on_generation(self, run: RunView, step: Step) -> None:
        self.on_end(run)

    def on_call(self, run: RunView, call: Call) -> None:
        self.on_end(run)

    def on_result(self, run: RunView, call: Call) -> None:
        self.on_end(run)

    def on_notice(self, run: RunView, event: Wait | Compaction | Handoff) -> None:
        self.on_end(run)

    def on_end(self, run: RunView) -> None:
        totals = run.totals
        if totals.now is not None and totals.started is not None:
            _spend_evenly(run, SECONDS, totals.now - totals.started, run.plan.settings.budget.seconds or 0.0)


class TokenBudget(Rule):
    checks = (TOKENS,)
    shared = True

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.settings.budget.tokens is not None

    def on_generation(self, run: RunView, step: Step) -> None:
        used, limit = run.totals.input_tokens + run.totals.output_tokens, run.plan.settings.budget.tokens or 0
        if used > limit:
            _over(run, TOKENS, used, limit)


class MoneyBudget(Rule):
    checks = (USD,)
    shared = True

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.settings.budget.usd is not None

    def on_generation(self, run: RunView, step: Step) -> None:
        used, limit = run.totals.usd or 0.0, run.plan.settings.budget.usd or 0.0
        if round(used, 9) > limit:
            _over(run, USD, used, limit)


class Forecast(Rule):
    """Every turn sends the earlier ones again, so the tokens of a run grow with the square of its length.

    With a system prompt S, and new input u and output r a turn, N turns read N·S + u·N(N+1)/2 + r·N(N-1)/2 tokens.
    The next h turns therefore read h·I + (u+r)·h(h+1)/2, where I is the newest turn's input.
    """

    checks = (FORECAST,)

    first_input: int = 0
    last_input: int = 0
    output: int = 0
    turns: int = 0

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        budget = plan.settings.budget
        return budget != type(budget)()

    def on_generation(self, run: RunView, step: Step) -> None:
        usage = step.usage
        if usage is None:
            return
        if not self.turns or usage.input_tokens < self.last_input:  # the first turn, or a compacted context
            self.first_input, self.output, self.turns = usage.input_tokens, 0, 0
        self.last_input = usage.input_tokens
        self.output += usage.output_tokens
        self.turns += 1
        if self.turns >= _FEWEST_STEPS and step.calls:
            self._look_ahead(run, step, usage)

    def _look_ahead(self, run: RunView, step: Step, usage: Usage) -> None:
        budget, totals = run.plan.settings.budget, run.totals
        horizon = run.plan.threshold(FORECAST, "horizon_steps")
        growth = (self.last_input - self.first_input) / (self.turns - 1)
        tokens = horizon * (self.last_input + self.output / self.turns) + growth * horizon * (horizon + 1) / 2
        usd = tokens * (step.usd or 0.0) / max(usage.input_tokens + usage.output_tokens, 1)
        for name, used, coming, limit in (
            ("tokens", totals.input_tokens + totals.output_tokens, tokens, budget.tokens),
            ("usd", totals.usd or 0.0, usd, budget.usd),
        ):
            if limit and run.plan.threshold(FORECAST, "spent_share") * limit <= used <= limit < used + coming:
                message = (
                    f"The run has used {_amount(name, used)} of {_amount(name, limit)}, "
                    f"and {horizon:g} more steps would take it to about {_amount(name, used + coming)}."
                )
                evidence = {"budget": name, "used": round(used, 6), "forecast": round(used + coming, 6), "limit": limit}
                run.report(FORECAST, message, key=name, evidence=evidence)
