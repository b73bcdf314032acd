"""The front door: one guard for each agent."""

import atexit
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from os import PathLike
from threading import get_ident, local
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

from offrail.engine.config import DEFAULT_FILE, Config
from offrail.engine.engine import Engine
from offrail.fleet.breaker import Breaker
from offrail.footprint.rule import Rule
from offrail.footprint.schema import compile_schema
from offrail.guard import rehearsal
from offrail.guard.callbacks import in_event_loop, off_loop
from offrail.guard.deferred import DeferredRun
from offrail.guard.locks import after_fork
from offrail.guard.run import CURRENT, Run
from offrail.guard.state.host import Host
from offrail.guard.state.run_state import RunState
from offrail.guard.stops import Escalation, Halted
from offrail.guard.tool import Tool
from offrail.guard.tool_policy import Declaration, Key
from offrail.learned.profile import Profile
from offrail.model.errors import ConfigError
from offrail.model.events import RunInfo
from offrail.model.findings import Finding
from offrail.model.wire import Admission

if TYPE_CHECKING:
    from offrail.guard.answers.contract import Contract
    from offrail.guard.approval import Request
    from offrail.guard.ledger import Write
    from offrail.guard.replay.recorder import Recorder
    from offrail.guard.uplink import Uplink

F = TypeVar("F", bound=Callable[..., Any])
Path = str | PathLike[str]

LOOSE_RUN_S = 60  # calls outside any run are watched in stretches this long, so that a halt there does not last
_OPEN_RUNS_KEPT = 100_000


