"""The judge tier of grounding: a language model rules on each claim, and code turns its rulings into a score."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from offrail.model.grounding import Kind, Support
from offrail.quality.judges.judge import Judge, Unjudged
from offrail.rules.grounding.assessment import Assessment
from offrail.rules.grounding.evidence import EvidenceText
from offrail.rules.grounding.statement import Doubt, Statement

WEIGHTS: dict[Support, float] = {"unsupported": 0.9, "contradicted": 1.6}
PARTS_JUDGED = 8  # long evidence is judged in up to this many parts, each in a call of its own
_PART_SHARE = 0.5  # of the judge's input limit; the rest is for the answer and for JSON's escapes
_OVERLAP_CHARS = 200
_REASON_CHARS = 300
_DECISIVE_LAST: tuple[Support, ...] = ("unsupported", "contradicted", "supported")

_INSTRUCTIONS = """You check an AI agent's answer against its evidence. Rule on every one of the numbered claims.

supported: the evidence states it, or it follows by paraphrase or simple arithmetic, or it asserts no fact.
unsupported: the evidence does not settle it. Your own knowledge does not count, and a null field means unknown.
contradicted: the evidence, another claim of the answer, or one of the earlier answers says otherwise.

For a claim that is not supported, copy the words at fault from the claim into `span`, copy the closest passage of the \
evidence into `evidence`, give a one-sentence `reason`, and name its `kind`:
factual (about the world), contextual (against the retrieved text or the conversation), tool_result (misreports a \
tool's output), state (wrong about what has happened or been done), citation (a source that is missing or misused), \
policy (an invented rule), authority (an invented approval or expert), temporal (a wrong date, time or order), \
self (about the agent's own abilities or memory), overconfident (surer than the evidence)."""


class _Ruling(Struct):
    claim: int
    status: Support
    kind: Kind | None = None
    span: str | None = None
    evidence: str | None = None
    reason: str | None = None


class _Rulings(Struct):
    rulings: list[_Ruling]


def _parts(sources: Sequence[EvidenceText], size: int) -> Iterator[list[dict[str, str]]]:
    """All of the evidence, in parts of at most ``size`` characters."""
    part: list[dict[str, str]] = []
    room = size
    for source in sources:
        origin = "prompt" if source.tool is None else source.tool or "retrieved"
        for start in range(0, source.text.size, max(size - _OVERLAP_CHARS, 1)):
            text = source.text.raw[start : start + size]
            if len(text) > room and part:
                yield part
                part, room = [], size
            part.append({"from": origin, "text": text})
            room -= len(text)
    yield part


class FactJudge:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    def review(self, assessment: Assessment, earlier: Sequence[str]) -> str | None:
        statements = assessment.statements
        parts = list(_parts(assessment.evidence.sources, int(self._judge.settings.max_input_chars * _PART_SHARE)))
        if len(parts) > PARTS_JUDGED:
            return f"the evidence needs more than {PARTS_JUDGED} calls of the judge; raise its max_input_chars"
        claims = [{"claim": number, "text": statement.text} for number, statement in enumerate(statements, 1)]
        rulings: list[_Ruling] = []
        for part in parts:
            material: dict[str, Any] = {"evidence": part, "earlier_answers": earlier, "answer": assessment.answer}
            reply = self._judge.ask(_INSTRUCTIONS, material | {"claims": claims}, _Rulings)
            if isinstance(reply, Unjudged):
                return reply.reason
            if sorted(ruling.claim for ruling in reply.rulings) != list(range(1, len(claims) + 1)):
                return "the judge's reply was malformed: it does not rule once on each claim"
            rulings += reply.rulings
        for number, statement in enumerate(statements, 1):
            own = (ruling for ruling in rulings if ruling.claim == number)
            _apply(max(own, key=lambda ruling: _DECISIVE_LAST.index(ruling.status)), statement, assessment)
        return None


def _apply(ruling: _Ruling, statement: Statement, assessment: Assessment) -> None:
    """The ruling replaces every doubt but those about citations, which rest on settings that the judge lacks."""
    statement.doubts = [doubt for doubt in statement.doubts if doubt.citation not in (None, "support")]
    if ruling.status == "supported":
        return
    # What the judge copies is believed only where it really stands.
    at = statement.text.find(ruling.span) if ruling.span else -1
    spans = ((statement.start + at, statement.start + at + len(ruling.span or "")),) if at >= 0 else ()
    passage = ruling.evidence if ruling.evidence and ruling.evidence.lower() in assessment.evidence.lower else ""
    reason = " ".join((ruling.reason or f"the judge found it {ruling.status}").split())[:_REASON_CHARS].rstrip(".")
    contradicts = ruling.status == "contradicted"
    statement.doubts.append(Doubt(WEIGHTS[ruling.status], reason, spans, contradicts, passage, ruling.kind))
