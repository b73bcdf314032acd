"""What people have changed in a profile. The contracts stay as they were mined, so a correction can be taken back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from offrail.footprint.text import digest
from offrail.learned.contracts.bounds import Bound
from offrail.learned.contracts.shapes import Required, word_value
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import ClosedSet, Sentence
from offrail.learned.layers.baselines import Spread
from offrail.learned.scope import Scope


class Correction(Struct, frozen=True, omit_defaults=True):
    """It holds for one task type, or with no ``task`` for all of the agent's."""

    agent: str | None
    task: str | None
    kind: str
    subject: str
    claim: str  # as the contract stood
    action: Literal["drop", "allow", "limit"]
    value: str = ""
    limit: float = 0.0
    run: str | None = None  # the run whose value this is, where a person found the run fine

    @property
    def contract(self) -> str:
        return contract_id(self.agent, self.task, self.kind, self.subject)

    def covers(self, scope: Scope) -> bool:
        return self.agent in (scope.agent, None) and self.task in (scope.task, None)

    def __str__(self) -> str:
        if self.action == "allow":
            what = "an error" if self.kind == "error" else f'"{self.value}"'
            done = f"allowed {what}{f', from the run {self.run}' if self.run else ''}"
        else:
            done = "dropped" if self.action == "drop" else f"limit set to {self.limit:g}"
        return f"{done}: {self.claim}"


def contract_id(agent: str | None, task: str | None, kind: str, subject: str) -> str:
    """The same in every profile that has the contract."""
    return f"{digest(repr((agent, task, kind, subject))):014x}"[:7]


def corrected(scope: Scope, corrections: Sequence[Correction]) -> Scope:
    by_contract: dict[tuple[str, str], list[Correction]] = {}
    for correction in corrections:
        if correction.covers(scope):
            by_contract.setdefault((correction.kind, correction.subject), []).append(correction)

    def change(kind: str, subject: str, contract: Any) -> Any:
        for correction in by_contract.get((kind, subject), ()):
            if contract is not None:
                contract = None if correction.action == "drop" else _loosened(contract, correction)
        return contract

    return scope.revised(change) if by_contract else scope


def _loosened(contract: Any, correction: Correction) -> Any:
    """A refit may have made the contract looser still, and then that stands."""
    limit = correction.limit
    if isinstance(contract, ClosedSet):
        return replace(contract, allowed=(contract.allowed | {correction.value}) - contract.usual)
    if isinstance(contract, Required):
        fields = contract.fields - {correction.value}
        return replace(contract, fields=fields) if fields else None
    if isinstance(contract, Bound):
        return replace(contract, most=max(contract.most, int(limit)))
    if isinstance(contract, Spread):
        return replace(contract, limit=max(contract.limit, limit))
    return contract


def correction_for(scope: Scope, sentence: Sentence, value: str | None, limit: float | None) -> Correction:
    """With neither a value nor a limit, the contract is dropped. Raises ValueError if it cannot be loosened so."""
    made = Correction(scope.agent, scope.task, sentence.kind, sentence.subject, sentence.claim, "drop")
    if value is None and limit is None:
        return made
    if sentence.loosened_by == "value" and value and limit is None:
        if sentence.kind == "shape" and sentence.subject.split(" ")[1:2] == ["value"]:
            value = word_value(value)  # anything but a few plain words is checked as free text
        if value in sentence.values:
            raise ValueError(f"{value!r} is allowed already")
        if sentence.fields and value not in sentence.fields:
            raise ValueError(f"name a field that may be missing: {', '.join(sorted(sentence.fields))}")
        return replace(made, action="allow", value=value)
    if sentence.loosened_by == "limit" and limit is not None and value is None:
        if not sentence.limit < limit < 1e15:
            raise ValueError(f"the new limit must be a number above {sentence.limit:g}")
        return replace(made, action="limit", limit=limit)
    ways = {"value": "takes a value to allow", "limit": "takes a higher limit", None: "can only be dropped"}
    raise ValueError(f"this contract {ways[sentence.loosened_by]}")


def accept_values(
    scope: Scope, runs: Iterable[RunFeatures], made: Sequence[Correction], redact: Callable[[str], str]
) -> list[Correction]:
    """The corrections that make what these runs showed fine."""
    scope = corrected(scope, made)
    claims = {(sentence.kind, sentence.subject): sentence.claim for sentence in scope.sentences()}
    found: dict[tuple[str, str, str], Correction] = {}
    for run in sorted(runs, key=lambda run: run.id):
        for kind, subject, value in sorted(_surprises(scope, run)):
            if redact(value) == value:
                place = (scope.agent, scope.task, kind, subject, claims[kind, subject])
                found.setdefault((kind, subject, value), Correction(*place, "allow", value, run=run.id))
    return list(found.values())


def _surprises(scope: Scope, run: RunFeatures) -> Iterator[tuple[str, str, str]]:
    sets: list[tuple[str, str, ClosedSet | None, Iterable[str]]] = [
        ("coverage", "", scope.routine.tools, run.called),
        ("error", "", scope.failures.kinds, run.error_kinds),
        ("relevance", "", scope.relevance.related, run.phrase_pairs),
    ]
    for (tool, facet), values in run.facets.items():
        if tool in scope.shapes:
            sets.append(("shape", f"{tool} {facet}", scope.shapes[tool].facets.get(facet), values))
    for kind, subject, known, shown in sets:
        yield from ((kind, subject, value) for value in shown if known is not None and known.surprise(value))
    for (tool, path), fields in run.fields.items():
        if tool in scope.shapes and (required := scope.shapes[tool].required.get(path)):
            yield from (("shape", f"{tool} required {path}", name) for name in required.fields - fields)
