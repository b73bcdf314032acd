"""The record that a claim is held against: an agent's recent actions, with what later calls showed of them."""

import re

from msgspec import Struct, structs

from offrail.footprint.actions import REPLY_CHARS, AttemptedAction, actions, ids, target, tool_topic
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.traits import traits
from offrail.model.events import Status

_STATES_OF_ONE = 2  # a reply with more describes several things, such as the steps of a job
_STATE = re.compile(r"(?:status|state|conclusion|phase)\W{1,4}([a-z]+)|\A\W*([a-z]+)\W*\Z")


class ActionRecord(Struct):
    calls: list[Call]
    actions: list[AttemptedAction]  # oldest first
    began: int  # the first step of the current turn
    whole: bool  # whether all of that turn is here

    @staticmethod
    def of(run: RunView, calls: list[Call], began: int, settled: dict[str, Status]) -> "ActionRecord":
        done: list[AttemptedAction] = []
        for call in calls:
            found = actions(run.plan, call)
            if call.id in settled:
                result = "ok" if settled[call.id] is Status.OK else "failed"
                found = [structs.replace(action, result=result) for action in found]
            elif not found and traits(run.plan, call.tool).polls:
                _follow_job(run, done, call)
            done += found
        recent = run.lane.recent
        return ActionRecord(calls, done, began, recent[0].index <= began or len(recent) == run.totals.steps)

    def this_turn(self, action: AttemptedAction) -> bool:
        return (action.told_by or action.call).step >= self.began


def job_failed(run: RunView, check: Call) -> bool:
    """Whether a status check says that the one job it asks after has failed."""
    if check.result is None or check.result.size > REPLY_CHARS:
        return False
    states = [named or alone for named, alone in _STATE.findall(check.result.lower)]
    return len(states) <= _STATES_OF_ONE and not run.plan.language.inventions.job_failed.isdisjoint(states)


def _follow_job(run: RunView, done: list[AttemptedAction], check: Call) -> None:
    """A write that started a job ended as the newest check on that job says."""
    asked, words = ids(target(check)), run.plan.derive(tool_topic, check.tool)[1]
    for at in reversed(range(len(done))):
        action, call = done[at], done[at].call
        if call.result is None or call.status is not Status.OK or call.step == check.step:
            continue
        # An identifier from the write's arguments may name an older job, so only its reply counts.
        started = ids(call.result.lower[:REPLY_CHARS]) - ids(action.target)
        if asked & started if started else words & action.words:
            set_so = any(state in action.target for state in run.plan.language.inventions.job_failed)
            failed = job_failed(run, check) and not set_so
            if failed or action.told_by:
                done[at] = structs.replace(action, result="failed" if failed else "ok", told_by=check)
            return
