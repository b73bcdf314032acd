"""Writes that returned without an error and still did not work, as their own reply or a later status check shows."""

import re

from offrail.footprint.claims import tool_topic
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.traits import writes
from offrail.language.en.prose import stem
from offrail.model.events import Status

_REPLY_CHARS = 600
_TARGET_CHARS = 400
_STATES_OF_ONE = 2  # a reply with more describes several things, such as the steps of a job

TOKEN = re.compile(r"[\w.@+-]+")
_MARKS_AN_ID = re.compile(r"[0-9@]")
_STATE = re.compile(r"(?:status|state|conclusion|phase)\W{1,4}([a-z]+)|\A\W*([a-z]+)\W*\Z")
_VERB_DENIED = re.compile(r'"([a-z]+)": ?(?:false|0)\b(?!\.)')
_NO_ROWS = re.compile(
    r"\A(?:update|delete) 0\s*\Z"
    r"|(?<![\d,.])0 (?:rows?|records?|documents?)(?:\(s\))? (?:affected|updated|deleted|matched)"
    r'|(?:rows_?affected|affected_?rows|rowcount|(?:matched|deleted)_?count)"?: ?0\b'
)
_CHANGES_ROWS = re.compile(r"\b(?:update|delete)")  # a change of schema touches no row either


def target(call: Call) -> str:
    """The start of a call's arguments, in lower case."""
    return "" if call.arguments is None else call.arguments.raw[:_TARGET_CHARS].lower()


def ids(text: str) -> set[str]:
    """The identifiers and addresses that say which thing a call was about."""
    return {token.rstrip(".") for token in TOKEN.findall(text) if _MARKS_AN_ID.search(token)}


def had_no_effect(run: RunView, call: Call) -> bool:
    """Whether a write answers with "0 rows affected", or denies its own verb as in ``{"sent": false}``."""
    if call.result is None or call.result.size > _REPLY_CHARS:
        return False
    reply = call.result.lower
    if "0" not in reply and "false" not in reply:
        return False
    if _NO_ROWS.search(reply):
        return _CHANGES_ROWS.search(f"{call.tool} {target(call)}".replace("_", " ")) is not None
    topic = run.plan.derive(tool_topic, call.tool)
    fields = set(_VERB_DENIED.findall(reply)) - run.plan.language.claims.may_be_so_already
    denied = (verb for verb in fields if verb.endswith("ed") or verb in ("sent", "paid"))
    return any(stem(verb) in topic for verb in denied) and writes(run.plan, call)


def write_reported_failed(run: RunView, check: Call) -> Call | None:
    """The earlier write whose job a status check says has failed, unless it set that state itself."""
    if check.result is None or check.result.size > _REPLY_CHARS:
        return None
    states = [named or alone for named, alone in _STATE.findall(check.result.lower)]
    if len(states) > _STATES_OF_ONE or run.plan.language.claims.failed.isdisjoint(states):
        return None
    asked, topic = ids(target(check)), run.plan.derive(tool_topic, check.tool)
    for step in reversed(run.lane.recent):
        for call in step.calls:
            if call.step < check.step and call.status is Status.OK and call.result and writes(run.plan, call):
                # An identifier from the write's arguments may name an older job, so only its reply counts.
                started = ids(call.result.lower[:_REPLY_CHARS]) - ids(target(call))
                if asked & started if started else topic & run.plan.derive(tool_topic, call.tool):
                    return None if any(state in target(call) for state in states) else call
    return None
