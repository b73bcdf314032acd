"""The one way to change an agent's instances, breaker and incidents.

    with service.database.write() as connection, Desk(connection, service, now) as desk:
        desk.report("support-agent", Problem(...))

The desk locks an agent when it first touches it. At the end of the block it assesses the instances that it handed
out, and writes all that changed, with the alerts that follow, in the caller's transaction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from types import TracebackType
from typing import Self

from sqlalchemy import Connection

from offrail.fleet.incidents import Symptom
from offrail.fleet.liveness import Instance
from offrail.fleet.schedule import Schedule
from offrail.fleet.work import spoken
from offrail.model.events import RunInfo
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Circuit
from offrail.server.service.service import Service
from offrail.store.db import counters
from offrail.store.db.columns import as_name
from offrail.store.db.state import AgentState
from offrail.store.fleet import instances, outbox
from offrail.store.fleet.incidents import save_incidents
from offrail.store.fleet.instances import InstanceRow
from offrail.store.log.partitions import Partition, checked_to, read_partitions
from offrail.store.runs.run_rows import RunRow
from offrail.store.runs.runs import RunSummary

BREAKER = "agent.breaker"
MISSING = "agent.missing"


class FleetTransaction:
    def __init__(self, connection: Connection, service: Service, now: float, shard: int = counters.SHARED) -> None:
        self.connection = connection
        self.service = service
        self.settings = service.settings
        self.now = now
        self.counts: counters.Counts = Counter()
        self._shard = shard
        self._ledgers: dict[str, AgentState] = {}
        self._seats: dict[tuple[str, str], InstanceRow] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        if kind is None:
            self._save_seats()
            self._save_ledgers()
            counters.add(self.connection, self.counts, self._shard)

    @property
    def heard_to(self) -> float:
        """Timers are judged at this time. Under a backlog it lags the clock, so that the backlog is no silence."""
        return checked_to(self._partitions) or self.now

    def lock(self, agents: Iterable[str]) -> None:
        """Name all agents at once where there are several, so that their locks are taken in order."""
        if wanted := {as_name(agent) for agent in agents} - self._ledgers.keys():
            self._ledgers |= instances.lock_ledgers(self.connection, wanted, self.now)
            for agent in wanted:
                self._resume_schedule(agent, self._ledgers[agent])

    def ledger(self, agent: str) -> AgentState:
        if agent not in self._ledgers:
            agent = as_name(agent)
            self.lock([agent])
        return self._ledgers[agent]

    def seat_all(self, named: Iterable[tuple[str, str]], since: float) -> None:
        """Read these instances, making those that are new. Each is assessed at the end."""
        wanted: dict[str, set[str]] = defaultdict(set)
        for agent, name in named:
            wanted[as_name(agent)].add(as_name(name))
        self.lock(wanted)
        for agent, names in wanted.items():
            found = instances.read_seats(self.connection, agent, names)
            for name in names:
                seat = self._seats.setdefault(
                    (agent, name), found.get(name) or InstanceRow(Instance(agent, name), since)
                )
                seat.excuse(self._partitions[0].outages)

    def seat(self, agent: str, instance: str) -> InstanceRow:
        """One of those given to `seat_all`."""
        return self._seats[as_name(agent), as_name(instance)]

    def report(self, agent: str, problem: Symptom) -> None:
        self.ledger(agent).incidents.report(problem, self.now, self.settings.alerts)

    def finding(self, run: RunSummary | RunRow, finding: Finding) -> None:
        self.ledger(run.agent).incidents.finding(RunInfo(run.id), finding, self.now, self.settings.alerts)

    def clear(self, agent: str, kind: str, member: str) -> None:
        self.ledger(agent).incidents.clear(kind, member, self.now)

    def seen(self, agent: str, at: float) -> None:
        if schedule := self.ledger(agent).schedule:
            schedule.seen(max(at, schedule.last_seen or at))

    @cached_property
    def _partitions(self) -> list[Partition]:
        return read_partitions(self.connection, self.service.log.partitions)

    def _resume_schedule(self, agent: str, ledger: AgentState) -> None:
        expected = self.settings.expect.get(agent)
        if expected is None:
            ledger.schedule = None
            return
        if ledger.schedule is None:
            ledger.schedule, ledger.excused_to = Schedule(self.now), self.now
        for start, end in self._partitions[0].outages:
            if end > ledger.excused_to:
                ledger.schedule.excuse(start, end, expected)
                ledger.excused_to = end

    def _save_seats(self) -> None:
        assessed = []
        for (agent, name), seat in self._seats.items():
            ledger = self._ledgers[agent]
            if not seat.liveness.feeds or seat.liveness.forgettable(self.heard_to, self.settings.liveness):
                ledger.incidents.forget(name, self.now)
                instances.forget_seat(self.connection, agent, name)
                continue
            view = seat.liveness.assess(self.heard_to, ledger.pace, self.settings.liveness)
            ledger.incidents.view(view, self.now, self.settings.alerts)
            assessed.append((seat, view))
        instances.save_seats(self.connection, assessed)

    def _save_ledgers(self) -> None:
        saved = []
        for agent, ledger in self._ledgers.items():
            self._judge_breaker(agent, ledger)
            expected_by = self._judge_schedule(agent, ledger)
            ledger.incidents.tick(self.now, self.settings.alerts)
            changed, notices = ledger.incidents.drain()
            for incident in save_incidents(self.connection, changed):
                self.counts[counters.INCIDENTS, incident.kind] += 1
            channels = self.service.notifier.channels
            outbox.post(self.connection, ((to, notice) for notice in notices for to in channels(notice)), self.now)
            saved.append((ledger, min(filter(None, (ledger.incidents.next_deadline, expected_by)), default=None)))
        instances.save_ledgers(self.connection, saved)

    def _judge_breaker(self, agent: str, ledger: AgentState) -> None:
        breaker = ledger.breaker
        if breaker.state is Circuit.CLOSED:
            self.clear(agent, BREAKER, agent)
        else:
            title = f"{breaker.failures} of its last {len(breaker.outcomes)} runs failed, so its breaker is open"
            self.report(agent, Symptom(BREAKER, agent, title, Severity.CRITICAL))

    def _judge_schedule(self, agent: str, ledger: AgentState) -> float | None:
        """Returns when to look again."""
        expected = self.settings.expect.get(agent)
        due = expected and ledger.schedule and ledger.schedule.missed(self.heard_to, expected)
        if due:
            title = f"It was expected {spoken(self.heard_to - due)} ago and has not been heard from"
            self.report(agent, Symptom(MISSING, agent, title, Severity.CRITICAL))
        else:
            self.clear(agent, MISSING, agent)
        return ledger.schedule.next_deadline(self.heard_to, expected) if expected and ledger.schedule else None
