"""The tables of ``offrail.toml`` that say when an agent counts as failing, stuck, overdue or missing."""

from datetime import UTC, time, tzinfo
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta

from offrail.model.config.section import Section

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
_Seconds = Annotated[float, Meta(gt=0)]


class BreakerSettings(Section, frozen=True):
    """`[server.breaker]`: when an agent that keeps failing is given no more work."""

    window: Annotated[int, Meta(ge=1, le=10_000, description="Most recent outcomes that count.")] = 20
    min_outcomes: Annotated[int, Meta(ge=1, description="Fewest outcomes before it may open.")] = 10
    failure_rate: Annotated[
        float, Meta(gt=0, le=1, description="It opens when the rate's 95% lower bound reaches this.")
    ] = 0.30
    cooldown_s: Annotated[float, Meta(ge=0, description="Time open before probes are let through.")] = 300
    probes: Annotated[int, Meta(ge=1, description="Successful probes that close it again.")] = 3
    lease_s: Annotated[float, Meta(gt=0, description="A probe with no outcome gives up its place after this.")] = 900

    def __post_init__(self) -> None:
        if self.min_outcomes > self.window:
            raise ValueError("`min_outcomes` is larger than `window`, so the breaker could never open")


class LivenessSettings(Section, frozen=True):
    """`[server.liveness]`: how long an instance may be silent."""

    stall_steps: Annotated[float, Meta(gt=0, description="Usual steps with no progress before it is stuck.")] = 5
    stall_floor_s: Annotated[float, Meta(gt=0, description="However quick its steps, never stuck sooner.")] = 120
    usual_step_s: Annotated[float, Meta(gt=0, description="Time between calls, until the agent's is learned.")] = 60
    usual_call_s: Annotated[float, Meta(gt=0, description="Time of a call, until the tool's is learned.")] = 120
    stall_s: Annotated[
        dict[str, _Seconds], Meta(description="A fixed limit in place of the learned one, by agent name or glob.")
    ] = {}
    grace_s: Annotated[float, Meta(ge=0, description="Added to a declared timeout or retry time.")] = 10
    rate_limit_s: Annotated[float, Meta(gt=0, description="Longest wait on a rate limit that gave no time.")] = 900
    missed_heartbeats: Annotated[float, Meta(ge=3, description="Missed heartbeats before it is offline.")] = 4
    unknown_after_s: Annotated[
        float, Meta(gt=0, description="Silence before an idle instance with no heartbeats is unknown.")
    ] = 300
    forget_after_s: Annotated[float, Meta(gt=0, description="Silence before an instance leaves the list.")] = 86_400


class OverdueSettings(Section, frozen=True):
    """`[server.overdue]`: how long a run may take. The rungs are multiples of one limit."""

    deadline_s: Annotated[float, Meta(gt=0, description="The limit until enough healthy runs are known.")] = 3600
    min_runs: Annotated[int, Meta(ge=1, le=200, description="Healthy runs needed to learn the limit.")] = 20
    p95_times: Annotated[float, Meta(ge=1, description="The learned limit, in healthy 95th percentiles.")] = 2
    floor_s: Annotated[float, Meta(ge=0, description="The learned limit is never shorter.")] = 60
    flag: Annotated[float, Meta(gt=0, description="Limits before the run is flagged.")] = 1
    probe: Annotated[float, Meta(gt=0, description="Limits before it is asked what it is doing.")] = 1.5
    retry: Annotated[float, Meta(gt=0, description="Limits before it is stopped, to be tried again.")] = 2
    stop: Annotated[float, Meta(gt=0, description="Limits before it is stopped for good.")] = 3

    def __post_init__(self) -> None:
        if not self.flag <= self.probe <= self.retry <= self.stop:
            raise ValueError("the rungs must rise in the order `flag`, `probe`, `retry`, `stop`")


class Expected(Section, frozen=True):
    """`[server.expect.NAME]`: an agent whose absence is an incident. Give `at` or `every_s`."""

    at: Annotated[tuple[str, ...], Meta(description='Times of day at which it starts, such as `["02:00"]`.')] = ()
    days: Annotated[tuple[Day, ...], Meta(min_length=1, description="The days on which `at` applies.")] = DAYS
    timezone: Annotated[str, Meta(description="The zone of `at`, such as `Europe/Berlin`.")] = "UTC"
    every_s: Annotated[_Seconds | None, Meta(description="Longest time between two signs of it.")] = None
    grace_s: Annotated[float, Meta(ge=0, description="How late it may be.")] = 600

    def __post_init__(self) -> None:
        if bool(self.at) == (self.every_s is not None):
            raise ValueError("give either `at` or `every_s`")
        if self.at:
            self.times()
            self.zone()

    def times(self) -> list[time]:
        try:
            return [time(*map(int, text.split(":", 2))) for text in self.at]  # type: ignore[arg-type]
        except ValueError:
            raise ValueError(f'`at` takes times on the 24-hour clock, such as "02:00", not {list(self.at)}') from None

    def zone(self) -> tzinfo:
        try:
            return UTC if self.timezone.upper() == "UTC" else ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown `timezone` {self.timezone!r}; name one such as Europe/Berlin") from None