class Guard:
    """Watches an agent from inside its process. With ``mode="enforce"`` it also denies, repairs and halts.

    ``config`` is a path, a mapping or a `Config`; by default `offrail.toml`, if there is one here.
    """

    def __init__(
        self,
        agent: str,
        mode: Literal["observe", "enforce"] = "observe",
        *,
        config: Config | Mapping[str, Any] | Path | None = None,
        profile: Profile | Path | None = None,
        rules: Iterable[type[Rule]] = (),
        contract: "Contract | None" = None,
        approve: "Callable[[Request], object] | None" = None,
        on_finding: Callable[[Finding], object] | None = None,
        on_escalation: Callable[[Escalation], object] | None = None,
        ledger: Path | None = None,
        record: Path | None = None,
        server: str | None = None,
        clock: Callable[[], float | None] | None = None,
        release: str | None = None,
    ) -> None:
        if not isinstance(agent, str) or not agent:
            raise ConfigError(f"Guard: `agent` must be a name, not {agent!r}")
        if mode not in ("observe", "enforce"):
            raise ConfigError(f"Guard: `mode` must be 'observe' or 'enforce', not {mode!r}")
        for name, callback in (("approve", approve), ("on_finding", on_finding), ("on_escalation", on_escalation)):
            if callback is not None and not callable(callback):
                raise ConfigError(f"Guard: `{name}` must be a function, not {callback!r}")
        _check_contract(contract)
        self.agent = agent
        self.mode = mode
        loaded = profile if profile is None or isinstance(profile, Profile) else Profile.load(profile)
        engine = Engine(_load(config), loaded, rules)
        _check_settings(engine, agent)
        self._host = Host(agent, mode == "enforce", engine, clock or _now, approve, on_finding, on_escalation)
        self._contract = contract
        self._release = None if release is None else str(release)
        self._breaker_settings = engine.config.settings(agent).guard.breaker
        self._breaker = Breaker()
        self._loose = local()
        self._roots: dict[Run, int] = {}  # the open runs that have no parent, with the threads that started them
        self._last_halted: tuple[Run, int, float] | None = None
        after_fork(self, Guard._forked)
        if ledger is not None:
            self._host.open_ledger(ledger)
        self._recorder: Recorder | None = None
        self._uplink: Uplink | None = None
        if record is not None:
            from offrail.guard.replay import recorder

            self._recorder = recorder.Recorder(record)
        if server or os.environ.get("OFFRAIL_SERVER"):
            from offrail.guard import uplink

            self._uplink = uplink.Uplink(agent, server, self._host.enforce)
        if self._recorder or self._uplink:
            # Registered after the shipper's own hook, so that it runs before the shipper says goodbye.
            atexit.register(_abandon, self._roots, os.getpid())

    @property
    def faults(self) -> int:
        """How often offrail or one of your callbacks failed. Each time the agent went on, and it was logged."""
        return self._host.faults

    @overload
    def tool(self, function: F, /, **options: Any) -> F: ...

    @overload
    def tool(
        self,
        function: None = None,
        /,
        *,
        name: str | None = None,
        writes: bool | None = None,
        polls: bool | None = None,
        high_impact: bool = False,
        scopes: Sequence[str] = (),
        check: Callable[..., object] | None = None,
        key: str | Sequence[str] | Callable[..., object] | None = None,
        verify: "Callable[[Write], object] | None" = None,
        compensate: "Callable[[Write], object] | None" = None,
        fresh_s: float | None = None,
    ) -> Callable[[F], F]: ...

    def tool(self, function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
        """Decorate a function, plain or async, so that each call of it passes the gate and is recorded."""
        if function is None:
            return lambda later: self.tool(later, **options)
        if not callable(function):
            raise ConfigError(f"guard.tool decorates a function; to name the tool, write name={function!r}")
        name = options.pop("name", None) or getattr(function, "__name__", type(function).__name__)
        declaration = _declaration(name, options)
        tool = Tool(function, name, declaration, self._find_run)
        self._host.declare(name, declaration, tool.defaults)
        return cast(F, tool.wrap())

    def model(self, function: F) -> F:
        """Decorate a function that takes a list of messages and returns a model's reply, as text or in any
        provider's shape. Budgets are checked before each call, and what is sent and answered is recorded.
        """
        from offrail.guard.model import wrap_model

        return cast(F, wrap_model(function, self._find_run))

    def start(
        self,
        prompt: str | None = None,
        *,
        task: str | None = None,
        id: str | None = None,
        session: str | None = None,
        scopes: Sequence[str] | None = None,
        contract: "Contract | None" = None,
        parent: Run | str | EllipsisType | None = ...,
    ) -> Run:
        """Start a run. Use it in a `with` block, or end it yourself with `Run.finish` or `Run.end`.

        Started inside another run, of any guard, it is that run's child, unless ``parent`` says otherwise: a run,
        the id of a run in another process, or None. Raises `Halted` if the breaker is open.
        """
        ask, start = self._prepare(prompt, task, id, session, scopes, contract, parent)
        if ask is not None:
            ask()
        return start()

    async def astart(
        self,
        prompt: str | None = None,
        *,
        task: str | None = None,
        id: str | None = None,
        session: str | None = None,
        scopes: Sequence[str] | None = None,
        contract: "Contract | None" = None,
        parent: Run | str | EllipsisType | None = ...,
    ) -> Run:
        """`start`, which does not block the event loop if the server has to be asked."""
        ask, start = self._prepare(prompt, task, id, session, scopes, contract, parent)
        if ask is not None:
            await off_loop(ask)
        return start()

    def run(
        self,
        prompt: str | None = None,
        *,
        task: str | None = None,
        id: str | None = None,
        session: str | None = None,
        scopes: Sequence[str] | None = None,
        contract: "Contract | None" = None,
        parent: Run | str | EllipsisType | None = ...,
    ) -> Run:
        """`start`, for a `with` or an `async with` block."""
        ask, start = self._prepare(prompt, task, id, session, scopes, contract, parent)
        if ask is not None:
            if in_event_loop():
                return DeferredRun(ask, start)
            ask()
        return start()

    def current(self) -> Run | None:
        """The innermost run of this thread or task, if it is this guard's."""
        run = _live(CURRENT.get())
        return run if run is not None and run._state.context.host is self._host else None

    def flush(self, timeout_s: float = 5.0) -> bool:
        """Wait until the server has all that was sent to it, and say whether it has. The end of a program does too."""
        return self._uplink is None or self._uplink.shipper.flush(timeout_s)

    def _find_run(self) -> Run:
        """The run that a decorated function works for."""
        run = CURRENT.get()
        if run is not None:
            state = run._state
            if (state.verdict is None or state.enforcement.halted is not None) and (
                state.context.enforce or not self._host.enforce
            ):
                return run
        # A pool's threads inherit no context. They work for the one open run, or for the one that was just halted.
        roots, thread = list(self._roots.items()), get_ident()
        if len(roots) == 1 and run is None:
            return roots[0][0]
        now = time.monotonic()
        last = self._last_halted
        if not roots and last is not None and last[1] != thread and now - last[2] < LOOSE_RUN_S:
            return last[0]
        if roots and run is None:
            self._host.warn_once("a tool was called on a thread that has no run; wrap it in run.bind()")
        loose: Run | None = getattr(self._loose, "run", None)
        if loose is None or now - self._loose.since >= LOOSE_RUN_S or self._loose.during is not rehearsal.current:
            state = RunState(self._host, RunInfo(f"outside-{os.urandom(8).hex()}", self.agent), None, None)
            _join_rehearsal(state, None)
            loose = self._loose.run = Run(state, None, lambda ended: None)
            self._loose.since, self._loose.during = now, rehearsal.current
        return loose

    def _attach(self, run: Run, prompt: str | None) -> None:
        state, host = run._state, self._host
        recorder = self._recorder if rehearsal.current is None else rehearsal.current.recorder
        if not _join_rehearsal(state, prompt) and self._uplink is not None:
            self._uplink.attach(run._recovery)
        if recorder is not None:
            state.attached.record(recorder, state.context)
        with host.lock:
            if state.tree.parent is None or state.tree.parent.context.host is not host:
                self._roots[run] = get_ident()
                if len(self._roots) > _OPEN_RUNS_KEPT:
                    del self._roots[next(iter(self._roots))]

    def _ended(self, run: Run) -> None:
        state, host = run._state, self._host
        with host.lock:
            host.sessions.add(state.monitor)
            thread = self._roots.pop(run, None)
            if thread is not None:
                self._last_halted = (run, thread, time.monotonic()) if state.enforcement.halted else None
            outcome = state.verdict and state.verdict.outcome  # none if it was paused for a person
            if self._breaker_settings is not None and state.attached.stand_in is None and outcome:
                self._breaker.record(outcome == "completed", host.clock() or 0.0, self._breaker_settings, run.id)
        if self._uplink is not None and state.attached.send_note is not None:
            self._uplink.ended(state)
        if state.attached.recorder is not None and state.attached.log is not None:
            state.attached.save_later(partial(state.attached.recorder.append, state.attached.log))

    def _prepare(
        self,
        prompt: str | None,
        task: str | None,
        id: str | None,
        session: str | None,
        scopes: Sequence[str] | None,
        contract: "Contract | None",
        parent: Run | str | EllipsisType | None,
    ) -> tuple[Callable[[], None] | None, Callable[..., Run]]:
        """The two halves of starting a run: asking the server, if that is needed, and the rest, which never blocks."""
        _check_contract(contract)
        above = _live(CURRENT.get()) if parent is ... else parent if isinstance(parent, Run) else None
        parent_id = above.id if above else parent if isinstance(parent, str) else None
        task, session = (None if name is None else str(name) for name in (task, session))
        name = os.urandom(16).hex() if id is None else str(id)
        info = RunInfo(name, self.agent, task, parent_id, session, self._release)
        granted = None if scopes is None else _names(scopes)
        start = partial(self._start, info, prompt, above, granted, contract or self._contract)
        if self._uplink is not None and self._uplink.shipper.must_ask and self._obeys_breakers():
            return partial(self._ask_server, self._uplink, info), start
        return None, start

    def _start(
        self,
        info: RunInfo,
        prompt: str | None,
        above: Run | None,
        scopes: Sequence[str] | None,
        contract: "Contract | None",
        deferred: Run | None = None,
        refusal: Halted | None = None,
    ) -> Run:
        host = self._host
        if deferred is not None and refusal is not None:
            Run.__init__(deferred, RunState(host, info, None, scopes), None, lambda ended: None)
            deferred._state.enforcement.stop(refusal)
            return deferred
        if self._breaker_settings is not None and self._obeys_breakers():
            with host.lock:
                admission = self._breaker.admit(host.clock() or 0.0, self._breaker_settings, info.id)
            self._obey(admission, info, "The `guard.breaker` of")
        if above is None:
            state = RunState(host, info, None, scopes)
        else:
            with above._state.tree.lock:
                state = RunState(host, info, above._state, scopes)
        run = deferred or Run.__new__(Run)
        Run.__init__(run, state, contract, self._ended)
        self._attach(run, prompt)
        run._begin(prompt)
        return run

    def _obeys_breakers(self) -> bool:
        return self._host.enforce and rehearsal.current is None

    def _ask_server(self, uplink: "Uplink", info: RunInfo) -> None:
        self._obey(uplink.shipper.admit(info.id), info, "The server's breaker for")

    def _obey(self, admission: Admission, info: RunInfo, breaker: str) -> None:
        if not admission.allowed:
            wait = f"Try again in {admission.retry_after_s:.0f} s."
            reply = self._host.base.config.settings(self.agent, info.task).guard.halt_reply
            raise Halted(f"{breaker} {self.agent} is open, as too many runs failed. {wait}").with_reply(reply)

    def _forked(self) -> None:
        """The runs of the parent's other threads will never end here, and must not be given the child's calls."""
        for run, thread in list(self._roots.items()):
            if thread != get_ident():
                del self._roots[run]
        self._last_halted = None


def _join_rehearsal(state: RunState, prompt: str | None) -> bool:
    if rehearsal.current is not None:
        state.attached.rehearse(rehearsal.current.join(state, prompt), rehearsal.current.keys)
    return state.attached.stand_in is not None


def _abandon(runs: Iterable[Run], pid: int) -> None:
    """Keep the record of the runs that the program leaves open. A forked child leaves that to its parent."""
    if os.getpid() == pid:
        for run in list(runs):
            run._drive(run._end("abandoned"))


def _now() -> float:
    """Looked up on each call, so that a test which patches the clock moves the guard's time too."""
    return time.time()


def _live(run: Run | None) -> Run | None:
    """A halted run still holds the tasks that outlive it."""
    return (
        run if run is not None and (run._state.verdict is None or run._state.enforcement.halted is not None) else None
    )


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _load(config: Config | Mapping[str, Any] | Path | None) -> Config:
    if isinstance(config, Config):
        return config
    if isinstance(config, Mapping) or (config is None and not os.path.isfile(DEFAULT_FILE)):
        return Config(config)
    return Config.load(DEFAULT_FILE if config is None else config)


def _check_contract(contract: object) -> None:
    if contract is not None and not hasattr(contract, "judge"):
        raise ConfigError(f"Guard: `contract` must be an offrail.Contract, not a {type(contract).__name__}")


def _check_settings(engine: Engine, agent: str) -> None:
    """A gate that is misspelt would let everything through, so say so before the first run."""
    config = engine.config
    own = config.file.agents.get(agent)
    for task in (None, *config.file.tasks, *(own.tasks if own else ())):
        settings = config.settings(agent, task).guard
        for pattern in settings.recovery:
            if not any(fnmatchcase(rule, pattern) for rule in engine.checks):
                raise ConfigError(f"{config.source}: unknown rule `{pattern}` in `guard.recovery`; see `offrail rules`")
        for name, tool in settings.tools.items():
            try:
                if tool.arguments_schema is not None:
                    compile_schema(tool.arguments_schema)
            except ValueError as error:
                where = f"guard.tools.{name}.arguments_schema"
                raise ConfigError(f"{config.source}: `{where}` is not a JSON Schema: {error}") from None


def _declaration(name: str, options: dict[str, Any]) -> Declaration:
    known = Declaration.__dataclass_fields__
    for option, value in options.items():
        if option not in known:
            raise ConfigError(f"guard.tool on {name}: unknown option `{option}`; expected name, {', '.join(known)}")
        if option in ("check", "verify", "compensate") and value is not None and not callable(value):
            raise ConfigError(f"guard.tool on {name}: `{option}` must be a function, not {value!r}")
    given = options.get("key")
    key: Key | None = given if given is None or callable(given) else _names(given)
    options |= {"key": key, "scopes": _names(options.get("scopes", ()))}
    return Declaration(**options)
