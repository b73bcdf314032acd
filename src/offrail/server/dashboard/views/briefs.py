"""An incident as someone who was just woken needs it: which agent, which step, why, and what to do."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from offrail.fleet.incidents import Incident, Stage
from offrail.model.findings import Finding
from offrail.server.service.service import Service
from offrail.store.runs.findings import run_findings

# For the kinds of incident that no `Check` describes, by kind or else by family.
_ADVICE = {
    "agent.stuck": "See what its run last did. If that call will not return, halt the run; if the process does not "
    "answer, restart it. Check any write that was under way before you run the task again.",
    "agent.offline": "Its heartbeats stopped with no goodbye. Look for a killed process, a dead host or a broken "
    "network. Check any write that was under way before you run the task again.",
    "agent.crashed": "Read the process's own log for the cause, then restart it. Check any write that was under way "
    "before you run the task again.",
    "agent.breaker": "The agent takes no new work. Fix what its last runs have in common; the breaker then closes "
    "after a few good probes.",
    "agent.missing": "Check the scheduler that should have started it, and that it can reach this server.",
    "run.overdue": "The run has taken far longer than its kind usually does. If its last steps make no progress, "
    "halt it.",
    "run.held": "The run waits for you. Read the call's arguments, then approve or deny it.",
    "run.escalated": "The guard gave up on this run. Follow the next steps in its escalation packet.",
    "drift": "Compare the example runs from before and after, and see whether a release lines up with the change. "
    "If the change is wanted, accept it as the new baseline.",
    "quality": "Read the example runs, and see whether a release lines up with the change.",
    "evaluation": "Read the cases that got worse. If the change is wanted, make this evaluation the baseline.",
    "monitor.backlog": "Checks are behind, so states and alerts are late. Add workers, or send less.",
    "monitor.deliveries": "Alerts are kept and tried again. Check the channel's address and secret.",
    "monitor.dropped": "Some runs were checked with events missing. Check the network between the agents and here.",
    "monitor": "This is about offrail itself, not about an agent. The server's log has the details.",
}
_UNATTENDED = (Stage.FIRING, Stage.PENDING, Stage.ACKNOWLEDGED, Stage.MUTED, Stage.RESOLVED)


class Brief(NamedTuple):
    incident: Incident
    finding: Finding | None
    advice: str

    @property
    def about_quality(self) -> bool:
        return self.finding is None and self.incident.kind.startswith(("drift.", "quality.", "evaluation."))


def brief(service: Service, connection: Connection, incident: Incident) -> Brief:
    stored = run_findings(connection, incident.run) if incident.run else []
    alike = [item.finding for item in stored if item.finding.rule == incident.rule]
    finding = max(alike, key=lambda each: (each.message == incident.title, each.severity), default=None)
    check = service.engines.base.checks.get(incident.rule or "")
    advice = _ADVICE.get(incident.kind) or _ADVICE.get(incident.kind.partition(".")[0], "")
    return Brief(incident, finding, check.advice_for(finding) if check else advice)


def worst_first(incidents: Iterable[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda each: (_UNATTENDED.index(each.stage), -each.severity.rank, -each.opened_at))
