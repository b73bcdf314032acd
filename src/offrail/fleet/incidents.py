"""Symptoms, grouped into incidents that page once.

A symptom is one thing wrong with one member: a run or an instance. Symptoms of one kind in one agent share an
incident. A symptom that lasts, such as a stall, is reported any number of times and then cleared; its incident
resolves with its last member. One that is over at once, such as a finding, lapses after a quiet time.

People are told on entering FIRING, and on RESOLVED if they were told of the start. If a firing incident grows
graver, there is one more notice, for the channels that were set to wait for that. Nothing else notifies.
"""

from enum import Enum, StrEnum, auto
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from offrail.fleet.liveness import State, View
from offrail.model.config.alerts import AlertSettings
from offrail.model.events import RunInfo
from offrail.model.findings import Finding, Severity

MONITOR = "monitor."  # the prefix of the kinds that are about offrail itself
LEARNED = "learned"  # the one kind of all findings against a profile
MEMBERS_KEPT = 1000
OPEN_KEPT = 200  # for one agent; beyond this a symptom joins the newest incident of its kind


class Stage(StrEnum):
    PENDING = "pending"  # listed, but too unsure to page
    FIRING = "firing"
    ACKNOWLEDGED = "acknowledged"
    MUTED = "muted"
    RESOLVED = "resolved"


class IncidentCause(Enum):
    SURE = auto()
    ACKNOWLEDGE = auto()
    MUTE = auto()
    UNMUTE = auto()
    RESOLVE = auto()


# A cause that a stage does not list changes nothing.
TRANSITIONS: dict[Stage, dict[IncidentCause, Stage]] = {
    Stage.PENDING: {
        IncidentCause.SURE: Stage.FIRING,
        IncidentCause.ACKNOWLEDGE: Stage.ACKNOWLEDGED,
        IncidentCause.MUTE: Stage.MUTED,
        IncidentCause.RESOLVE: Stage.RESOLVED,
    },
    Stage.FIRING: {
        IncidentCause.ACKNOWLEDGE: Stage.ACKNOWLEDGED,
        IncidentCause.MUTE: Stage.MUTED,
        IncidentCause.RESOLVE: Stage.RESOLVED,
    },
    Stage.ACKNOWLEDGED: {IncidentCause.MUTE: Stage.MUTED, IncidentCause.RESOLVE: Stage.RESOLVED},
    Stage.MUTED: {IncidentCause.UNMUTE: Stage.PENDING, IncidentCause.RESOLVE: Stage.RESOLVED},
    Stage.RESOLVED: {},
}


class Symptom(Struct, frozen=True):
    kind: str  # a rule's id, or agent.stuck, agent.offline, run.overdue, monitor.backlog and the like
    member: str
    title: str
    severity: Severity = Severity.WARNING
    confidence: float = 1.0
    run: str | None = None
    instance: str | None = None
    lasts: bool = True  # until it is cleared; otherwise it lapses
    rule: str | None = None  # for a finding


class Incident(Struct):
    """The title, run and instance are those of its gravest symptom."""

    id: str
    agent: str
    kind: str
    title: str
    severity: Severity
    confidence: float
    opened_at: float
    joined_at: float  # when its newest member came
    stage: Stage = Stage.PENDING
    run: str | None = None
    instance: str | None = None
    members: list[str] = []
    count: int = 0  # members that it has had
    lapses_at: float | None = None
    fired_at: float | None = None
    paged: list[Severity] = []  # the severities at which it has notified, rising
    resolved_at: float | None = None
    muted_until: float | None = None
    by: str | None = None  # who last acknowledged, muted or resolved it
    rule: str | None = None  # of the finding that gave the title, which may not be the one that gave the kind
    opened_by: str | None = None  # its first member

    @property
    def about_monitor(self) -> bool:
        return self.kind.startswith(MONITOR)


class Notice(Struct, frozen=True):
    """What people are told. It may be delivered twice, and ``id`` is then the same."""

    id: str
    resolved: bool
    incident: Incident


