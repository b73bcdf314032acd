"""One interface to the three tiers of grounding: no model, a local entailment model, and a judge."""

import time
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, get_args

import msgspec
from msgspec.structs import replace

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.footprint.plan import Plan
from offrail.footprint.text import Text, digest
from offrail.footprint.traits import SideEffect, spoken, traits
from offrail.model.errors import InputError
from offrail.model.events import CallStarted, Data, Gap, Generation, Prompt, Recording, ToolResult
from offrail.model.findings import Basis, Finding, NotChecked, Severity
from offrail.model.grounding import Grounding, Kind, Ruling, RunGrounding, Tier
from offrail.quality.judges.judge import Judge
from offrail.rules.grounding.assessment import Assessment
from offrail.rules.grounding.evidence import Evidence, EvidenceText
from offrail.rules.grounding.rule import EARLIER_TURNS, UNSUPPORTED, check_for
from offrail.rules.grounding.statement import Doubt
from offrail.rules.grounding.wording import CONTRADICTION

EVIDENCE_CHARS = 20_000_000  # for one answer
ANSWERS_CHECKED = 50  # the last ones of a run

_WORST_LAST: tuple[Ruling, ...] = ("serve", "unchecked", "flag", "block")
# What the rules for claims prove from the calls, which no reading of the text can show.
_KINDS: dict[str, Kind] = {
    "claim.false_success": "state",
    "claim.unknown_outcome": "state",
    "claim.invented_write": "state",
    "claim.tests_pass": "tool_result",
    "claim.invented_run": "tool_result",
    "claim.invented_error": "tool_result",
    "claim.invented_quote": "citation",
    "claim.wrong_total": "factual",
}


class Reviewer(Protocol):
    """A model tier, which revises the doubts of the model-free one."""

    def review(self, assessment: Assessment, earlier: Sequence[str]) -> str | None:
        """None if it did; otherwise why it could not, and the doubts are left as they were."""


