"""The one way to change an agent's instances, breaker and incidents.

    with service.database.write() as connection, FleetTransaction(connection, service, now) as transaction:
        transaction.report("support-agent", Symptom(...))

It locks an agent when it first touches it. At the end of the block it assesses the instances that it handed
out, and writes all that changed, with the alerts that follow, in the caller's transaction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from math import inf
from types import TracebackType
from typing import Self

from sqlalchemy import Connection

from offrail.fleet.incidents import Symptom
from offrail.fleet.liveness import Instance, State, View
from offrail.fleet.open_run import spoken
from offrail.fleet.schedule import Schedule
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
from offrail.store.runs import directives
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
        self._agent_states: dict[str, AgentState] = {}
        self._instance_rows: dict[tuple[str, str], InstanceRow] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        if kind is None:
            self._save_instances()
            self._save_agent_states()
            counters.add(self.connection, self.counts, self._shard)

    @property
    def heard_to(self) -> float:
        """Timers are judged at this time. Under a backlog it lags the clock, so that the backlog is no silence."""
        return checked_to(self._partitions) or self.now

    def lock(self, agents: Iterable[str]) -> None:
        """Name all agents at once where there are several, so that their locks are taken in order."""
        if wanted := {as_name(agent) for agent in agents} - self._agent_states.keys():
            self._agent_states |= instances.lock_agent_states(self.connection, wanted, self.now)
            for agent in wanted:
                self._resume_schedule(agent, self._agent_states[agent])

    def agent_state(self, agent: str) -> AgentState:
        if agent not in self._agent_states:
            agent = as_name(agent)
            self.lock([agent])
        return self._agent_states[agent]

    def load_all_instances(self, named: Iterable[tuple[str, str]], since: float) -> None:
        """Read these instances, making those that are new. Each is assessed at the end."""
        wanted: dict[str, set[str]] = defaultdict(set)
        for agent, name in named:
            wanted[as_name(agent)].add(as_name(name))
        self.lock(wanted)
        for agent, names in wanted.items():
            found = instances.read_instances(self.connection, agent, names)
            for name in names:
                instance_row = self._instance_rows.setdefault(
                    (agent, name), found.get(name) or InstanceRow(Instance(agent, name), since)
                )
                instance_row.excuse(self._partitions[0].outages)

    def instance_row(self, agent: str, instance: str) -> InstanceRow:
        """One of those given to `load_all_instances`."""
        return self._instance_rows[as_name(agent), as_name(instance)]

    def report(self, agent: str, symptom: Symptom) -> None:
        self.agent_state(agent).incidents.report(symptom, self.now, self.settings.alerts)

    def finding(self, run: RunSummary | RunRow, finding: Finding) -> None:
        self.agent_state(run.agent).incidents.finding(run.id, finding, self.now, self.settings.alerts)

    def clear(self, agent: str, kind: str, member: str) -> None:
        self.agent_state(agent).incidents.clear(kind, member, self.now)

    def seen(self, agent: str, at: float) -> None:
        if schedule := self.agent_state(agent).schedule:
            schedule.seen(max(at, schedule.last_seen or at))

    @cached_property
    def _partitions(self) -> list[Partition]:
        return read_partitions(self.connection, self.service.log.partitions)

    def _resume_schedule(self, agent: str, agent_state: AgentState) -> None:
        expected = self.settings.expect.get(agent)
        if expected is None:
            agent_state.schedule = None
            return
        if agent_state.schedule is None:
            agent_state.schedule, agent_state.excused_to = Schedule(self.now), self.now
        for start, end in self._partitions[0].outages:
            if end > agent_state.excused_to:
                agent_state.schedule.excuse(start, end, expected)
                agent_state.excused_to = end

    def _save_instances(self) -> None:
        assessed = []
        for (agent, name), instance_row in self._instance_rows.items():
            agent_state = self._agent_states[agent]
            if not instance_row.liveness.feeds or instance_row.liveness.forgettable(
                self.heard_to, self.settings.liveness
            ):
                agent_state.incidents.forget(name, self.now)
                instances.forget_instance(self.connection, agent, name)
                continue
            view = instance_row.liveness.assess(self.heard_to, agent_state.pace, self.settings.liveness)
            agent_state.incidents.view(view, self.now, self.settings.alerts)
            self._drop_unheard_halts(instance_row, view)
            assessed.append((instance_row, view))
        instances.save_instances(self.connection, assessed)

    def _drop_unheard_halts(self, instance_row: InstanceRow, view: View) -> None:
        """A halt of an instance is meant for one process. The next one of that name must not be handed it."""
        liveness = instance_row.liveness
        silence_s = self.settings.liveness.missed_heartbeats * (liveness.interval_s or inf)
        if liveness.senders.forget(self.heard_to - silence_s) or (
            view.state is State.OFFLINE and view.since == self.heard_to
        ):
            living = () if view.state is State.OFFLINE else liveness.senders.streams
            directives.drop_instance_halts(self.connection, view.agent, view.instance, living, self.now)

    def _save_agent_states(self) -> None:
        saved = []
        for agent, agent_state in self._agent_states.items():
            self._judge_breaker(agent, agent_state)
            expected_by = self._judge_schedule(agent, agent_state)
            agent_state.incidents.tick(self.now, self.settings.alerts)
            changed, notices = agent_state.incidents.drain()
            for incident in save_incidents(self.connection, changed):
                self.counts[counters.INCIDENTS, incident.kind] += 1
            channels = self.service.notifier.channels
            outbox.post(self.connection, ((to, notice) for notice in notices for to in channels(notice)), self.now)
            saved.append(
                (agent_state, min(filter(None, (agent_state.incidents.next_deadline, expected_by)), default=None))
            )
        instances.save_agent_states(self.connection, saved)

    def _judge_breaker(self, agent: str, agent_state: AgentState) -> None:
        breaker = agent_state.breaker
        if breaker.state is Circuit.CLOSED:
            self.clear(agent, BREAKER, agent)
        else:
            title = f"{breaker.failures} of its last {len(breaker.outcomes)} runs failed, so its breaker is open"
            self.report(agent, Symptom(BREAKER, agent, title, Severity.CRITICAL))

    def _judge_schedule(self, agent: str, agent_state: AgentState) -> float | None:
        """Returns when to look again."""
        expected = self.settings.expect.get(agent)
        due = expected and agent_state.schedule and agent_state.schedule.missed(self.heard_to, expected)
        if due:
            title = f"It was expected {spoken(self.heard_to - due)} ago and has not been heard from"
            self.report(agent, Symptom(MISSING, agent, title, Severity.CRITICAL))
        else:
            self.clear(agent, MISSING, agent)
        return (
            agent_state.schedule.next_deadline(self.heard_to, expected) if expected and agent_state.schedule else None
        )
