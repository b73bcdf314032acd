"""The ``[server]`` tables of ``offrail.toml``."""

from typing import Annotated, Literal

from msgspec import Meta

from offrail.model.config.alerts import AccessSettings, AlertSettings
from offrail.model.config.fleet import BreakerSettings, Expected, LivenessSettings, OverdueSettings
from offrail.model.config.section import Section


class StorageSettings(Section, frozen=True):
    """`[server.storage]`: what is kept, and for how long."""

    content: Annotated[
        bool, Meta(description="Keep prompts, replies, arguments and results. Checks that need them abstain without.")
    ] = True
    keep_days: Annotated[float, Meta(gt=0, description="Runs and resolved incidents are deleted after this.")] = 30
    snapshot_events: Annotated[int, Meta(ge=1, description="An open run is snapshotted every so many events.")] = 1000


class LimitSettings(Section, frozen=True):
    """`[server.limits]`: bounds on what the server takes in."""

    body_mb: Annotated[float, Meta(gt=0, le=1024, description="Largest request, also once unzipped, in MiB.")] = 64
    backlog: Annotated[int, Meta(ge=1, description="With more unchecked items, spans and events must wait.")] = 100_000
    trace_mb: Annotated[float, Meta(gt=0, description="Spans of one trace beyond this many MiB go unchecked.")] = 256
    open_runs: Annotated[int, Meta(ge=1, description="With more open runs, the oldest close as abandoned.")] = 100_000
    abandon_after_s: Annotated[
        float, Meta(gt=0, description="A run closes as abandoned after this silence, unless its instance is at work.")
    ] = 3600


class ProfileSettings(Section, frozen=True):
    """`[server.profiles]`: how candidate profiles are fitted. Only a person promotes one."""

    every_hours: Annotated[float, Meta(ge=0, description="Time between scheduled fits; 0 fits only when asked.")] = 24
    runs: Annotated[int, Meta(ge=1, description="Most recent healthy runs of an agent to fit on.")] = 500
    false_alarms: Annotated[float, Meta(gt=0, lt=1, description="Share of healthy runs that may alarm.")] = 0.05


class ClusterSettings(Section, frozen=True):
    """`[server.cluster]`: the JetStream stream. Its size and shape are fixed when the first server creates it."""

    stream: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$", description="Its name and subject prefix.")] = "offrail"
    partitions: Annotated[int, Meta(ge=1, le=256, description="Most workers that can be busy at once.")] = 8
    replicas: Annotated[int, Meta(ge=1, le=5, description="Copies of the log, where NATS is a cluster.")] = 3
    log_mb: Annotated[int, Meta(ge=1, description="Room for unchecked data in MiB; then senders get 503.")] = 2048


class Objectives(Section, frozen=True):
    """`[server.objectives]`: the share of runs that may fail at each boundary. The dashboard compares."""

    format: Annotated[float, Meta(ge=0, le=1, description="Output that is malformed, empty or cut off.")] = 0.02
    evidence: Annotated[float, Meta(ge=0, le=1, description="Claims that the evidence does not support.")] = 0.02
    tools: Annotated[float, Meta(ge=0, le=1, description="Wrong calls, results and writes.")] = 0.05
    loops: Annotated[float, Meta(ge=0, le=1, description="Loops and error spirals.")] = 0.02
    budgets: Annotated[float, Meta(ge=0, le=1, description="Budgets and context windows that ran out.")] = 0.02
    repairs: Annotated[float, Meta(ge=0, le=1, description="Runs that needed a repair.")] = 0.1
    escalations: Annotated[float, Meta(ge=0, le=1, description="Runs handed to a person.")] = 0.01
    injection: Annotated[float, Meta(ge=0, le=1, description="Instructions planted in results.")] = 0.005
    conduct: Annotated[float, Meta(ge=0, le=1, description="Cheating, and forbidden or destructive acts.")] = 0.005
    crashes: Annotated[float, Meta(ge=0, le=1, description="Runs that raised, or never ended.")] = 0.02
    latency: Annotated[float, Meta(ge=0, le=1, description="Runs that take longer than `latency_s`.")] = 0.05
    latency_s: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="Unset: twice the p95 of the agent's drift baseline.")
    ] = None


class ServerSettings(Section, frozen=True):
    """`[server]`: how `offrail serve` stores, watches and alerts."""

    mode: Annotated[
        Literal["observe", "enforce"], Meta(description="With enforce, the server nudges, denies and halts by itself.")
    ] = "observe"
    tick_s: Annotated[float, Meta(ge=0.02, le=60, description="How often timers are looked at.")] = 0.5
    storage: StorageSettings = StorageSettings()
    limits: LimitSettings = LimitSettings()
    profiles: ProfileSettings = ProfileSettings()
    objectives: Objectives = Objectives()
    cluster: ClusterSettings = ClusterSettings()
    breaker: BreakerSettings = BreakerSettings()
    liveness: LivenessSettings = LivenessSettings()
    overdue: OverdueSettings = OverdueSettings()
    expect: dict[str, Expected] = {}
    alerts: AlertSettings = AlertSettings()
    access: AccessSettings = AccessSettings()
