"""Finding one's way in a long run: its turns, and the stretches of steps in which nothing stands out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from offrail.model.events import Status
from offrail.model.findings import Severity
from offrail.server.dashboard.views.timeline import StepRow

_FOLDED_FROM_STEPS = 30  # of a run
_LEAST_FOLDED = 4
_MARGIN_STEPS = 2  # stay open around a finding, the wanted step and the end
_TOOLS_NAMED = 4


class UserTurn(NamedTuple):
    request: str | None
    step: int
    steps: int
    failures: int
    severity: Severity | None


class Stretch(NamedTuple):
    steps: list[StepRow]
    folded: bool

    @property
    def tools(self) -> list[tuple[str, int]]:
        return Counter(call.request.tool for step in self.steps for call in step.calls).most_common(_TOOLS_NAMED)


def turns(steps: Sequence[StepRow]) -> list[UserTurn]:
    starts = [(step.index, said) for step in steps if not step.lane and (said := _requests(step))]
    found = []
    for (start, said), end in zip(starts, [*(index for index, _ in starts[1:]), len(steps)], strict=False):
        own = steps[start:end]
        failures = sum(call.status is Status.ERROR for step in own for call in step.calls)
        worst = max((step.severity for step in own if step.severity not in (None, Severity.INFO)), default=None)
        found.append(UserTurn(said[-1], start, len(own), failures, worst))
    return found


def stretches(steps: Sequence[StepRow], shown: Sequence[StepRow], wanted: int | None = None) -> Iterator[Stretch]:
    """The ``shown`` part of all ``steps``."""
    marks = [*(step.index for step in steps if step.findings), len(steps) - 1, *([] if wanted is None else [wanted])]
    near = {mark + offset for mark in marks for offset in range(-_MARGIN_STEPS, _MARGIN_STEPS + 1)}

    def is_quiet(step: StepRow) -> bool:
        worked = bool(step.calls) and all(call.status is Status.OK for call in step.calls)
        return len(steps) >= _FOLDED_FROM_STEPS and worked and step.index not in near and not _requests(step)

    for quiet, group in groupby(shown, is_quiet):
        members = list(group)
        yield Stretch(members, quiet and len(members) >= _LEAST_FOLDED)


def _requests(step: StepRow) -> list[str | None]:
    return [note.text for note in step.before if note.kind == "user"]
