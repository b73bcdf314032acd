"""The judge and the grounding tier, on the runs that were picked for them."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

from offrail.fleet.incidents import Symptom
from offrail.model.config.quality import JudgeSettings
from offrail.model.findings import Finding
from offrail.quality.grounding.grounder import Grounder
from offrail.quality.judges.allowance import CAPPED, SpendCap
from offrail.quality.judges.judge import Judge, Unjudged
from offrail.quality.judges.rubric import grade
from offrail.quality.transcript import transcribe
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.service import Service
from offrail.store.db.database import NotFound
from offrail.store.fleet.incidents import MONITOR_AGENT
from offrail.store.quality import judging, summaries
from offrail.store.quality.summaries import RunQuality
from offrail.store.runs.assembler import read_recording
from offrail.store.runs.findings import add_findings
from offrail.store.runs.runs import get_run

_AT_ONCE = 4
_ROUNDS_A_TURN = 10
_FAILURES_TO_ALERT = 3  # in one turn, with no success


class StoredSpendCap(SpendCap):
    """One cap for all servers on a database, which also holds across a restart."""

    def __init__(self, service: Service, settings: JudgeSettings) -> None:
        super().__init__(settings.max_usd_per_day, settings.max_calls_per_day, service.clock)
        self._database = service.database

    def reserve(self, usd: float) -> str | None:
        now = self._clock()
        with self._database.write() as connection:
            today = judging.add(connection, now)
            refusal = self._refusal(today.calls + 1, today.usd + usd)
            if refusal is None:
                judging.add(connection, now, calls=1, usd=usd)
        return refusal

    def settle(self, reserved_usd: float, spent_usd: float) -> None:
        now = self._clock()
        with self._database.write() as connection:
            today = judging.add(connection, now)
            judging.add(connection, now, usd=max(spent_usd - reserved_usd, -today.usd))


@lru_cache(maxsize=1)
def judge_of(service: Service) -> Judge | None:
    settings = service.config.file.quality.judge
    return Judge(service.config, StoredSpendCap(service, settings)) if settings else None


@lru_cache(maxsize=1)
def _grounder_of(service: Service) -> Grounder | None:
    return None if service.config.file.grounding.tier == "rules" else Grounder(service.config, judge=judge_of(service))


def check_sample(service: Service, now: float) -> None:
    checked: list[RunQuality] = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for _ in range(_ROUNDS_A_TURN):
            picked = [] if service.stopping.is_set() else _take(service, now)
            if not picked:
                break
            checked += filter(None, pool.map(partial(_check, service, _grounder_of(service)), picked))
    failures = [reason for run in checked for reason in run.not_checked if "judge" in reason and CAPPED not in reason]
    if len(failures) >= _FAILURES_TO_ALERT and not any(run.grade or run.grounded is not None for run in checked):
        with (
            service.database.write() as connection,
            FleetTransaction(connection, service, service.clock()) as transaction,
        ):
            title = f"Sampled runs are not checked: {failures[-1]}"
            transaction.report(MONITOR_AGENT, Symptom("monitor.judge", "judge", title, lasts=False))


def _take(service: Service, now: float) -> list[str]:
    """Past the day's cap, picked runs are dropped rather than saved up for tomorrow's."""
    cap = service.config.file.quality.sample.max_per_day
    with service.database.write() as connection:
        picked = list(summaries.take_picked(connection, _AT_ONCE))
        room = max(cap - judging.add(connection, now).runs, 0) if picked else 0
        for run_id in picked[room:]:
            reason = f"the sample's cap of {cap} runs a day is reached (max_per_day)"
            summaries.save_judgement(connection, run_id, RunQuality(None, None, None, [reason]), now)
        if picked[:room]:
            judging.add(connection, now, runs=len(picked[:room]))
    return picked[:room]


def _check(service: Service, grounder: Grounder | None, run_id: str) -> RunQuality | None:
    try:
        with service.database.read() as connection:
            run, recording = get_run(connection, run_id), read_recording(connection, run_id)
    except NotFound:  # it has expired since it was picked
        return None
    judge, transcript = judge_of(service), transcribe(recording)
    marks = grade(judge, transcript) if judge and service.config.file.quality.sample.quality else None
    skipped = [marks.reason] if isinstance(marks, Unjudged) else []
    grounded = None
    findings: tuple[Finding, ...] = ()
    if grounder is not None:
        found = grounder.check_run(recording)
        skipped += [item.reason for item in found.not_checked]
        findings = found.findings
        # An answer that the model did not see can be flagged but not cleared, so counting it would inflate the rate.
        if found.answers and all(answer.tier == grounder.tier for answer in found.answers):
            grounded = found.verdict != "block"
    judged = RunQuality(None, None if isinstance(marks, Unjudged) else marks, grounded, skipped)
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        transaction.lock([run.agent, MONITOR_AGENT])
        summaries.save_judgement(connection, run_id, judged, transaction.now)
        for finding in add_findings(connection, run_id, findings, "quality"):
            transaction.finding(run, finding)
        for warning in judge.warnings(transcript.models) if judge else ():
            # With no confidence it is listed among the incidents, and pages nobody.
            transaction.report(
                MONITOR_AGENT, Symptom("monitor.judge_setup", warning, warning, confidence=0, lasts=False)
            )
    return judged
