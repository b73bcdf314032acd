"""Marking runs good or bad, and choosing the runs whose mark would teach most."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from msgspec import Struct

from offrail.footprint.text import digest
from offrail.learned.outcomes.model import chance
from offrail.server.service.service import Service
from offrail.store.fleet import profiles
from offrail.store.quality import labels
from offrail.store.quality.labels import RunMark
from offrail.store.runs.runs import RunFilter, RunSummary, every_run

QUEUE_RUNS = 8
_LOOKED_AT = 500


class RunToLabel(Struct, frozen=True):
    run: RunSummary
    reason: str


def mark_run(service: Service, run_id: str, failed: bool | None, note: str, by: str) -> RunMark | None:
    """None takes the mark back."""
    mark = None if failed is None else RunMark(failed, service.engines.base.redact(note.strip()), by, service.clock())
    with service.database.write() as connection:
        labels.set_mark(connection, run_id, mark)
    return mark


def label_queue(service: Service, agent: str, limit: int = QUEUE_RUNS) -> list[RunToLabel]:
    """Among the agent's newest runs with no label, in turn: doubtful quiet ones, statistical alarms, and any."""
    with service.database.read() as connection:
        recent = list(islice(every_run(connection, RunFilter(agent=agent)), _LOOKED_AT))
        known = labels.labelled_among(connection, [run.id for run in recent])
        active = profiles.active_versions(connection).get(agent)
    waiting = [run for run in recent if run.outcome != "open" and run.steps and run.id not in known]
    profile = service.engines.get(active).profile
    scope = profile.select(agent, None) if profile else None
    quiet = [run for run in waiting if not run.alarm and run.score < 1]
    scored = [run for run in quiet if run.profile == active]
    if scored and scope is not None and scope.risk is not None:
        # Such a run's score is its chance of having failed.
        unsure = min(chance(scope.risk.threshold), 0.5)
        doubtful = _offer(sorted(scored, key=lambda run: abs(run.score - unsure)), "the risk model is unsure of it")
    else:
        doubtful = _offer(sorted(quiet, key=lambda run: -run.score), "it came closest to an alarm")
    statistical = [run for run in waiting if run.alarm and all(rule.startswith("learned.") for rule in run.rules)]
    alarmed = _offer(sorted(statistical, key=lambda run: run.score), "only the profile found fault with it")
    drawn = _offer(sorted(quiet, key=lambda run: digest(run.id)), "drawn at random, to keep the labels fair")
    queue: dict[str, RunToLabel] = {}
    for turn in zip_longest(doubtful, alarmed, doubtful, drawn):
        for item in filter(None, turn):
            queue.setdefault(item.run.id, item)
    return list(queue.values())[:limit]


def _offer(runs: list[RunSummary], reason: str) -> Iterator[RunToLabel]:
    """Runs that look alike would teach the same, so only the first is offered."""
    seen = set()
    for run in runs:
        look = (run.task, run.rules, run.steps, run.tool_calls, round(run.score, 2))
        if look not in seen:
            seen.add(look)
            yield RunToLabel(run, reason)
