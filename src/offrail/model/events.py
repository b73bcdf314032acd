"""What an agent did, in the one vocabulary that every host speaks.

Throughout, ``None`` means "not recorded" and never "empty": two unknown values are not equal.
"""

from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct


class Data(StrEnum):
    """Kinds of data that a check may need and a recording may lack."""

    CALLS = "calls"
    EARLIER_CALLS = "earlier_calls"  # those of a conversation's turns before the recording began
    CONTEXT = "context"
    ARGUMENTS = "arguments"
    RESULTS = "results"
    TEXT = "text"
    PROMPT = "prompt"
    TIMESTAMPS = "timestamps"
    USAGE = "usage"
    LOGPROBS = "logprobs"
    TOOL_LIST = "tool_list"
    TOOL_SCHEMAS = "tool_schemas"
    PRICE = "price"
    WINDOW = "window"
    LANGUAGE = "language"  # replies in a language whose claims are read
    ENGLISH = "english"
    RECORDS = "records"  # the fields that preconditions read
    GATE = "gate"  # a guard's chance to stop each call


class Status(StrEnum):
    """How a tool call ended."""

    OK = "ok"
    ERROR = "error"
    UNKNOWN = "unknown"  # it timed out or was cut off, so a write may have happened
    DENIED = "denied"  # a guard or a person refused it, so it did not run


PAUSED = "paused"  # the finish reason of a reply that goes on when it is sent back, or once a call is approved

Outcome = Literal["completed", "failed", "halted", "abandoned"]
WaitReason = Literal["person", "rate_limit", "other"]


class ToolSpec(Struct, frozen=True, omit_defaults=True):
    """A tool that the model was offered."""

    name: str
    parameters: dict[str, Any] | None = None
    description: str = ""


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tokens of one model call. ``input_tokens`` includes both cache counts."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    usd: float | None = None  # as reported by the source; otherwise the engine prices the call


class ToolCall(Struct, frozen=True, omit_defaults=True, gc=False):
    """A request to run a tool. ``arguments`` is the JSON text as the model wrote it."""

    id: str
    tool: str
    arguments: str | None = None


class HostedCall(Struct, frozen=True, omit_defaults=True, gc=False):
    """A call that the provider ran within a reply. With no ``tool`` it is the result of one from an earlier reply."""

    id: str
    tool: str
    arguments: str | None = None
    result: str | None = None
    status: Status | None = None


class _Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    at: float | None = None  # seconds since the epoch
    lane: str = ""  # the sub-agent within the run; empty for the main agent


class Tools(_Event, frozen=True, tag="tools"):
    """The tools on offer from here on."""

    tools: tuple[ToolSpec, ...]


class Prompt(_Event, frozen=True, tag="prompt"):
    """Text given to the model. The role ``monitor`` marks offrail's own hints, which are no progress."""

    role: Literal["system", "user", "monitor"]
    text: str | None


class Generation(_Event, frozen=True, tag="generation"):
    """One model reply with the calls it asks for. It opens a step. ``at`` is when the reply ended."""

    text: str | None
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    logprobs: list[float] | None = None
    model: str | None = None
    finish_reason: str | None = None  # OpenAI's words: stop, tool_calls, length, content_filter; or refusal, error
    fingerprint: str | None = None  # the provider's build of the model
    duration_s: float | None = None
    provisional: bool = False  # a guard may yet send this answer back; see `Retracted`
    hosted: tuple[HostedCall, ...] = ()  # they ended before the text was written
    late: bool = False  # hooks have already told of its step, the lane's newest; ``calls`` are those that they missed

    @property
    def is_answer(self) -> bool:
        """The model's turn is over: it waits for no call, and has not stopped in the middle of the provider's."""
        return not (self.calls or self.late or self.finish_reason == PAUSED or (self.hosted and self.text == ""))


class CallStarted(_Event, frozen=True, tag="call"):
    """A tool call seen with no model reply, as by a hook or a decorated function.

    It joins the current step while that step still has a call open, and otherwise opens a step.
    """

    call: ToolCall


class ToolResult(_Event, frozen=True, tag="result"):
    """The end of a call. With no ``status`` the engine reads it from the text, as many tools fail unflagged."""

    call_id: str
    text: str | None
    status: Status | None = None
    duration_s: float | None = None


class Wait(_Event, frozen=True, tag="wait"):
    """The agent waits on purpose, until its next event or ``until``."""

    reason: WaitReason
    detail: str = ""
    until: float | None = None


class Compaction(_Event, frozen=True, tag="compaction"):
    """The context was summarised or reset, so the model has forgotten what it read."""


class Handoff(_Event, frozen=True, tag="handoff"):
    """One agent passed the run to another."""

    source: str
    target: str


class Gap(_Event, frozen=True, tag="gap"):
    """The recording lacks something from here on. Checks that need it abstain."""

    data: Data
    reason: str


class Settled(_Event, frozen=True, tag="settled"):
    """A later read-back found that an earlier call took effect (``OK``), or did not (``ERROR``)."""

    call_id: str
    tool: str
    status: Status


class Retracted(_Event, frozen=True, tag="retracted"):
    """The newest provisional answer was sent back for repair, and reached nobody."""


class Reported(_Event, frozen=True, tag="reported"):
    """A finding that only a guard could make, in its recording. Its texts are already masked."""

    rule: str
    severity: Literal["info", "warning", "critical"]
    message: str
    tool: str | None = None
    key: str | int | None = None
    evidence: dict[str, Any] = {}


class RunEnded(_Event, frozen=True, tag="end"):
    """The run is over. With no ``outcome`` the recording merely stops here."""

    outcome: Outcome | None = None


Event = (
    Tools
    | Prompt
    | Generation
    | CallStarted
    | ToolResult
    | Wait
    | Compaction
    | Handoff
    | Gap
    | RunEnded
    | Settled
    | Retracted
    | Reported
)


class RunInfo(Struct, frozen=True, omit_defaults=True):
    """Which run this is. ``agent`` and ``task`` choose the configuration and the profile."""

    id: str
    agent: str | None = None
    task: str | None = None
    parent: str | None = None
    session: str | None = None
    release: str | None = None  # the user's name for this version of the agent


class Recording(Struct, frozen=True):
    """A whole run as events. One that is over ends with ``RunEnded``."""

    info: RunInfo
    events: list[Event]
    source: str = ""  # file and line, for messages
