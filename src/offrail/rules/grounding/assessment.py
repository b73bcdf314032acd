"""The assessment of one answer: every model-free check in turn, and the score that their doubts add up to."""

import math
from bisect import insort
from collections.abc import Callable, Sequence

from offrail.footprint.answers import in_english
from offrail.footprint.claims import language_of
from offrail.footprint.text import Text
from offrail.language.common.numbers import beyond_english
from offrail.language.en.prose import READ_CHARS
from offrail.model.config.grounding import GroundingSettings
from offrail.model.findings import NotChecked
from offrail.model.grounding import Claim, Grounding, Ruling, Tier
from offrail.rules.grounding.citations import CitationCheck, may_cite, without_citations
from offrail.rules.grounding.consistency import doubt_consistency
from offrail.rules.grounding.evidence import Evidence
from offrail.rules.grounding.kinds import name_kind
from offrail.rules.grounding.records import doubt_records
from offrail.rules.grounding.statement import STATEMENTS_READ, Doubt, Statement, statements
from offrail.rules.grounding.wording import doubt_figures, doubt_wording

OTHER_STATEMENTS = 0.5  # the worst statement counts in full and the others by this share, so length alone is no fault
_MARKED_SHARE = 0.5  # a statement or a doubt this heavy, next to the heaviest, is marked too
_UNREAD = "the answer is not in English, so only its figures, identifiers and sources were checked"


def score_of(weight: float) -> float:
    return round(1 - math.exp(-weight), 4)


class Assessment:
    """``earlier`` holds the agent's answers since it last learned anything. A model tier may change the doubts.

    ``text`` is the answer as other rules have read it, if they have.
    """

    def __init__(
        self,
        answer: str,
        evidence: Evidence,
        settings: GroundingSettings,
        earlier: Sequence[str] = (),
        now: float | None = None,
        text: Text | None = None,
    ) -> None:
        self.answer = answer
        self.evidence = evidence
        self.settings = settings
        self.not_checked: list[NotChecked] = []
        wording = evidence.wording
        cites = may_cite(answer, wording)
        self.statements = statements(without_citations(answer[:READ_CHARS], wording) if cites else answer, wording)
        if len(answer) > READ_CHARS or len(self.statements) == STATEMENTS_READ:
            limit = f"only the first {STATEMENTS_READ} statements within {READ_CHARS:,} characters were read"
            self.not_checked.append(NotChecked("grounding.unsupported", limit))
        text = text or Text.of(answer[:READ_CHARS])
        self.readable = language_of(text) is evidence.language
        if self.readable:
            doubt_wording(self.statements, evidence)
            if in_english(text):  # or else a denial might be missed
                doubt_records(self.statements, evidence)
            doubt_consistency(self.statements, answer, earlier)
        else:
            self.not_checked.append(NotChecked("grounding.unsupported", _UNREAD))
            for statement in self.statements:
                doubt_figures(statement, self.statements, evidence, beyond_english())
        if cites or settings.require_citations:
            citations = CitationCheck(answer, evidence, settings, now, text)
            citations.doubt(self.statements)
            if citations.undated:
                self.not_checked.append(NotChecked("grounding.citation", "the age of a cited source is not known"))

    def add(self, doubt: Doubt) -> None:
        """Raise a doubt from elsewhere about the statement in which its first span starts."""
        start, end = doubt.spans[0]
        statement = next((other for other in self.statements if other.start <= start < other.end), None)
        if statement is None:
            statement = Statement.of(self.answer[start:end], start, self.evidence.wording)
            insort(self.statements, statement, key=lambda other: other.start)
        statement.doubts.append(doubt)

    @property
    def score(self) -> float:
        weights = [statement.weight for statement in self.statements if statement.doubts]
        worst = max(weights, default=0.0)
        return score_of(worst + OTHER_STATEMENTS * (sum(weights) - worst))

    @property
    def verdict(self) -> Ruling:
        score, settings = self.score, self.settings
        return "block" if score >= settings.block_from else "flag" if score >= settings.flag_from else "serve"

    def doubtful(self) -> list[Statement]:
        """The statements to mark, worst first: those that would be flagged alone, or that add up to a flag."""
        ranked = sorted(self.statements, key=lambda statement: -statement.weight)
        if self.verdict == "serve":
            return []
        least = min(_MARKED_SHARE * ranked[0].weight, -math.log1p(-min(self.settings.flag_from, 0.99)))
        return [statement for statement in ranked if statement.weight >= least]

    def claim(self, statement: Statement, mask: Callable[[str], str]) -> Claim:
        """A doubtful statement with its explanation. ``mask`` takes secrets out of what is quoted."""
        doubts = sorted(statement.doubts, key=lambda doubt: -doubt.weight)
        chief = doubts[0]
        marked = [doubt for doubt in doubts if doubt.weight >= _MARKED_SHARE * chief.weight]
        passage, source = (chief.evidence, None) if chief.evidence else self.evidence.closest(statement)
        return Claim(
            mask(self.answer[statement.start : statement.end]),
            statement.start,
            statement.end,
            "contradicted" if chief.contradicts else "unsupported",
            score_of(statement.weight),
            name_kind(statement, chief, source),
            mask("; ".join(dict.fromkeys(doubt.reason for doubt in marked))),
            marked_spans(statement, marked),
            mask(passage),
            next((doubt.citation for doubt in marked if doubt.citation), None),
        )

    def result(self, mask: Callable[[str], str], tier: Tier = "rules", step: int | None = None) -> Grounding:
        doubtful = {statement.start for statement in self.doubtful()}
        claims = []
        for statement in self.statements:
            if statement.start in doubtful:
                claims.append(self.claim(statement, mask))
                continue
            text, passage = self.answer[statement.start : statement.end], self.evidence.closest(statement)[0]
            score = score_of(statement.weight)
            claims.append(Claim(mask(text), statement.start, statement.end, "supported", score, evidence=mask(passage)))
        verdict: Ruling = (
            "unchecked" if self.verdict == "serve" and tier == "rules" and not self.readable else self.verdict
        )
        return Grounding(self.score, verdict, tuple(claims), tier, tuple(self.not_checked), step)


def marked_spans(statement: Statement, doubts: list[Doubt]) -> tuple[tuple[int, int], ...]:
    """The words in doubt; the whole statement if any doubt is about all of it."""
    spans = {span for doubt in doubts for span in doubt.spans}
    if all(doubt.spans for doubt in doubts):
        return tuple(sorted(spans))
    outside = {span for span in spans if span[0] >= statement.end}
    return ((statement.start, statement.end), *sorted(outside))
