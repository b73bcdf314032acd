"""Proposing preconditions: simple conditions on a call that healthy runs keep and failed ones break."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from msgspec import Struct

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.traits import SideEffect, effect
from offrail.model.events import Status
from offrail.rules.declared.records import Record, arguments_of, record_name, whole_result

_FOLDS = 5
_MOST_PROPOSALS = 5
_FEWEST_FAILED = 5  # runs that break a condition, and no stronger one
_FEWEST_TASKS = 3
_FEWEST_KEEPING = 5  # healthy runs that made the call
_FAILED_PER_HEALTHY = 15  # a label may be wrong, so this many breaches excuse one in a healthy run
_MOST_STATES = 4  # a field with more values says which record this is, and not what may be done with it
_NO_STATE = ""
_FIELDS_READ = 32
_NAME = re.compile(r"(?!(?:in|as|if|for|let|var|true|false|null)$)[A-Za-z_]\w{0,39}", re.ASCII)
_WORD = re.compile(r"[A-Za-z][A-Za-z _-]{0,23}")

_States = tuple[tuple[str, str], ...]  # fields with their values, in CEL


class Proposal(Struct, frozen=True, order=True):
    tool: str
    condition: str
    message: str
    source: str = ""  # the tool that looks the record up
    key: str = ""


class Proposed(Struct, frozen=True):
    """Each with the failed and healthy runs that broke it, and what the method did on tasks that it had not seen."""

    proposals: list[tuple[Proposal, int, int]]
    failed: int
    healthy: int
    caught: int
    false_alarms: int

    def toml(self) -> str:
        lines = []
        for proposal, failed, healthy in self.proposals:
            lines += ["", f"# Broken by {failed} of {self.failed} failed runs and {healthy} of {self.healthy} healthy."]
            lines.append("[[preconditions]]")
            lines += [f"{key} = {json.dumps(getattr(proposal, key))}" for key in ("tool", "condition", "message")]
            if proposal.source:
                source, key = json.dumps(proposal.source), json.dumps(proposal.key)
                required = ", required = true" * (proposal.condition == "true")
                lines.append(f"records.record = {{ tool = {source}, key = {key}{required} }}")
        return "\n".join(lines[1:]) + "\n"


def _fields(record: Record) -> Record:
    return {name: record[name] for name in sorted(record)[:_FIELDS_READ] if _NAME.fullmatch(name)}


def _states(variable: str, record: Record) -> _States:
    """The fields that may hold a state. Any other text is given as `_NO_STATE`."""
    return tuple(
        (f"{variable}.{name}", json.dumps(value).replace('"', "'") if _WORD.fullmatch(str(value)) else _NO_STATE)
        for name, value in record.items()
        if isinstance(value, bool | str)
    )


def _forbidden(tool: str, source: str, key: str, states: _States) -> Iterator[Proposal]:
    for chosen in (*combinations(states, 1), *combinations(states, 2)):
        condition = " || ".join(f"{field} != {value}" for field, value in chosen)
        words = " and ".join(f"{field.partition('.')[2]} is {value}" for field, value in chosen)
        yield Proposal(tool, condition, f"{tool} is not allowed where {words}", source, key)


def _broken(tool: str, arguments: Record, record: Record, source: str, key: str) -> Iterator[Proposal]:
    def proposal(condition: str, policy: str) -> Proposal:
        return Proposal(tool, condition, f"{tool} {policy}", source, key)

    for name, value in record.items():
        given = arguments.get(name)
        if type(value) is list and type(given) is list and len(given) != len(value):
            yield proposal(f"size(args.{name}) == size(record.{name})", f"must not change the number of {name}")
        elif isinstance(given, str | bool) and type(given) is type(value) and given != value:
            yield proposal(f"args.{name} == record.{name}", f"must not change the {name}")
        if type(value) in (int, float):
            for argument, amount in arguments.items():
                if type(amount) in (int, float) and amount > value:
                    yield proposal(
                        f"args.{argument} <= record.{name}", f"must keep {argument} within the record's {name}"
                    )


class CallEvidence(Rule):
    """Notes the simple conditions that a run's calls break. It reports nothing, and is never snapshotted."""

    shared = True

    looked_up: dict[tuple[str, str], dict[str, Record]] = {}  # by key and name, then by tool
    sources: set[tuple[str, str]] = set()  # keys, with the tools that looked records up by them
    acted: set[str] = set()
    keyed: dict[tuple[str, str], set[str]] = {}  # by tool and key: the sources that every such call had looked in
    broken: set[Proposal] = set()
    states: set[tuple[str, str, str, _States]] = set()  # by tool, source and key

    def on_call(self, run: RunView, call: Call) -> None:
        if effect(run.plan, call) is SideEffect.READ:
            return
        tool, arguments = call.tool, _fields(arguments_of(call) or {})
        self.acted.add(tool)
        self.states.add((tool, "", "", _states("args", arguments)))
        for key, value in arguments.items():
            records = self.looked_up.get((key, record_name(value) or ""), {})
            self.keyed.setdefault((tool, key), set(records)).intersection_update(records)
            for source, record in records.items():
                self.broken.update(_broken(tool, arguments, record, source, key))
                self.states.add((tool, source, key, _states("record", record)))

    def on_result(self, run: RunView, call: Call) -> None:
        if call.status is Status.OK and effect(run.plan, call) is SideEffect.READ:
            record = _fields(whole_result(call))
            for key, value in _fields(arguments_of(call) or {}).items():
                if name := record_name(value):
                    self.sources.add((key, call.tool))
                    self.looked_up.setdefault((key, name), {})[call.tool] = record

    def on_end(self, run: RunView) -> None:
        self.looked_up.clear()


