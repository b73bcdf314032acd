"""Identifiers in an answer that nothing supports."""

import re

from offrail.footprint.figures import identifiers, is_identifier, mentions
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.language.en.prose import without_code
from offrail.model.events import Data
from offrail.model.findings import Check

UNSUPPORTED_ID = Check(
    "claim.unsupported_id",
    "The answer gives an identifier that is in no tool result or prompt.",
    needs=(Data.CALLS, Data.CONTEXT, Data.TEXT),
    advice="Look the identifier up. If it does not exist, the thing it names was probably never made.",
)

IDENTIFIERS_CHECKED = 24  # in one answer

_STANDARD = re.compile(r"(?:iso|rfc|sha|aes|rsa|utf|ieee|cve|cwe|pep|covid|gpt|http|ecma|base|x)[-_]?\d", re.IGNORECASE)
_LEAD_CHARS = 60


class UnsupportedIdentifiers(Rule):
    """Only a code that is offered as an identifier counts, since product names and standards look the same."""

    checks = (UNSUPPORTED_ID,)

    def on_answer(self, run: RunView, step: Step) -> None:
        # With no tools the model can only answer from what it knows, which the record cannot contradict.
        if step.text is not None and (run.totals.calls or run.lane.tools) and run.can(UNSUPPORTED_ID):
            _check_ids(run, without_code(step.text.raw), step.text.vocabulary)


def _arguments(run: RunView) -> list[str]:
    return [call.arguments.lower for step in run.lane.recent for call in step.calls if call.arguments]


def _check_ids(run: RunView, text: str, vocabulary: set[str]) -> None:
    lane, wording = run.lane, run.plan.language.numbers
    lower = text.lower()
    found = [(match[0], *match.span()) for match in identifiers(text)]
    if not wording.numeric_id_cues.isdisjoint(vocabulary):
        found += [(match[1], *match.span(1)) for match in wording.numeric_id.finditer(lower)]
    for name, start, end in found[:IDENTIFIERS_CHECKED]:
        lead = lower[max(start - _LEAD_CHARS, 0) : start].rpartition("\n")[2]
        if not (name.isdigit() or name[0] == "#" or wording.id_lead.search(lead) or _has_sibling(run, name)):
            continue
        if wording.example.search(lead) or _STANDARD.match(name):
            continue
        # A known identifier with a suffix, as in "W123-refund", is a label for that thing.
        stem = name.replace("_", "-").rpartition("-")[0]
        known = stem if is_identifier(stem) and name[len(stem) + 1 :].isalpha() else name
        if not mentions(known, lane.observed, lane.given, lane.said) and not mentions(known, *_arguments(run)):
            shown = run.quote(name)
            message = f"The answer gives the identifier {shown}, which is in no tool result or prompt."
            run.report(UNSUPPORTED_ID, message, key=name, evidence={"identifier": shown, "spans": [[start, end]]})


def _has_sibling(run: RunView, name: str) -> bool:
    """Whether the results hold identifiers with the same prefix."""
    prefix = re.match(r"[A-Za-z]{2,}[-_](?=[0-9])", name)
    return prefix is not None and any(f"{prefix[0].lower()}{digit}" in run.lane.observed for digit in range(10))
