"""An agent's releases in order, the runs of each, and periods that stand in for one."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import inf

from msgspec.structs import replace

from offrail.fleet.drift.release import NAME
from offrail.fleet.drift.weeks import HOUR_S, release_marks
from offrail.model.drift import Period, Release, ReleaseMark, Snapshot
from offrail.model.errors import InputError
from offrail.model.summary import DriftSummary

THROUGH = ".."  # between the two ends of a period
_NAMED = 10
_ROLLOUT_S = HOUR_S  # different parts that change within this long are one release


def list_releases(weeks: Sequence[Snapshot]) -> list[Release]:
    """Oldest first. Until runs name theirs, each change of model, prompt or tools is one: R1, R2 and so on."""
    first = next((week for week in weeks if week.runs), None)
    if first is None:
        return []
    marks = release_marks(weeks)
    began = min((at for values in first.releases.values() for at in values.values()), default=first.period.start)
    found: list[Release] = []
    if not any(mark.part == NAME and mark.at <= began for mark in marks):
        found.append(Release("R1", False, began, None, []))
    for mark in sorted(marks, key=lambda mark: (mark.at, mark.part != NAME)):
        if mark.part == NAME:
            if not found or found[-1].name != mark.value:
                found.append(Release(mark.value, True, mark.at, None, []))
        elif found[-1].named or _joins(found[-1], mark):
            found[-1].changes.append(mark)
        elif mark.part != "fingerprint":  # a provider's builds come and go
            found.append(Release(f"R{len(found) + 1}", False, mark.at, None, [mark]))
    ends = [*(release.start for release in found[1:]), None]
    return [replace(release, end=end) for release, end in zip(found, ends, strict=True)]


def _joins(release: Release, mark: ReleaseMark) -> bool:
    fresh = bool(release.changes) and mark.at - release.start < _ROLLOUT_S
    return fresh and all(change.part != mark.part for change in release.changes)


def find_release(releases: Sequence[Release], name: str) -> Release:
    """Its latest time in service."""
    for release in reversed(releases):
        if release.name == name:
            return release
    known = ", ".join(dict.fromkeys(release.name for release in releases[-_NAMED:]))
    raise InputError(f"there is no release {name!r}; the latest are: {known or 'none'}")


def of_release(release: Release | None, runs: Sequence[DriftSummary]) -> list[DriftSummary]:
    """During a rollout, runs of the release before go on beside it."""
    if release is None:
        return list(runs)
    if release.named:
        return [run for run in runs if run.release.get(NAME) == release.name]
    return [run for run in runs if NAME not in run.release]


def read_period(text: str) -> Period:
    """A date with no time stands for the whole day, and a missing end for no limit."""
    first, _, last = (part.strip() for part in text.partition(THROUGH))
    start = _moment(first) if first else 0.0
    end = _moment(last) + 24 * HOUR_S * (len(last) <= len("2026-03-01")) if last else inf
    if end <= start:
        raise InputError(f"the period {text!r} ends before it begins")
    return Period(start, end)


def _moment(text: str) -> float:
    try:
        at = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a time such as 2026-03-01 or 2026-03-01T14:30") from None
    return (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp()
