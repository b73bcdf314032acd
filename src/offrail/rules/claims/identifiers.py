"""Identifiers in an answer that nothing supports."""

import re

from offrail.footprint.answers import has_tools, number_wording
from offrail.footprint.numbers.figures import CODE_DIGITS, identifiers, is_given, is_identifier, mentions
from offrail.footprint.numbers.numerals import folded
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Step
from offrail.language.en.prose import without_code
from offrail.language.patterns import regex
from offrail.language.tables.numbers import NumberWording
from offrail.model.events import Data
from offrail.model.findings import Check

UNSUPPORTED_ID = Check(
    "claim.unsupported_id",
    "The answer gives an identifier that is in no tool result or prompt.",
    needs=(Data.CALLS, Data.CONTEXT, Data.TEXT),
    advice="Look the identifier up. If it does not exist, the thing it names was probably never made.",
)

IDENTIFIERS_CHECKED = 24  # in one answer

_STANDARD = regex(r"(?:iso|rfc|sha|aes|rsa|utf|ieee|cve|cwe|pep|covid|gpt|http|ecma|base|x)[-_]?\d", re.IGNORECASE)
_COLOUR = regex(r"#(?:(?=.*[a-fA-F])[0-9a-fA-F]{6}|([0-9])\1\1(?:\1{3})?)")
_PREFIX = regex(r"[A-Za-z]{2,}[-_](?=[0-9])|[A-Z]-(?=[0-9]{4})")
_DIGITS = regex(
    r"[0-9](?<![0-9A-Za-z_.,-].)[0-9]{3,39}+(?: [0-9]{4}(?: [0-9]{1,4}){1,8})?(?![0-9A-Za-z_年년-]|[.,][0-9])"
)
_LEAD_CHARS = 60


class UnsupportedIdentifiers(Rule):
    """Only a code that is offered as an identifier counts, since product names and standards look the same."""

    checks = (UNSUPPORTED_ID,)

    def on_answer(self, run: RunView, step: Step) -> None:
        # With no tools the model can only answer from what it knows, which the record cannot contradict.
        if step.text is None or not run.can(UNSUPPORTED_ID) or not has_tools(run):
            return
        lane, text = run.lane, folded(without_code(step.text.raw))
        found = [*identifiers(text), *_DIGITS.finditer(text)][:IDENTIFIERS_CHECKED]
        if not found:
            return
        seen = lane.haystack()
        for match in found:
            name, start = match[0].replace(" ", ""), match.start()
            if is_given(name, seen) or mentions(name, lane.observed, lane.given, lane.said, respelt=False):
                continue
            lead = text[max(start - _LEAD_CHARS, 0) : start].lower().rpartition("\n")[2]
            wording = number_wording(run, step.text)
            if not _is_offered(run, name, lead, wording) or wording.example.search(lead) or _STANDARD.match(name):
                continue
            # A known identifier with a suffix, as in "W123-refund", is a label for that thing.
            stem = name.replace("_", "-").rpartition("-")[0]
            known = stem if is_identifier(stem) and name[len(stem) + 1 :].isalpha() else name
            if mentions(known, lane.observed, lane.given, lane.said, *_arguments(run)):
                continue
            if not mentions(known, *run.earlier().texts):
                shown = run.quote(name)
                message = f"The answer gives the identifier {shown}, which is in no tool result or prompt."
                evidence = {"identifier": shown, "spans": [list(match.span())]}
                run.report(UNSUPPORTED_ID, message, key=name, evidence=evidence)


def _arguments(run: RunView) -> list[str]:
    calls = (call for step in run.lane.recent for call in step.calls if not call.spoken)
    return [call.arguments.lower for call in calls if call.arguments]


def _is_offered(run: RunView, name: str, lead: str, wording: NumberWording) -> bool:
    """By the words before it, or by looking like an identifier that the results hold."""
    lane = run.lane
    if name.isdigit():
        if len(name) < CODE_DIGITS:
            return wording.numeric_id.search(lead) is not None
        twin = re.compile(rf"[0-9](?<![0-9.].)[0-9]{{{len(name) - 1}}}(?![0-9])")
        return bool(wording.id_lead.search(lead)) or any(map(twin.search, (*lane.observed.chunks, *lane.given.chunks)))
    if (name[0] == "#" and not _COLOUR.fullmatch(name)) or wording.id_lead.search(lead):
        return True
    prefix = _PREFIX.match(name)
    return prefix is not None and any(f"{prefix[0].lower()}{digit}" in lane.observed for digit in range(10))