class Grounder:
    """Checks answers claim by claim against their evidence. Every method waits for its result.

    ``config`` is a `Config`, a path or a mapping. ``tier`` is "rules", "nli" or "judge"; unset, it is the one under
    ``[grounding]``. Make one and keep it, since the "nli" tier loads its model here. Threads may share it.
    """

    def __init__(
        self,
        config: Config | Mapping[str, Any] | str | PathLike[str] | None = None,
        tier: Tier | None = None,
        judge: Judge | None = None,
    ) -> None:
        if isinstance(config, str | PathLike):
            config = Config.load(config)
        self._engine = Engine(config if isinstance(config, Config) else Config(config))
        settings = self._engine.config.file.grounding
        self.tier: Tier = tier or settings.tier
        if self.tier not in get_args(Tier):
            raise InputError(f"unknown tier {self.tier!r}; expected one of: {', '.join(get_args(Tier))}")
        self.judge = (judge or Judge(self._engine.config)) if self.tier == "judge" else None
        self._reviewer: Reviewer | None = None
        if self.judge is not None:
            from offrail.quality.grounding.fact_judge import FactJudge

            self._reviewer = FactJudge(self.judge)
        elif self.tier == "nli":
            from offrail.quality.grounding.entailment import Entailment

            self._reviewer = Entailment(settings.entailment_model)

    def check(
        self,
        answer: str,
        evidence: Any,
        *,
        question: str | None = None,
        earlier: Sequence[str] = (),
        agent: str | None = None,
        task: str | None = None,
    ) -> Grounding:
        """Check one answer.

        ``evidence`` is a text, a JSON record, or a list of them; "[1]" in the answer cites the first. ``earlier`` holds
        the agent's previous answers. ``agent`` and ``task`` choose the settings.
        """
        if not isinstance(answer, str):
            raise InputError(f"the answer must be text, not {type(answer).__name__}")
        items = evidence if isinstance(evidence, list | tuple) else [] if evidence is None else [evidence]
        sources = [EvidenceText(_whole(item), "") for item in items]
        prompts = [EvidenceText(_whole(question))] if question else []
        plan = self._engine.ruleset(agent, task).plan
        turns = [earlier] if isinstance(earlier, str) else earlier
        return self._ground(plan, _whole(answer).raw, [*prompts, *sources], turns, time.time())

    def check_run(self, recording: Recording) -> RunGrounding:
        """Check each answer of a run that follows a tool result, against all that came before it."""
        info = recording.info
        plan = self._engine.ruleset(info.agent, info.task).plan
        proven = [f for f in self._engine.check(recording).findings if f.rule in _KINDS and f.severity != "info"]
        answers, skipped = [], []
        findings: list[Finding] = []
        turns = list(_turns(recording, plan, {finding.step for finding in proven}))
        if len(turns) > ANSWERS_CHECKED:
            skipped.append(NotChecked(UNSUPPORTED.id, f"only the last {ANSWERS_CHECKED} answers were checked"))
        for turn in turns[-ANSWERS_CHECKED:]:
            if turn.gap is not None:
                skipped.append(NotChecked(UNSUPPORTED.id, turn.gap))
                continue
            sources = [replace(s, current=n >= turn.current_from) for n, s in enumerate(turn.sources[: turn.count])]
            own = [finding for finding in proven if finding.step == turn.step]
            grounding = replace(self._ground(plan, turn.answer, sources, turn.earlier, turn.at, own), step=turn.step)
            answers.append(grounding)
            findings += _findings(info.id, plan, grounding, turn.at)
            skipped += grounding.not_checked
        if not turns:
            skipped.append(NotChecked(UNSUPPORTED.id, "the run has no answer that follows a tool result"))
        rulings: list[Ruling] = [answer.verdict for answer in answers]
        if len(answers) < len(turns[-ANSWERS_CHECKED:]) or not answers:
            rulings.append("unchecked")
        score = max((answer.score for answer in answers if answer.verdict != "unchecked"), default=None)
        verdict = max(rulings, key=_WORST_LAST.index)
        return RunGrounding(info.id, score, verdict, tuple(answers), tuple(findings), tuple(dict.fromkeys(skipped)))

    def _ground(
        self,
        plan: Plan,
        answer: str,
        sources: list[EvidenceText],
        earlier: Sequence[str],
        now: float | None,
        proven: Sequence[Finding] = (),
    ) -> Grounding:
        if sum(source.text.size for source in sources) > EVIDENCE_CHARS:
            reason = f"the evidence has more than {EVIDENCE_CHARS:,} characters"
            return Grounding(0.0, "unchecked", not_checked=(NotChecked(UNSUPPORTED.id, reason),))
        assessment = Assessment(answer, Evidence(sources), plan.settings.grounding, earlier[-EARLIER_TURNS:], now)
        failure = self._reviewer.review(assessment, earlier) if self._reviewer and assessment.statements else None
        for finding in proven:
            ((start, end),) = finding.evidence["spans"]
            doubt = Doubt(CONTRADICTION, finding.message.rstrip("."), ((start, end),), True, kind=_KINDS[finding.rule])
            assessment.add(doubt)
        if failure is None:
            return assessment.result(plan.redact, self.tier)
        assessment.not_checked.append(NotChecked(UNSUPPORTED.id, failure))
        result = assessment.result(plan.redact)
        return replace(result, verdict="unchecked") if result.verdict == "serve" else result


def _whole(item: Any) -> Text:
    """Evidence is never cut here, unlike in the monitor's bounded memory."""
    try:
        text = item if isinstance(item, str) else msgspec.json.encode(item, enc_hook=str).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the evidence is neither text nor JSON: {error}") from None
    text = text.encode("utf-8", "replace").decode()
    return Text(text, len(text))