class JudgedRun(Struct):
    evidence: CallEvidence
    failed: bool
    group: int


def propose(runs: Sequence[JudgedRun], redact: Callable[[str], str]) -> Proposed:
    sources, values = defaultdict(set), defaultdict(set)
    for run in runs:
        for tool, source, _, states in run.evidence.states:
            for field, value in states:
                values[source or tool, field].add(value)
        for key, source in run.evidence.sources:
            sources[key].add(source)
    stateful = {field for field, seen in values.items() if 1 < len(seen) <= _MOST_STATES and _NO_STATE not in seen}
    breaking: dict[Proposal, set[int]] = defaultdict(set)
    for index, run in enumerate(runs):
        skipped = (
            Proposal(tool, "true", f"{tool} needs a look at the record with {source}", source, key)
            for (tool, key), seen in run.evidence.keyed.items()
            for source in sources[key] - seen
        )
        found = [*run.evidence.broken, *skipped]
        for tool, source, key, states in run.evidence.states:
            few = tuple(state for state in states if (source or tool, state[0]) in stateful)
            found += _forbidden(tool, source, key, few)
        for proposal in found:
            breaking[proposal].add(index)
    breaking = {
        proposal: indices
        for proposal, indices in sorted(breaking.items())
        if len(indices) >= _FEWEST_FAILED and redact(proposal.message) == proposal.message
    }
    failed = {index for index, run in enumerate(runs) if run.failed}
    folds = {group: place % _FOLDS for place, group in enumerate(sorted({run.group for run in runs}))}
    flagged: set[int] = set()
    for fold in range(_FOLDS):
        known = {index for index, run in enumerate(runs) if folds[run.group] != fold}
        flagged.update(*(breaking[proposal] - known for proposal in _choose(runs, breaking, known)))
    chosen = _choose(runs, breaking, set(range(len(runs))))
    counted = [(each, len(breaking[each] & failed), len(breaking[each] - failed)) for each in chosen]
    return Proposed(counted, len(failed), len(runs) - len(failed), len(flagged & failed), len(flagged - failed))


def _choose(runs: Sequence[JudgedRun], breaking: dict[Proposal, set[int]], known: set[int]) -> list[Proposal]:
    """Greedily, each for the failed runs that the earlier ones miss."""
    failed = {index for index in known if runs[index].failed}
    healthy = known - failed
    callers = {tool: sum(tool in runs[i].evidence.acted for i in healthy) for tool in {each.tool for each in breaking}}
    sound = {}
    for proposal, indices in breaking.items():
        caught, wrong = indices & failed, len(indices & healthy)
        if len(caught) >= _FAILED_PER_HEALTHY * wrong and callers[proposal.tool] - wrong >= _FEWEST_KEEPING:
            sound[proposal] = caught
    chosen: list[Proposal] = []
    while len(chosen) < _MOST_PROPOSALS:
        sound = {
            proposal: caught
            for proposal, caught in sound.items()
            if len(caught) >= _FEWEST_FAILED and len({runs[index].group for index in caught}) >= _FEWEST_TASKS
        }
        if not sound:
            break
        chosen.append(max(sound, key=lambda proposal: (len(sound[proposal]), -len(proposal.condition))))
        sound = {proposal: caught - sound[chosen[-1]] for proposal, caught in sound.items()}
    return chosen
