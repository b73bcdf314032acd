"""What clients and the server say to each other, as JSON.

A client numbers its entries within a stream and sends them again until they are acknowledged, so the server keeps
one entry for each (stream, seq). The server repeats a directive in every reply until a `Confirmed` names it, so a
client acts once for each directive id. Both sides ignore fields they do not know; any other change needs a new
``version``.
"""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from offrail.model.events import Event, RunInfo, WaitReason
from offrail.model.findings import Finding

DEFAULT_SERVER = "http://127.0.0.1:4318"
HALT_FILE_VARIABLE = "OFFRAIL_HALT_FILE"  # where `offrail run --fail-on-halt` looks for the halts of guards
NAME_CHARS = 256
ENTRIES_PER_SHIPMENT = 10_000
LONGEST_WAIT_S = 366 * 86_400

Name = Annotated[str, Meta(min_length=1, max_length=NAME_CHARS)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Interval = Annotated[float, Meta(gt=0, le=LONGEST_WAIT_S)]
Duration = Annotated[float, Meta(ge=0, le=LONGEST_WAIT_S)]


class Source(StrEnum):
    """Where news of an instance comes from, most trusted first. A guard's events count as hooks."""

    HOOK = "hook"
    STATUS = "status"
    SPAN = "span"
    HEARTBEAT = "heartbeat"


class Circuit(StrEnum):
    """The state of a breaker."""

    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


class Heartbeat(Struct, frozen=True, omit_defaults=True):
    """The body of ``POST /v1/heartbeats``. It proves life, never progress."""

    agent: Name
    instance: Name
    interval_s: Interval
    exited: bool = False  # the last one: the process is ending, so its silence is expected
    exit_code: Annotated[int, Meta(ge=-(2**32), le=2**32)] | None = None  # negative for a signal; 0 and None are clean


class _Tagged(Struct, frozen=True, omit_defaults=True, tag_field="type"):
    pass


SignalKind = Literal[
    "alive",  # says nothing of the work; with ``timeout_s`` it is a heartbeat of that interval
    "output",  # the program printed something new, which holds off a stall
    "progress",
    "call_started",
    "call_ended",
    "waiting",
    "run_ended",
    "idle",  # every run that this source knows of is over
    "exited",
]


class Signal(_Tagged, frozen=True, tag="signal"):
    """What an instance is doing now. It feeds the live state only, and no rule sees it."""

    source: Source
    kind: SignalKind
    run: str = ""  # the run it belongs to; empty where the source knows none
    call: str = ""  # pairs call_started with call_ended
    tool: str | None = None
    timeout_s: Duration | None = None  # how long the call or the wait may last
    duration_s: Duration | None = None  # how long the call took, if the source measured it
    wait: WaitReason | None = None
    detail: str = ""
    exit_code: int | None = None
    interactive: bool = False  # a person can interrupt this agent without the source noticing
    id: str | None = None  # equal in two signals only if the source repeats itself
    at: float | None = None  # by the sender's clock; only used to notice a source that runs backwards
    checksum: Count | None = None  # of a call's arguments, by which the end of a loop shows


class Found(_Tagged, frozen=True, tag="finding"):
    """A finding that only the guard can make, so that replaying the events would not give it."""

    finding: Finding


class Repair(_Tagged, frozen=True, tag="repair"):
    """A repair, sent once when it is asked for and once more, with the same ``attempt``, when its outcome is known."""

    attempt: Count
    rule: str
    hint: str = ""
    step: Count = 0
    outcome: Literal["requested", "recovered", "failed"] = "requested"


class Held(_Tagged, frozen=True, tag="held"):
    """A call that waits for a person. The server answers with an `Approval` that names this ``hold``."""

    hold: Name
    tool: str
    arguments: str | None = None
    reason: str = ""
    timeout_s: Duration | None = None


class Released(_Tagged, frozen=True, tag="released"):
    """A held call waits no longer."""

    hold: Name
    outcome: Literal["approved", "denied", "expired"]


class Escalated(_Tagged, frozen=True, tag="escalated"):
    """The guard gave up and hands the run to a person. ``packet`` is plain JSON."""

    reason: str
    packet: dict[str, Any] = {}


class Confirmed(_Tagged, frozen=True, tag="confirmed"):
    """A directive was carried out. For a halt that means the run has stopped, not that the client has heard."""

    directive: Name
    detail: str = ""


Note = Signal | Found | Repair | Held | Released | Escalated | Confirmed


class Entry(Struct, frozen=True, omit_defaults=True):
    """One event or note. ``run`` may be absent only for a `Signal` or a `Confirmed`."""

    seq: Count  # rises within a stream; a gap means that entries were dropped
    record: Event | Note
    run: RunInfo | None = None


class Shipment(Struct, frozen=True):
    """The body of ``POST /v1/events``. With ``interval_s`` it is also a heartbeat, so it may hold no entries."""

    agent: Name
    instance: Name
    stream: Name  # new for each process, as an instance's name may outlive one
    entries: Annotated[list[Entry], Meta(max_length=ENTRIES_PER_SHIPMENT)] = []
    interval_s: Interval | None = None
    dropped: Count = 0  # entries that this stream has lost so far
    version: Literal[1] = 1
    halts: bool | None = None  # whether the sender carries out a `Halt`


class _Directive(_Tagged, frozen=True):
    id: str
    run: str | None = None  # None addresses the whole instance


class Probe(_Directive, frozen=True, tag="probe"):
    """Asks what a slow run is doing. The answer is the ``detail`` of the confirmation."""


class Nudge(_Directive, frozen=True, tag="nudge"):
    """A hint to put before the model at its next turn."""

    text: str = ""
    denies: str | None = None  # the id of a call, which a hook then refuses


class Halt(_Directive, frozen=True, tag="halt"):
    """Stop the run and its children. With ``retry`` the host may start the task again."""

    reason: str = ""
    retry: bool = False
    streams: tuple[str, ...] = ()  # if any, it is offered to no other: a new process of the same name is spared


class Approval(_Directive, frozen=True, tag="approval"):
    """A person's answer to a `Held` call."""

    hold: str = ""
    approved: bool = False
    reason: str = ""


class BreakerState(_Tagged, frozen=True, tag="breaker"):
    """The agent's shared breaker. It needs no confirmation, and a reply without one means closed."""

    state: Circuit
    retry_after_s: float = 0.0


Directive = Probe | Nudge | Halt | Approval | BreakerState


class Reply(Struct, frozen=True):
    """The answer to a heartbeat or a shipment. Status 200 says that every entry is stored."""

    directives: list[Directive] = []
    version: Literal[1] = 1


class HaltsRequest(Struct, frozen=True):
    """The body of ``POST /v1/halts``: which runs of this instance's hooks were halted lately?"""

    instance: Name
    within_s: Duration


class AdmissionRequest(Struct, frozen=True, omit_defaults=True):
    """The body of ``POST /v1/admissions``: may this agent start a run?"""

    agent: Name
    run: Name | None = None


class Admission(Struct, frozen=True):
    """A breaker's answer. A ``probe`` is let through to test whether the fault is over."""

    allowed: bool
    state: Circuit
    probe: bool = False
    retry_after_s: float = 0.0