class Incidents(Struct, omit_defaults=True):
    """The open incidents of one agent. After any change, `drain` gives what to store and what to send."""

    agent: str
    open: dict[str, Incident] = {}
    mutes: dict[str, float] = {}  # by kind, as a mute must outlast an incident that resolves and comes back
    dismissed: set[tuple[str, str]] = set()  # (kind, member) resolved by hand and not yet cleared
    opened: int = 0
    changed: dict[str, Incident] = {}
    notices: list[Notice] = []

    @property
    def next_deadline(self) -> float | None:
        lapses = [incident.lapses_at for incident in self.open.values() if incident.lapses_at is not None]
        return min([*lapses, *self.mutes.values()], default=None)

    def finding(self, run: RunInfo, finding: Finding, now: float, settings: AlertSettings) -> None:
        if finding.severity is not Severity.INFO:
            kind = LEARNED if finding.rule.startswith(f"{LEARNED}.") else finding.rule
            symptom = Symptom(
                kind, run.id, finding.message, finding.severity, run=run.id, lasts=False, rule=finding.rule
            )
            self.report_of_run(symptom, now, settings)

    def report_of_run(self, symptom: Symptom, now: float, settings: AlertSettings) -> None:
        """One failure trips many rules, so a run opens at most one incident, and its other symptoms join that.

        A run that only joined an incident has paged nobody. Its other symptoms then count in their own right, so that
        a noisy incident cannot hide a new kind of failure; but a departure from the profile adds nothing to them.
        """
        homes = [each for each in self.open.values() if each.lapses_at is not None and symptom.member in each.members]
        opened = [each for each in homes if each.opened_by == symptom.member and each.stage is not Stage.MUTED]
        if opened:
            self.report(replace(symptom, kind=opened[0].kind), now, settings)
        elif symptom.kind != LEARNED or all(each.kind == LEARNED for each in homes):
            self.report(symptom, now, settings)

    def withdraw(self, run: str, now: float) -> None:
        """A late span has shown that the run had no alarm after all."""
        for kind in {each.kind for each in self.open.values() if each.rule is not None}:
            self.clear(kind, run, now)

    def view(self, view: View, now: float, settings: AlertSettings) -> None:
        """Follow an instance's state. UNKNOWN is neither bad news nor a recovery."""
        if view.state is State.UNKNOWN:
            return
        if view.state is State.STUCK and view.looping:
            # A rule reports a loop once, and its incident must not resolve while the loop goes on.
            for incident in self.open.values():
                if incident.lapses_at is not None and view.run in incident.members:
                    incident.lapses_at = now + settings.quiet_s
        crashed = view.state is State.OFFLINE and bool(view.exit_code)
        present = {
            # A loop has the incident of its finding, and one fault should not page twice.
            "agent.stuck": view.state is State.STUCK and not view.looping,
            "agent.offline": view.state is State.OFFLINE and not view.clean_exit and not crashed,
            "agent.crashed": crashed,
        }
        for kind, is_present in present.items():
            if is_present:
                title = f"{view.instance}: {view.reason}"
                symptom = Symptom(
                    kind, view.instance, title, Severity.CRITICAL, view.confidence, view.run, view.instance
                )
                self.report(symptom, now, settings)
            else:
                self.clear(kind, view.instance, now)

    def forget(self, member: str, now: float) -> None:
        """An instance has left the list, so nothing more will clear its symptoms."""
        for kind in {incident.kind for incident in self.open.values()} | {kind for kind, _ in self.dismissed}:
            self.clear(kind, member, now)

    def report(self, symptom: Symptom, now: float, settings: AlertSettings) -> None:
        if (symptom.kind, symptom.member) in self.dismissed:
            return
        incident = self._home(symptom, now, settings) or self._open(symptom, now)
        if symptom.member not in incident.members:
            incident.members.append(symptom.member)
            if not symptom.lasts:
                del incident.members[:-MEMBERS_KEPT]
            incident.count += 1
            incident.joined_at = now
            self.changed[incident.id] = incident
        if _gravity(symptom) > _gravity(incident):
            incident.title, incident.run, incident.instance = symptom.title, symptom.run, symptom.instance
            incident.severity, incident.confidence, incident.rule = symptom.severity, symptom.confidence, symptom.rule
            self.changed[incident.id] = incident
        if not symptom.lasts:
            incident.lapses_at = now + settings.quiet_s
        self._page_if_sure(incident, now, settings)

    def clear(self, kind: str, member: str, now: float) -> None:
        self.dismissed.discard((kind, member))
        for incident in list(self.open.values()):
            if incident.kind == kind and member in incident.members:
                incident.members.remove(member)
                self.changed[incident.id] = incident
                if not incident.members:
                    self._move(incident, IncidentCause.RESOLVE, now)

    def acknowledge(self, incident_id: str, now: float, by: str | None = None) -> bool:
        """This, `mute` and `resolve` give False if the incident is not open."""
        if incident := self._claim(incident_id, by):
            self._move(incident, IncidentCause.ACKNOWLEDGE, now)
        return incident is not None

    def mute(self, incident_id: str, until: float, now: float, by: str | None = None) -> bool:
        """Silence this kind of incident for this agent. A time in the past lifts the mute at the next `tick`."""
        if incident := self._claim(incident_id, by):
            self.mutes[incident.kind] = until
            for other in self.open.values():
                if other.kind == incident.kind:
                    self._mute(other, until, now)
        return incident is not None

    def resolve(self, incident_id: str, now: float, by: str | None = None) -> bool:
        if incident := self._claim(incident_id, by):
            if incident.lapses_at is None:
                self.dismissed.update((incident.kind, member) for member in incident.members)
            self._move(incident, IncidentCause.RESOLVE, now)
        return incident is not None

    def tick(self, now: float, settings: AlertSettings) -> None:
        self.mutes = {kind: until for kind, until in self.mutes.items() if until > now}
        for incident in list(self.open.values()):
            if incident.lapses_at is not None and incident.lapses_at <= now:
                self._move(incident, IncidentCause.RESOLVE, now)
            elif incident.stage is Stage.MUTED and incident.kind not in self.mutes:
                incident.muted_until = None
                self._move(incident, IncidentCause.UNMUTE, now)
                self._page_if_sure(incident, now, settings)

    def drain(self) -> tuple[list[Incident], list[Notice]]:
        changed, notices = list(self.changed.values()), self.notices
        self.changed, self.notices = {}, []
        return changed, notices

    def _home(self, symptom: Symptom, now: float, settings: AlertSettings) -> Incident | None:
        """A dead instance keeps its incident open for a day, and must not swallow the page for the next death."""
        alike = [incident for incident in self.open.values() if incident.kind == symptom.kind]
        for incident in alike:
            if symptom.member in incident.members:
                return incident
        if alike:
            recent = now - alike[-1].joined_at <= settings.group_s
            if recent or not symptom.lasts or len(self.open) >= OPEN_KEPT:
                return alike[-1]
        return None

    def _open(self, symptom: Symptom, now: float) -> Incident:
        self.opened += 1
        seed = repr((self.agent, symptom.kind, symptom.member, now, self.opened)).encode()
        key = blake2b(seed, digest_size=8).hexdigest()
        incident = self.open[key] = Incident(
            key, self.agent, symptom.kind, symptom.title, symptom.severity, symptom.confidence, now, now
        )
        incident.run, incident.instance = symptom.run, symptom.instance
        incident.rule, incident.opened_by = symptom.rule, symptom.member
        if self.mutes.get(symptom.kind, now) > now:
            self._mute(incident, self.mutes[symptom.kind], now)
        return incident

    def _claim(self, incident_id: str, by: str | None) -> Incident | None:
        incident = self.open.get(incident_id)
        if incident is not None:
            incident.by = by
        return incident

    def _mute(self, incident: Incident, until: float, now: float) -> None:
        incident.muted_until = until
        self.changed[incident.id] = incident
        self._move(incident, IncidentCause.MUTE, now)

    def _page_if_sure(self, incident: Incident, now: float, settings: AlertSettings) -> None:
        if incident.confidence >= settings.page_confidence:
            self._move(incident, IncidentCause.SURE, now)
        if incident.stage is Stage.FIRING and incident.severity not in incident.paged:
            incident.fired_at = now if incident.fired_at is None else incident.fired_at
            incident.paged = [*incident.paged, incident.severity]
            self._notify(incident, f"{incident.id}-{incident.severity}")

    def _move(self, incident: Incident, cause: IncidentCause, now: float) -> None:
        stage = TRANSITIONS[incident.stage].get(cause)
        if stage is None:
            return
        incident.stage = stage
        self.changed[incident.id] = incident
        if stage is Stage.RESOLVED:
            incident.resolved_at = now
            del self.open[incident.id]
            if incident.paged:
                self._notify(incident, f"{incident.id}-resolved")

    def _notify(self, incident: Incident, key: str) -> None:
        as_it_stands = replace(incident, members=incident.members[:MEMBERS_KEPT])
        self.notices.append(Notice(key, incident.stage is Stage.RESOLVED, as_it_stands))


def _gravity(trouble: Symptom | Incident) -> tuple[Severity, float, bool]:
    """At the same severity, a rule's finding says more than a departure from the profile."""
    return trouble.severity, trouble.confidence, not (trouble.rule or "").startswith(f"{LEARNED}.")
