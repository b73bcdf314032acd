"""The model-free tier as a rule that is always on."""

from offrail.footprint.memory import LIMIT_CHARS, Memory
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.session import Earlier
from offrail.footprint.steps import Step
from offrail.footprint.text import Text
from offrail.footprint.traits import writes
from offrail.model.events import Data, Status
from offrail.model.findings import Check, NotChecked, Severity
from offrail.model.grounding import Claim, Grounding
from offrail.rules.grounding.assessment import Assessment, marked_spans, score_of
from offrail.rules.grounding.citations import may_cite
from offrail.rules.grounding.evidence import Evidence, EvidenceText

_NEEDS = (Data.CALLS, Data.CONTEXT, Data.TEXT, Data.ENGLISH)
UNSUPPORTED = Check(
    "grounding.unsupported",
    "The answer says things that are not in the tool results or retrieved text.",
    Severity.INFO,
    "statistical",
    _NEEDS,
    "Compare the marked words with the closest evidence. `offrail ground --tier nli` gives a second opinion.",
)
CONTRADICTED = Check(
    "grounding.contradicted",
    "The answer contradicts its evidence, itself or an earlier turn.",
    basis="statistical",
    needs=_NEEDS,
    advice="Read the marked words beside the evidence, and correct the answer for the user.",
)
CITATION = Check(
    "grounding.citation",
    "A citation is to a source that was never seen, may not be relied on, or does not say what it is cited for.",
    basis="statistical",
    needs=_NEEDS,
    advice="Open the source before anyone relies on the claim.",
)

SIGNAL_STRENGTH = 0.5  # of a score of 1; a fluent paraphrase scores too, so this is never strong evidence alone
EARLIER_TURNS = 4
_EVIDENCE_CHARS = 240
_OLDER_CHARS = 16_000
_MANY_CALLS = 4
_FRAGMENT_CHARS = 160  # a result shorter than this on average holds a value or a line, not a passage


def check_for(claim: Claim) -> Check:
    return CITATION if claim.kind == "citation" else CONTRADICTED if claim.status == "contradicted" else UNSUPPORTED


def _newest(memory: Memory, chars: int) -> list[str]:
    if memory.size <= chars:
        return memory.chunks
    found = []
    for chunk in reversed(memory.chunks):
        found.append(chunk)
        chars -= len(chunk)
        if chars <= 0:
            break
    return found


def _assess(run: RunView, step: Step, answer: Text, turn_began: int, session: Earlier | None = None) -> Assessment:
    lane = run.lane
    sources: list[EvidenceText] = []  # newest first, as are the earlier answers
    earlier: list[str] = []
    asked = []  # a call's own words count as known, so that an answer may say what was looked for
    current = True
    for past in reversed(lane.recent):
        current = current and past.index >= turn_began
        if not (past.calls or sources or past is step or past.text is None) and len(earlier) < EARLIER_TURNS:
            earlier.append(past.text.raw)
        changed = False
        for call in past.calls[::-1]:
            if call.spoken:
                continue
            asked += [call.tool, call.arguments.raw] if call.arguments is not None else [call.tool]
            if call.result is not None:
                sources.append(EvidenceText(call.result, call.tool, current))
                changed = changed or (current and call.status is Status.OK and writes(run.plan, call))
        current = current and not changed
    if lane.request is not None:
        sources.append(EvidenceText(lane.request))
    # A citation may point far back. Otherwise the recent steps and a little more keep a long conversation cheap.
    reach = LIMIT_CHARS if may_cite(answer.raw, run.plan.language.grounding) else lane.recent_chars + _OLDER_CHARS
    prompts = _newest(lane.given, reach)
    system = lane.given.chunks[:1] if len(prompts) < len(lane.given.chunks) else []
    before = session.texts if session else ()
    remembered = [
        (lane.observed, _newest(lane.observed, reach)),
        (lane.given, [*prompts, *system] if system else prompts),
        (Memory(), ["\n".join(asked).lower(), *before]),
    ]
    evidence = Evidence(sources[::-1], remembered, run.plan.language)
    evidence.continues = bool(before)
    return Assessment(answer.raw, evidence, run.plan.settings.grounding, earlier, run.totals.now, answer)


