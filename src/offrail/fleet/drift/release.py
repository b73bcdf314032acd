"""Changes of a release's name, model, provider fingerprint, system prompt and tool schemas."""

from collections import Counter
from collections.abc import Sequence

from offrail.model.drift import ReleaseChange
from offrail.model.summary import DriftSummary

NAME = "release"  # the part that holds the user's own name for it
PROMPT = "system prompt"
TOOL = "tool "  # the prefix of a tool's part in a release
_COMMON_SHARE = 0.1  # a prompt that differs in every run is no release
_COMMON_RUNS = 3
_ROLLOUT_SHARE = 0.4  # the rise in share that makes a change of a value that the reference already had


def release_changes(
    task: str | None, reference: Sequence[DriftSummary], current: Sequence[DriftSummary]
) -> list[ReleaseChange]:
    changes = []
    for part in sorted({part for run in (*reference, *current) for part in run.release}):
        before, after = _values(part, reference), _values(part, current)
        if not before or not after:
            continue
        usual, usual_runs = before.most_common(1)[0]
        if usual_runs < _COMMON_SHARE * before.total():
            continue
        for value, runs in after.most_common():
            share, earlier = runs / after.total(), before[value] / before.total()
            fresh = not earlier and share >= _COMMON_SHARE and runs >= _COMMON_RUNS
            if value != usual and (fresh or share - earlier >= _ROLLOUT_SHARE):
                times = [run.at for run in current if run.at is not None and run.release.get(part) == value]
                evidence = f"{describe(part, usual, value)} in {share:.0%} of current runs"
                changes.append(ReleaseChange(part, usual, value, evidence, [task], min(times, default=None)))
    return changes


def describe(part: str, before: str | None, after: str | None) -> str:
    if before is None or after is None:
        return f"{part} was {'added' if before is None else 'removed'}"
    if part == PROMPT or part.startswith(TOOL):  # their values are digests
        return f"the {'schema of ' * part.startswith(TOOL)}{part} changed"
    return f"the {part} changed from {before} to {after}"


def _values(part: str, runs: Sequence[DriftSummary]) -> Counter[str | None]:
    """A tool is absent, as None, only from a run that lists its tools."""
    if part.startswith(TOOL):
        return Counter(run.release.get(part) for run in runs if any(name.startswith(TOOL) for name in run.release))
    return Counter(run.release[part] for run in runs if part in run.release)
