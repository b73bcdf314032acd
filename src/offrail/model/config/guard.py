"""The ``[guard]`` tables of ``offrail.toml``."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta

from offrail.model.config.fleet import BreakerSettings
from offrail.model.config.section import Section

HintStyle = Literal["located", "resample", "generic", "specific"]


class Remedy(StrEnum):
    """What an enforcing host does about a finding, weakest first."""

    NONE = "none"
    WARN = "warn"
    NUDGE = "nudge"
    DENY = "deny"
    ROLLBACK = "rollback"
    RESET = "reset"
    HOLD = "hold"
    HALT = "halt"


class GateSettings(Section, frozen=True):
    """`[guard.tools.NAME]`: what the gate asks of a call. NAME may be a glob."""

    scopes: Annotated[tuple[str, ...], Meta(description="Scopes that a run must hold to call the tool.")] = ()
    arguments_schema: Annotated[dict[str, Any] | None, Meta(description="JSON Schema of the arguments.")] = None
    idempotency_key: Annotated[
        tuple[str, ...] | None, Meta(description="Arguments that name one write. A second such write is not run.")
    ] = None
    fresh_s: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="No write may rest on a result older than this.")
    ] = None


class GuardSettings(Section, frozen=True):
    """`[guard]`: how the in-process guard gates and recovers."""

    allowed_tools: Annotated[
        tuple[str, ...] | None, Meta(description="Names or globs of the tools that may be called. Unset: all.")
    ] = None
    scopes: Annotated[tuple[str, ...], Meta(description="Scopes of a run that is not given its own.")] = ()
    tools: dict[str, GateSettings] = {}
    hints: Annotated[HintStyle, Meta(description="What a repair tells the model. Only `specific` holds values.")] = (
        "located"
    )
    max_repairs: Annotated[int, Meta(ge=0, description="Repairs in one run before it fails and is escalated.")] = 2
    recovery: Annotated[
        dict[str, Remedy], Meta(description="The remedy for a rule id or glob, in place of the default.")
    ] = {}
    hold_timeout_s: Annotated[
        float, Meta(gt=0, le=86_400, description="How long a held call waits for an answer from the server.")
    ] = 300
    stream: Annotated[
        Literal["held", "live"],
        Meta(description="`live` passes streamed text on at once, holds only tool calls, and judges afterwards."),
    ] = "held"
    halt_reply: Annotated[
        str | None, Meta(description="What the end user is told when a run is halted, in place of an exception.")
    ] = None
    breaker: Annotated[
        BreakerSettings | None, Meta(description="Refuse new runs while most fail. Off unless the table is there.")
    ] = None
