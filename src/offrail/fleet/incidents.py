"""Symptoms, grouped into incidents that page once.

A symptom is one thing wrong with one member: a run or an instance. Symptoms of one kind in one agent share an
incident. A symptom that lasts, such as a stall, is reported any number of times and then cleared; its incident
resolves with its last member. One that is over at once, such as a finding, lapses after a quiet time.

People are told on entering FIRING, and on RESOLVED if they were told of the start. If a firing incident grows
graver, there is one more notice, for the channels that were set to wait for that. Nothing else notifies.
"""

from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from hashlib import blake2b
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from offrail.fleet.liveness import State, View
from offrail.model.config.alerts import AlertSettings
from offrail.model.findings import Finding, Severity

MONITOR = "monitor."  # the prefix of the kinds that are about offrail itself
LEARNED = "learned"  # the kind of all findings against a profile
ESCALATED = "run.escalated"
MEMBERS_KEPT = 1000
CAUSES_KEPT = 20  # of each incident, to take over its title when a graver one is gone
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
    REOPEN = auto()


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
    Stage.RESOLVED: {IncidentCause.REOPEN: Stage.PENDING},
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
    subject: str | None = None  # symptoms of one kind share an incident only if this is the same too

    @staticmethod
    def of(run: str, finding: Finding) -> "Symptom":
        """Departures from a profile are of one kind, and are told apart by their check and tool."""
        kind, subject = (
            (LEARNED, f"{finding.rule} {finding.tool}") if _is_learned(finding.rule) else (finding.rule, None)
        )
        message, severity = finding.message, finding.severity
        return Symptom(kind, run, message, severity, run=run, lasts=False, rule=finding.rule, subject=subject)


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
    subject: str | None = None
    acknowledged: bool = False  # it goes back to that stage when a mute ends
    closed_by_hand: bool = False
    reopened: int = 0

    @property
    def about_monitor(self) -> bool:
        return self.kind.startswith(MONITOR)

    @property
    def muted_as(self) -> list[str]:
        """What muting it silences: its kind or, of all that a profile finds, only the checks that it shows."""
        if self.kind != LEARNED or self.subject is None or self.rule is None:
            return [self.kind]
        return list(dict.fromkeys((self.rule, self.subject.partition(" ")[0])))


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
    causes: dict[str, list[Symptom]] = {}  # by incident, the gravest first

    @property
    def next_deadline(self) -> float | None:
        lapses = [incident.lapses_at for incident in self.open.values() if incident.lapses_at is not None]
        return min([*lapses, *self.mutes.values()], default=None)

    def finding(self, run: str, finding: Finding, now: float, settings: AlertSettings) -> None:
        """One failure trips many rules, so a run opens at most one incident, and its other findings join that.

        A run that only joined an incident has paged nobody. What is new to that incident then counts in its own right,
        so that a noisy incident cannot hide a new kind of failure; but a departure from the profile adds nothing to
        a rule's finding.
        """
        if finding.severity is Severity.INFO:
            return
        symptom, homes = Symptom.of(run, finding), self._of_run(run)
        for home in homes:
            if home.opened_by == run and home.stage is not Stage.MUTED:
                return self._join(home, symptom, now, settings)
        for home in homes:
            if any(_alike(symptom, cause) for cause in self.causes.get(home.id, ()) if cause.member == home.opened_by):
                return self._join(home, symptom, now, settings)
        if symptom.kind != LEARNED or all(home.kind == LEARNED for home in homes):
            self.report(symptom, now, settings)

    def escalation(self, run: str, reason: str, now: float, settings: AlertSettings) -> None:
        """A guard gave up. That makes the incident of the cause critical, whatever its stage, and opens no other."""
        homes = self._of_run(run)
        if not homes:
            return self.report(Symptom(ESCALATED, run, reason, Severity.CRITICAL, run=run, lasts=False), now, settings)
        home = max(homes, key=_gravity)
        own = next((cause for cause in self.causes.get(home.id, ()) if cause.member == run), None)
        cause = own or Symptom(home.kind, run, reason, run=run, lasts=False, rule=home.rule, subject=home.subject)
        self._join(home, replace(cause, severity=Severity.CRITICAL), now, settings)

    def revise(self, run: str, alarms: Iterable[Finding], now: float) -> None:
        """Only these alarms of the run still stand: a late span withdrew the others, or a person marked them false."""
        standing = [Symptom.of(run, finding) for finding in alarms]
        for home in self._of_run(run):
            if home.rule is None:
                continue
            causes = self.causes.get(home.id, [])
            its_own = [
                symptom
                for symptom in standing
                if home.opened_by == run or _alike(symptom, home) or any(_alike(symptom, each) for each in causes)
            ]
            if not its_own:
                home.members.remove(run)
            self._restate(home, run, its_own, now)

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
        self._join(self._home(symptom, now, settings) or self._open(symptom, now), symptom, now, settings)

    def clear(self, kind: str, member: str, now: float) -> None:
        self.dismissed.discard((kind, member))
        for incident in list(self.open.values()):
            if incident.kind == kind and member in incident.members:
                incident.members.remove(member)
                self._restate(incident, member, [], now)

    def acknowledge(self, incident_id: str, now: float, by: str | None = None) -> bool:
        """This, `mute` and `resolve` give False if the incident is not open."""
        if incident := self._claim(incident_id, by):
            incident.acknowledged = True
            self._move(incident, IncidentCause.ACKNOWLEDGE, now)
        return incident is not None

    def mute(self, incident_id: str, until: float, now: float, by: str | None = None) -> bool:
        """Silence this kind of incident for this agent. A time in the past lifts the mute at the next `tick`."""
        if incident := self._claim(incident_id, by):
            self.mutes |= dict.fromkeys(incident.muted_as, until)
            for other in self.open.values():
                if not set(other.muted_as).isdisjoint(incident.muted_as):
                    self._mute(other, until, now)
        return incident is not None

    def unmute(self, kind: str) -> bool:
        """Its incidents follow at the next `tick`. False if there was no such mute."""
        return self.mutes.pop(kind, None) is not None

    def resolve(self, incident_id: str, now: float, by: str | None = None) -> bool:
        if incident := self._claim(incident_id, by):
            if incident.lapses_at is None:
                self.dismissed.update((incident.kind, member) for member in incident.members)
            incident.closed_by_hand = True
            self._move(incident, IncidentCause.RESOLVE, now)
        return incident is not None

    def reopen(self, incident: Incident, now: float, settings: AlertSettings, by: str | None = None) -> bool:
        """Take back `resolve`. False if it resolved by itself, or if its cause has gone since."""
        members = incident.members
        if incident.lapses_at is None:
            members = [member for member in members if (incident.kind, member) in self.dismissed]
        if not (incident.stage is Stage.RESOLVED and incident.closed_by_hand and members):
            return False
        self.dismissed.difference_update((incident.kind, member) for member in members)
        incident = self.open[incident.id] = replace(
            incident,
            members=members,
            lapses_at=incident.lapses_at and now + settings.quiet_s,
            resolved_at=None,
            paged=[],
            by=by,
            acknowledged=False,
            closed_by_hand=False,
            reopened=incident.reopened + 1,
        )
        self._move(incident, IncidentCause.REOPEN, now)
        self._mute_if_asked(incident, now)
        self._page_if_sure(incident, now, settings)
        return True

    def tick(self, now: float, settings: AlertSettings) -> None:
        self.mutes = {kind: until for kind, until in self.mutes.items() if until > now}
        for incident in list(self.open.values()):
            if incident.lapses_at is not None and incident.lapses_at <= now:
                self._move(incident, IncidentCause.RESOLVE, now)
            elif incident.stage is Stage.MUTED and self._muted_until(incident) <= now:
                incident.muted_until = None
                self._move(incident, IncidentCause.UNMUTE, now)
                if incident.acknowledged:
                    self._move(incident, IncidentCause.ACKNOWLEDGE, now)
                self._page_if_sure(incident, now, settings)

    def drain(self) -> tuple[list[Incident], list[Notice]]:
        changed, notices = list(self.changed.values()), self.notices
        self.changed, self.notices = {}, []
        return changed, notices

    def _of_run(self, run: str) -> list[Incident]:
        return [each for each in self.open.values() if each.lapses_at is not None and _holds(each, run)]

    def _home(self, symptom: Symptom, now: float, settings: AlertSettings) -> Incident | None:
        """A dead instance keeps its incident open for a day, and must not swallow the page for the next death."""
        alike = [
            incident for incident in self.open.values() if _alike(symptom, incident) or incident.rule == symptom.kind
        ]
        for incident in alike if len(alike) > 1 or symptom.lasts else ():
            if _holds(incident, symptom.member):
                return incident
        if alike and (now - alike[-1].joined_at <= settings.group_s or not symptom.lasts):
            return alike[-1]
        same_kind = [incident for incident in self.open.values() if incident.kind == symptom.kind]
        return same_kind[-1] if same_kind and len(self.open) >= OPEN_KEPT else None

    def _join(self, incident: Incident, symptom: Symptom, now: float, settings: AlertSettings) -> None:
        if not _holds(incident, symptom.member):
            incident.members.append(symptom.member)
            if not symptom.lasts:
                del incident.members[:-MEMBERS_KEPT]
            incident.count += 1
            incident.joined_at = now
            self.changed[incident.id] = incident
        causes = self.causes.get(incident.id, [])
        known = [cause for cause in causes if cause.member == symptom.member and _alike(symptom, cause)]
        gravity, rivals = _gravity(symptom), known or causes[CAUSES_KEPT - 1 :]
        if not rivals or gravity > _gravity(rivals[0]):
            self.causes[incident.id] = _gravest([*(cause for cause in causes if cause not in known), symptom])
        if gravity > _gravity(incident):
            self._entitle(incident, symptom)
        if not symptom.lasts:
            incident.lapses_at = now + settings.quiet_s
        self._page_if_sure(incident, now, settings)

    def _restate(self, incident: Incident, member: str, standing: list[Symptom], now: float) -> None:
        """Only these symptoms of one member are left, and the title must not describe what is gone."""
        self.changed[incident.id] = incident
        if not incident.members:
            return self._move(incident, IncidentCause.RESOLVE, now)
        others = [cause for cause in self.causes.get(incident.id, ()) if cause.member != member]
        causes = self.causes[incident.id] = _gravest([*others, *standing])
        if causes:
            self._entitle(incident, causes[0])
        elif member in (incident.run, incident.instance):
            incident.title = f"{len(incident.members)} more of the kind {incident.kind}"
            incident.run, incident.instance = incident.members[-1] if member == incident.run else None, None

    def _entitle(self, incident: Incident, symptom: Symptom) -> None:
        incident.title, incident.run, incident.instance = symptom.title, symptom.run, symptom.instance
        incident.severity, incident.confidence, incident.rule = symptom.severity, symptom.confidence, symptom.rule
        self.changed[incident.id] = incident

    def _open(self, symptom: Symptom, now: float) -> Incident:
        self.opened += 1
        seed = repr((self.agent, symptom.kind, symptom.member, now, self.opened)).encode()
        key = blake2b(seed, digest_size=8).hexdigest()
        incident = self.open[key] = Incident(
            key, self.agent, symptom.kind, symptom.title, symptom.severity, symptom.confidence, now, now
        )
        incident.run, incident.instance = symptom.run, symptom.instance
        incident.rule, incident.opened_by, incident.subject = symptom.rule, symptom.member, symptom.subject
        self._mute_if_asked(incident, now)
        return incident

    def _muted_until(self, incident: Incident) -> float:
        return max(self.mutes.get(kind, -inf) for kind in (incident.kind, *incident.muted_as))

    def _mute_if_asked(self, incident: Incident, now: float) -> None:
        if (until := self._muted_until(incident)) > now:
            self._mute(incident, until, now)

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
        if incident.stage is Stage.FIRING and all(incident.severity > earlier for earlier in incident.paged):
            incident.fired_at = now if incident.fired_at is None else incident.fired_at
            incident.paged = [*incident.paged, incident.severity]
            self._notify(incident, incident.severity)

    def _move(self, incident: Incident, cause: IncidentCause, now: float) -> None:
        stage = TRANSITIONS[incident.stage].get(cause)
        if stage is None:
            return
        incident.stage = stage
        self.changed[incident.id] = incident
        if stage is Stage.RESOLVED:
            incident.resolved_at = now
            del self.open[incident.id]
            self.causes.pop(incident.id, None)
            if incident.paged:
                self._notify(incident, "resolved")

    def _notify(self, incident: Incident, news: str) -> None:
        key = f"{incident.id}-{news}" + (f"-{incident.reopened}" if incident.reopened else "")
        as_it_stands = replace(incident, members=incident.members[:MEMBERS_KEPT])
        self.notices.append(Notice(key, incident.stage is Stage.RESOLVED, as_it_stands))


def _holds(incident: Incident, member: str) -> bool:
    """A run's findings come one after the other, so it is often the newest of a long list."""
    return member in incident.members[-1:] or member in incident.members


def _gravity(trouble: Symptom | Incident) -> tuple[int, float, bool]:
    """At the same severity, a rule's finding says more than a departure from the profile."""
    return trouble.severity.rank, trouble.confidence, not _is_learned(trouble.rule or "")


def _gravest(symptoms: list[Symptom]) -> list[Symptom]:
    return sorted(symptoms, key=_gravity, reverse=True)[:CAUSES_KEPT]


def _alike(symptom: Symptom, other: Symptom | Incident) -> bool:
    return symptom.kind == other.kind and symptom.subject == other.subject


def _is_learned(rule: str) -> bool:
    return rule.startswith(f"{LEARNED}.")
