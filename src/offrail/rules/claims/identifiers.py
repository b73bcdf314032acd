"""Identifiers in an answer that nothing supports."""

import re

from offrail.footprint.figures import identifiers, is_identifier, mentions
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.language.en.prose import lexicon, without_code
from offrail.model.events import Data
from offrail.model.findings import Check

UNSUPPORTED_ID = Check(
    "claim.unsupported_id",
    "The answer gives an identifier that is in no tool result or prompt.",
    needs=(Data.CALLS, Data.CONTEXT, Data.TEXT),
    advice="Look the identifier up. If it does not exist, the thing it names was probably never made.",
)

IDENTIFIERS_CHECKED = 24  # in one answer

_ID_NOUNS = (
    "id|identifier|number|no|ref|reference|confirmation|code|ticket|order|invoice|booking|reservation|tracking|case|"
    "record|transaction|receipt|refund|payment|issue|commit|request|job|account|claim|shipment|incident|pr|created|as"
)
_ID_LEAD = re.compile(rf"\b(?:{_ID_NOUNS})s?\b(?: for [^.:\n]{{1,40}}?)?(?: is| was| of)?[\s.:*`\"'(#]*\Z")
_NUMERIC_ID_CUES = lexicon("id confirmation reference ticket tracking order invoice case booking")
_NUMERIC_ID = re.compile(
    r"\b(?:id|(?:confirmation|reference|ticket|tracking|order|invoice|case|booking) (?:number|code))"
    r"(?: is)?[\s:*`#]{1,6}([0-9]{4,30})(?![\w-]|[.,][0-9])"
)
_EXAMPLE = re.compile(r"e\.g\.|for (?:example|instance)|such as|\blike\b|format|example|sample|placeholder")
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
    lane = run.lane
    lower = text.lower()
    found = [(match[0], *match.span()) for match in identifiers(text)]
    if not _NUMERIC_ID_CUES.isdisjoint(vocabulary):
        found += [(match[1], *match.span(1)) for match in _NUMERIC_ID.finditer(lower)]
    for name, start, end in found[:IDENTIFIERS_CHECKED]:
        lead = lower[max(start - _LEAD_CHARS, 0) : start].rpartition("\n")[2]
        if not (name.isdigit() or name[0] == "#" or _ID_LEAD.search(lead) or _has_sibling(run, name)):
            continue
        if _EXAMPLE.search(lead) or _STANDARD.match(name):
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