class _Turn(msgspec.Struct):
    """An answer. Its evidence is the first ``count`` of ``sources``, a list that the turns of one agent share."""

    sources: list[EvidenceText] = []
    count: int = 0
    current_from: int = 0
    earlier: tuple[str, ...] = ()
    informed: bool = False
    step: int = 0
    answer: str = ""
    at: float | None = None
    gap: str | None = None


def _turns(recording: Recording, plan: Plan, wanted_steps: set[int]) -> Iterator[_Turn]:
    """The answers that follow a tool result, and those at some steps even if they do not."""
    monitor = Monitor(recording.info, RuleSet(plan, ()))  # with no rules it only counts steps and time
    lanes: dict[str, _Turn] = {}
    tools: dict[str, str] = {}
    echoes: set[str] = set()  # open calls that carry an answer
    gap = None
    for event in recording.events:
        monitor.observe(event)
        lane = lanes.setdefault(event.lane, _Turn())
        for ran in event.hosted if isinstance(event, Generation) else ():
            gap = gap or ("the provider ran tools itself" if ran.result is None else None)
            lane.sources.append(EvidenceText(_whole(ran.result or ""), ran.tool))
            lane.informed = True
        if isinstance(event, Gap) and event.data in (Data.CALLS, Data.CONTEXT, Data.RESULTS):
            gap = event.reason
        elif isinstance(event, CallStarted) or (isinstance(event, Generation) and event.calls):
            for call in monitor.view(event.lane).lane.recent[-1].calls:
                tools[call.id] = call.tool
                if call.spoken and call.id not in echoes:
                    echoes.add(call.id)
                    if lane.informed or call.step in wanted_steps:
                        answer, at = _whole(spoken(plan, call)).raw, monitor.totals.now
                        yield replace(lane, count=len(lane.sources), step=call.step, answer=answer, at=at, gap=gap)
        elif isinstance(event, ToolResult) and event.call_id in echoes:
            echoes.remove(event.call_id)
        elif isinstance(event, Generation):
            step = monitor.totals.steps - 1
            if lane.informed or step in wanted_steps:
                hidden = "the answer was not recorded" if event.text is None else None
                answer = _whole(event.text or "").raw
                at = monitor.totals.now
                yield replace(lane, count=len(lane.sources), step=step, answer=answer, at=at, gap=gap or hidden)
            lane.earlier = (*lane.earlier[1 - EARLIER_TURNS :], event.text or "")
        elif isinstance(event, Prompt | ToolResult) and event.text is None:
            gap = gap or "some prompts or results were not recorded"
            lane.informed |= isinstance(event, ToolResult)
        elif isinstance(event, Prompt) and event.role != "monitor":
            lane.sources.append(EvidenceText(_whole(event.text)))
        elif isinstance(event, ToolResult):
            tool = tools.get(event.call_id, "")
            if traits(plan, tool).effect is SideEffect.WRITE:
                lane.current_from = len(lane.sources)
            lane.sources.append(EvidenceText(_whole(event.text), tool))
            lane.informed, lane.earlier = True, ()


def _findings(run_id: str, plan: Plan, grounding: Grounding, at: float | None) -> Iterator[Finding]:
    """An answer that would be blocked is an alarm; the run is over, so nothing is blocked."""
    basis: Basis = "judged" if grounding.tier == "judge" else "statistical"
    for rank, claim in enumerate(grounding.doubts):
        rule = check_for(claim).id
        tuning = plan.tuning(rule)
        if tuning.mute:
            continue
        severity = Severity.WARNING if grounding.verdict == "block" and not rank else Severity.INFO
        name = digest(f"{run_id}\0{rule}\0{grounding.tier}\0{grounding.step}\0{claim.start}")
        evidence = {
            "claim": claim.text,
            "kind": claim.kind,
            "score": claim.score,
            "closest": claim.evidence,
            "spans": [list(span) for span in claim.spans],
        }
        message = f'"{claim.text}": {claim.reason}.'
        step = grounding.step or 0
        yield Finding(f"{name:014x}", rule, step, tuning.severity or severity, basis, message, at=at, evidence=evidence)
