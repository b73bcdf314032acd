"""The calls of a run that have no result yet."""

from typing import Any

from msgspec import Struct

from offrail.guard.ledger import Write
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.serializer import Objects
from offrail.guard.tool_policy import ToolPolicy
from offrail.model.events import ToolCall
from offrail.model.findings import Finding

OPEN_CALLS_KEPT = 4096


class OpenCall(Struct, eq=False):
    request: ToolCall
    lane: str = ""
    announced: bool = False  # a recorded model reply asked for it
    direct: bool = False  # the user's code called a decorated function, with no model reply in sight
    admitted: bool = False
    claimed: bool = False  # a decorated function is running for it
    hosted: bool = False  # that function runs inside an integration, which records the result
    unseen: bool = False  # the user's own loop runs it with no decorator, so a replay cannot stand in for it
    destructive: bool = False  # its server says so of the tool
    paused: bool = False  # the framework waits for a person, and will start it again
    closed: bool = False
    objects: Objects = {}  # among its arguments
    given: dict[str, Any] | None = None  # the arguments themselves, if their text only labels some
    objections: list[Finding] = []
    policy: ToolPolicy | None = None
    write: Write | None = None
    fault: CallOutcome | None = None  # a drill's, left for the decorated function to strike with
    started: float | None = None
    duration_s: float | None = None  # as the caller measured it


class OpenCalls(dict[str, OpenCall]):
    """By id, oldest first."""

    __slots__ = ()

    def open(self, request: ToolCall, lane: str = "", announced: bool = False) -> OpenCall:
        call = self[request.id] = OpenCall(request, lane, announced)
        if len(self) > OPEN_CALLS_KEPT:
            del self[next(iter(self))]
        return call

    def drop_unstarted(self, lane: str) -> None:
        """The model went on without the results of these."""
        for name in [name for name, call in self.items() if not call.admitted and call.lane == lane]:
            del self[name]

    def awaited(self) -> bool:
        """Whether the model has yet to get a result. A paused call that it never asked for does not count."""
        return any(not (call.paused and call.direct) for call in self.values())

    def object_to(self, finding: Finding) -> bool:
        """Pin a finding on the call that it names. False if there is none that can still be stopped."""
        call = self.get(finding.evidence.get("call_id", ""))
        if call is None or call.admitted:
            return False
        call.objections.append(finding)
        return True
