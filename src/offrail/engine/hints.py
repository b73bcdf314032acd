"""What a model is told when it is asked to try again.

A finding's message is for people and may hold the right value. A model that is handed the value repeats it, and the
check then proves nothing. So a located hint is built only from the check's fixed summary and from the place.
"""

from collections.abc import Iterable, Mapping

from offrail.model.config.guard import HintStyle
from offrail.model.findings import Check, Finding

PREFIX = "[offrail]"
FINDINGS_NAMED = 8
_PLACE_CHARS = 80  # tool names and paths come from the model

_AGAIN = "Check your work against the task and the tool results, and try again."


def hint(style: HintStyle, findings: Iterable[Finding], checks: Mapping[str, Check]) -> str | None:
    """None stands for resampling: ask the model again and tell it nothing."""
    if style == "resample":
        return None
    if style == "generic":
        return f"{PREFIX} A check failed. {_AGAIN}"
    lines = dict.fromkeys(describe(finding, checks, values=style == "specific") for finding in findings)
    return " ".join((PREFIX, *list(lines)[:FINDINGS_NAMED], _AGAIN))


def describe(finding: Finding, checks: Mapping[str, Check], *, values: bool = False) -> str:
    check = checks.get(finding.rule)
    # The words of a declared policy are the user's own, and hold no value from the run.
    cause = finding.message if values else finding.evidence.get("policy") or (check.summary if check else "")
    return f"The check {finding.rule} failed {_place(finding)}: {cause.rstrip('.')}."


def _place(finding: Finding) -> str:
    place = f"at step {finding.step}"
    if finding.tool:
        place += f", on the tool {finding.tool[:_PLACE_CHARS]}"
    if where := finding.evidence.get("where"):
        place += f", in {str(where)[:_PLACE_CHARS]}"
    return place
