"""Preconditions that the user declared: what must hold of a call, and of the records it is about, before it runs."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from offrail.footprint.plan import Plan
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.model.config.preconditions import Precondition, RecordLookup
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity
from offrail.rules.declared.records import Records, arguments_of, record_name

PRECONDITION = Check(
    "contract.precondition",
    "A call breaks a condition declared for its tool.",
    Severity.CRITICAL,
    needs=(Data.RECORDS,),
    advice="If the call ran, undo it by hand. If the policy has changed, update the precondition.",
)

_REASONS_KEPT = 3


def _matches(tools: str | tuple[str, ...], tool: str) -> bool:
    return any(tool == each or fnmatchcase(tool, each) for each in ((tools,) if isinstance(tools, str) else tools))


class CompiledPrecondition:
    """Raises ValueError, which starts with the key that is wrong."""

    def __init__(self, declared: Precondition) -> None:
        from offrail.rules.declared.expressions import VARIABLES, Expression

        def compiled(key: str, source: str, records: list[str], truth: bool = True) -> Expression:
            try:
                return Expression(source, records, truth)
            except ValueError as error:
                raise ValueError(f"{key}`: {error}") from None

        self.declared = declared
        self.keys: dict[str, Expression] = {}
        names: list[str] = []
        for name, lookup in declared.records.items():
            if name in VARIABLES or not (name.isidentifier() and name.isascii()):
                raise ValueError(f"records.{name}`: name it by a word other than {', '.join(VARIABLES)}")
            if lookup.equals is not None:
                self.keys[name] = compiled(f"records.{name}.equals", lookup.equals, names, truth=False)
            names.append(name)
        self.when = None if declared.when is None else compiled("when", declared.when, names)
        self.condition = compiled("condition", declared.condition, names)


def _guarding(plan: Plan, tool: str) -> list[tuple[int, CompiledPrecondition]]:
    declared = enumerate(plan.settings.preconditions)
    return [(index, plan.derive(_compiled, index)) for index, each in declared if _matches(each.tool, tool)]


def _compiled(plan: Plan, index: int) -> CompiledPrecondition:
    return CompiledPrecondition(plan.settings.preconditions[index])


def _table_name(lookup: RecordLookup) -> str:
    return f"{lookup.tool} {lookup.key}"


def _fed_by(plan: Plan, tool: str) -> dict[str, str | None]:
    """The tables of records that a tool's results go into, each with its key."""
    lookups = (lookup for each in plan.settings.preconditions for lookup in each.records.values())
    return {_table_name(lookup): lookup.key for lookup in lookups if _matches(lookup.tool, tool)}


class Preconditions(Rule):
    checks = (PRECONDITION,)
    shared = True

    tables: dict[str, Records] = {}
    unchecked: list[str] = []

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return bool(plan.settings.preconditions)

    @classmethod
    def concerns(cls, plan: Plan, tool: str) -> bool:
        return bool(plan.derive(_guarding, tool) or plan.derive(_fed_by, tool))

    def on_result(self, run: RunView, call: Call) -> None:
        if call.status is Status.OK:
            for name, key in run.plan.derive(_fed_by, call.tool).items():
                self.tables.setdefault(name, Records()).learn(key, call)

    def on_call(self, run: RunView, call: Call) -> None:
        for index, precondition in run.plan.derive(_guarding, call.tool):
            self._check(run, call, index, precondition)

    def _check(self, run: RunView, call: Call, index: int, precondition: CompiledPrecondition) -> None:
        from offrail.rules.declared.expressions import Undecided

        declared = precondition.declared
        variables: dict[str, Any] = {"tool": call.tool}
        lacking = {"args": "the arguments were not recorded", "now": "the run has no timestamps"}
        if (arguments := arguments_of(call)) is not None:
            variables["args"] = arguments
        if run.totals.now is not None:
            variables["now"] = datetime.fromtimestamp(run.totals.now, UTC)
        skipped, read = [], {}
        for name, lookup in declared.records.items():
            try:
                wanted = self._wanted(precondition, name, variables)
            except Undecided as why:
                lacking[name] = lacking.get(why.missing or "", str(why))
                continue
            table = self.tables.get(_table_name(lookup)) or Records()
            if (record := table.get(wanted)) is not None:
                variables[name] = record
                if wanted:
                    read[name] = run.quote(wanted, 60)
            else:
                lacking[name] = f"no earlier result gave the {name}"
                if lookup.required and not (table.incomplete or _may_have_looked(run, lookup, wanted)):
                    skipped.append(f"the {name} {run.quote(wanted, 60)}".strip())
        try:
            if precondition.when is not None and not precondition.when.evaluate(variables):
                return
            if not skipped and precondition.condition.evaluate(variables):
                return
        except Undecided as why:
            self._note_unchecked(run, f"{call.tool}: {lacking.get(why.missing or '') or run.quote(str(why))}")
            return
        policy = declared.message.strip().rstrip(".")
        if skipped:
            policy += f". Look up {' and '.join(skipped)} first"
        about = "".join(f" on the {name} {value}" for name, value in list(read.items())[:1])
        evidence = {"call_id": call.id, "policy": policy, "arguments": run.quote(call.arguments)}
        message = f"{call.tool}{about} breaks a precondition: {policy}."
        run.report(PRECONDITION, message, tool=call.tool, key=f"{index} {call.step} {call.id}", evidence=evidence)

    @staticmethod
    def _wanted(precondition: CompiledPrecondition, name: str, variables: dict[str, Any]) -> str:
        from offrail.rules.declared.expressions import Undecided

        key = precondition.declared.records[name].key
        if key is None:
            return ""
        equals = precondition.keys.get(name)
        wanted = record_name(equals.evaluate(variables) if equals else variables.get("args", {}).get(key))
        if wanted is None:
            raise Undecided(f"the call does not say which {name} it is about")
        return wanted

    def _note_unchecked(self, run: RunView, reason: str) -> None:
        if reason not in self.unchecked and len(self.unchecked) < _REASONS_KEPT:
            self.unchecked.append(reason)
            run.totals.partial[Data.RECORDS] = "; ".join(self.unchecked)


def _may_have_looked(run: RunView, lookup: RecordLookup, wanted: str) -> bool:
    """Whether the lookup could have been made out of sight: before the recording, or in an earlier run."""
    if Data.CALLS in run.totals.absent or Data.EARLIER_CALLS in run.totals.absent:
        return True
    earlier = run.earlier()
    return earlier.gap is not None or (
        any(_matches(lookup.tool, tool) for tool in earlier.tools)
        and any(wanted.lower() in text for text in earlier.texts)
    )
