"""Running a golden set against an agent, and scoring each attempt."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import msgspec

from offrail.engine.engine import Engine
from offrail.formats.readers.chat import read_run
from offrail.model.errors import InputError
from offrail.model.evaluation import Attempt, Case, CaseResult, Evaluation, Grade, Result
from offrail.model.events import Data, Gap, Generation, Prompt, Recording, RunEnded, RunInfo
from offrail.model.findings import Severity
from offrail.quality.evaluation.agent import Agent, AgentFailed
from offrail.quality.evaluation.golden import as_text, case_digest, expects_nothing, unmet
from offrail.quality.fields import read_json
from offrail.quality.judges.judge import Judge, Unjudged
from offrail.quality.judges.rubric import grade
from offrail.quality.transcript import Transcript, transcribe
from offrail.stats.intervals import wilson

_KEPT_CHARS = 4000  # of an input or answer, in the results
_FAILURE_CHARS = 400
_STOP_POLL_S = 0.2
_ONLY_AN_ANSWER = "the agent returned only its answer, not its messages"


class Interrupted(Exception):
    """`Evaluator.stopping` was set. Half an evaluation would pass for a regression, so there is none."""


@dataclass
class Evaluator:
    """``agent_name`` chooses the configured contracts. ``contract`` gives a sentence for each fault of an answer."""

    engine: Engine
    judge: Judge | None = None
    agent_name: str | None = None
    repeats: int = 3
    concurrency: int = 4
    timeout_s: float = 300.0
    contract: Callable[[str], Iterable[str]] | None = None
    on_attempt: Callable[[], None] = lambda: None
    stopping: threading.Event = field(default_factory=threading.Event)
    _models: set[str] = field(default_factory=set)

    def evaluate(self, agent: Agent, cases: Sequence[Case], golden: str, now: float) -> Evaluation:
        self._models.clear()
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                pending = [pool.submit(self._attempt, agent, case) for case in [*cases] * self.repeats]
                attempts = [self._awaited(attempt) for attempt in pending]
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                agent.stop()
                raise
        results = [self._case_result(case, attempts[index :: len(cases)]) for index, case in enumerate(cases)]
        rates = [result.pass_rate for result in results if result.pass_rate is not None]
        by_repeat = [_pass_rate(attempts[start : start + len(cases)]) for start in range(0, len(attempts), len(cases))]
        known = [rate for rate in by_repeat if rate is not None]
        marks = [attempt.grade.mean for attempt in attempts if attempt.grade]
        costs = [attempt.cost_usd for attempt in attempts if attempt.cost_usd is not None]
        return Evaluation(
            agent=self.engine.redact(agent.name),
            golden=golden,
            at=now,
            repeats=self.repeats,
            pass_rate=fmean(rates) if rates else None,
            interval=wilson(round(sum(rates)), len(rates)),
            repeat_rates=by_repeat,
            repeat_stdev=stdev(known) if len(known) > 1 else None,
            flaky=[result.id for result in results if result.pass_rate not in (None, 0, 1)],
            unchecked_attempts=sum(attempt.result == "not_checked" for attempt in attempts),
            judge=self.judge.settings.model if self.judge else None,
            judge_mean=fmean(marks) if marks else None,
            cost_usd=sum(costs) if costs else None,
            cases=results,
            warnings=self._warnings(cases),
        )

    def _awaited(self, attempt: Future[Attempt]) -> Attempt:
        while not self.stopping.is_set():
            if wait([attempt], _STOP_POLL_S).done:
                return attempt.result()
        raise Interrupted

    def _warnings(self, cases: Sequence[Case]) -> list[str]:
        if self.judge:
            return self.judge.warnings(self._models)
        bare = [str(case.id) for case in cases if expects_nothing(case)]
        return [f"with no judge and no expectation, only contracts check: {', '.join(bare[:10])}"] if bare else []

    def _case_result(self, case: Case, attempts: list[Attempt]) -> CaseResult:
        given = self._kept(as_text(case.input), _KEPT_CHARS)
        return CaseResult(str(case.id), case_digest(case), case.task, given, _pass_rate(attempts), attempts)

    def _attempt(self, agent: Agent, case: Case) -> Attempt:
        started = time.monotonic()
        try:
            reply = agent(case.input, self.timeout_s)
            return self._score(case, self._recording(case, reply), time.monotonic() - started)
        except AgentFailed as error:
            failure = self._kept(f"the agent failed: {error}", _FAILURE_CHARS)
            return Attempt("failed", None, [failure], [], time.monotonic() - started, crashed=True)
        except Exception as error:  # a fault in one case's checks, the user's own among them, must not lose the rest
            cause = self._kept(f"the checks failed: {type(error).__name__}: {error}", _FAILURE_CHARS)
            return Attempt("not_checked", None, [], [cause], time.monotonic() - started)
        finally:
            self.on_attempt()

    def _recording(self, case: Case, reply: Any) -> Recording:
        """An agent gives back its answer, its list of messages, or a whole run."""
        info, request = RunInfo(str(case.id), self.agent_name, case.task), Prompt("user", as_text(case.input))
        if reply is None:
            raise AgentFailed("returned None")
        try:
            value = read_json(reply) if isinstance(reply, str) else msgspec.to_builtins(reply, enc_hook=_dumped)
            run = {"messages": value} if isinstance(value, list) else value
            if not (isinstance(run, dict) and _is_conversation(run.get("messages"))):
                gaps = [Gap(data, _ONLY_AN_ANSWER) for data in (Data.CALLS, Data.RESULTS, Data.CONTEXT)]
                answer = Generation(reply if isinstance(reply, str) else as_text(value))
                return Recording(info, [*gaps, request, answer, RunEnded("completed")])
            recording = read_run(run)
        except (InputError, TypeError) as error:
            raise AgentFailed(f"its reply cannot be read: {error}") from None
        asked = any(isinstance(event, Prompt) and event.role == "user" for event in recording.events)
        info = msgspec.structs.replace(info, agent=info.agent or recording.info.agent)
        return Recording(info, recording.events if asked else [request, *recording.events])

    def _score(self, case: Case, recording: Recording, seconds: float) -> Attempt:
        transcript, verdict = transcribe(recording), self.engine.check(recording)
        self._models.update(transcript.models)
        answer = transcript.answer
        failures = ["the run has no answer"] if answer is None else [f"the answer {s}" for s in unmet(case, answer)]
        if answer is not None and self.contract:
            failures += self.contract(answer)
        failures += [f"{f.rule}: {f.message}" for f in verdict.findings if f.severity is not Severity.INFO]
        unchecked = []
        if case.calls and isinstance(recording.events[0], Gap):
            unchecked.append(f"calls: {_ONLY_AN_ANSWER}")
        else:
            made = {call.tool for call in transcript.calls if call.succeeded}
            failures += [f"no successful call of {tool}" for tool in case.calls if tool not in made]
        marks = self._grade(case, transcript)
        if isinstance(marks, Unjudged):
            unchecked.append(marks.reason)
            marks = None
        elif marks and not marks.passed:
            low = "".join(f", {criterion} {marks.marks[criterion]}" for criterion in marks.below_floor)
            failures.append(f"the judge gave a mean of {marks.mean:.1f}{low}: {marks.reason}")
        result: Result = "failed" if failures else "not_checked" if unchecked else "passed"
        kept = None if answer is None else self._kept(answer, _KEPT_CHARS)
        failures = [self._kept(failure, _FAILURE_CHARS) for failure in failures]
        return Attempt(result, kept, failures, unchecked, seconds, marks, verdict.cost_usd)

    def _grade(self, case: Case, transcript: Transcript) -> Grade | Unjudged | None:
        if self.judge is None or transcript.answer is None:
            return None
        return grade(
            self.judge, transcript, case.reference or (None if case.expected is None else as_text(case.expected))
        )

    def _kept(self, text: str, chars: int) -> str:
        return self.engine.redact(text[: 2 * chars].encode("utf-8", "replace").decode())[:chars]


def _pass_rate(attempts: Sequence[Attempt]) -> float | None:
    checked = [attempt.result == "passed" for attempt in attempts if attempt.result != "not_checked"]
    return fmean(checked) if checked else None


def _is_conversation(messages: Any) -> bool:
    """A structured answer may well have a `role`, but hardly that of the assistant."""
    return isinstance(messages, list) and any(
        isinstance(message, dict) and (message.get("role") in ("assistant", "model") or message.get("type") == "ai")
        for message in messages
    )


def _dumped(value: Any) -> Any:
    """The messages of the model clients and of most frameworks are Pydantic models."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"a {type(value).__name__} is neither text nor JSON")
    return value.model_dump(mode="json")