def _assess_in_session(run: RunView, step: Step, answer: Text, turn_began: int) -> Assessment:
    """Earlier runs are looked at only for an answer that would be flagged without them."""
    assessment = _assess(run, step, answer, turn_began)
    if assessment.verdict != "serve" and (session := run.earlier()).texts:
        return _assess(run, step, answer, turn_began, session)
    return assessment


def ground_step(run: RunView, step: Step) -> Grounding:
    """How well a step's text rests on what its agent has seen. Call it from a rule's `on_answer`."""
    assessment = _assess_in_session(run, step, step.text, 0) if step.text and run.can(UNSUPPORTED) else None
    if assessment is None or not run.can(UNSUPPORTED):
        lacking = (run.totals.absent[data] for data in _NEEDS if data in run.totals.absent)
        reason = next(lacking, "the answer was not recorded")
        return Grounding(0.0, "unchecked", not_checked=(NotChecked(UNSUPPORTED.id, reason),), step=step.index)
    return assessment.result(run.plan.redact, step=step.index)


def _reports_on_fragments(run: RunView, answer: Text) -> bool:
    """Whether an answer sums up many terse results, such as prices or titles, and has nothing to contradict.

    It must then use words of its own, and the rules for claims already check its figures, identifiers and quotes.
    """
    observed, calls = run.lane.observed, run.totals.calls - run.totals.spoken_calls
    if calls < _MANY_CALLS or observed.size > calls * _FRAGMENT_CHARS or run.plan.settings.grounding.require_citations:
        return False
    opposites = run.plan.language.grounding.opposites
    if any(rival in observed for word in opposites.keys() & answer.vocabulary for rival in opposites[word]):
        return False
    results = (call.result for step in run.lane.recent for call in step.calls if call.result is not None)
    return not may_cite(answer.raw, run.plan.language.grounding) and not (
        "{" in observed and any(result.data is not None for result in results)
    )


class Groundedness(Rule):
    """Missing words only add to the score. An alarm takes a contradiction or a false citation that would block."""

    checks = (UNSUPPORTED, CONTRADICTED, CITATION)

    turn_began: int = 0  # the first step after the newest user message

    def on_user(self, run: RunView, text: Text | None) -> None:
        self.turn_began = run.totals.steps

    def on_answer(self, run: RunView, step: Step) -> None:
        # With no result to rest on, an answer comes from the model's own knowledge, which cannot be checked here.
        if step.text is None or not run.lane.observed.size or not run.can(UNSUPPORTED):
            return
        if _reports_on_fragments(run, step.text):
            return
        assessment = _assess_in_session(run, step, step.text, self.turn_began)
        if not run.can(UNSUPPORTED):  # the session's earlier runs are not all known
            return
        score = assessment.score
        if not run.plan.tuning(UNSUPPORTED.id).mute:
            run.signal("grounding", SIGNAL_STRENGTH * score)
        if score >= assessment.settings.flag_from:
            self._report(run, assessment, score)

    def _report(self, run: RunView, assessment: Assessment, score: float) -> None:
        doubtful = assessment.doubtful()
        claim = assessment.claim(doubtful[0], str)
        check = check_for(claim)
        firmest = max(doubt.weight for doubt in doubtful[0].doubts)
        # Reasoning about code tries out ideas, and its links are test data.
        blocks = check is not UNSUPPORTED and "```" not in assessment.answer
        blocks = blocks and score_of(firmest) >= assessment.settings.block_from
        spans = [*claim.spans, *(span for other in doubtful[1:] for span in marked_spans(other, other.doubts))]
        said = run.quote(claim.text)
        evidence = {
            "claim": said,
            "kind": claim.kind,
            "score": score,
            "closest": run.quote(claim.evidence, _EVIDENCE_CHARS),
            "spans": [list(span) for span in sorted(spans)],
        }
        severity = Severity.WARNING if blocks else Severity.INFO
        run.report(check, f'"{said}": {claim.reason}.', key=run.totals.steps, severity=severity, evidence=evidence)
