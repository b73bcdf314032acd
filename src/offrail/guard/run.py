"""A guarded run, as the agent's code and the integrations see it."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from inspect import iscoroutinefunction
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeVar, cast

from msgspec import structs

from offrail.guard import callbacks, ending
from offrail.guard.answers.answer import Answers, Review
from offrail.guard.gate.gate import Admission, Gate
from offrail.guard.gate.unapplied import UnappliedGates
from offrail.guard.ledger import Write
from offrail.guard.recovery import Recovery
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.stops import Escalation, Halted
from offrail.model.errors import InputError
from offrail.model.events import (
    CallStarted,
    Compaction,
    Event,
    Generation,
    Outcome,
    Prompt,
    RunEnded,
    Status,
    ToolCall,
    ToolResult,
    Tools,
    ToolSpec,
    Usage,
    Wait,
    WaitReason,
)
from offrail.model.findings import Verdict
from offrail.model.wire import Repair
from offrail.rules import guard as checks

if TYPE_CHECKING:
    from offrail.guard.answers.contract import Contract

P = ParamSpec("P")
T = TypeVar("T")

CURRENT: ContextVar["Run | None"] = ContextVar("offrail_run", default=None)


def _shielded(fallback: Any = None) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Hold the run's lock, and keep any fault of the guard's own from the agent."""

    def decorate(method: Callable[P, T]) -> Callable[P, T]:
        @wraps(method)
        def shielded(*args: P.args, **kwargs: P.kwargs) -> T:
            state = cast("Run", args[0])._state
            try:
                with state.tree.lock:
                    return method(*args, **kwargs)
            except Exception as error:
                state.fault(error)
                return cast(T, fallback)

        return shielded

    return decorate


class Run:
    """Get one from `Guard.run` or `Guard.start`. Threads and tasks may share it.

    Only `before_model`, `take_hint` and `review` raise `Halted`, and only under enforcement.
    """

    def __init__(self, state: RunState, contract: "Contract | None", on_end: Callable[["Run"], None]) -> None:
        self._state = state
        self._recovery = Recovery(state)
        self._answers = Answers(state, self._recovery, contract)
        self._gate = Gate(state, self._recovery, None if contract is None else self._answers.judge_call)
        self._on_end = on_end
        self._outer: Run | None = None
        self._unapplied: UnappliedGates | None = None

    @property
    def id(self) -> str:
        return self._state.context.info.id

    @property
    def halted(self) -> Halted | None:
        return self._state.enforcement.halted

    @property
    def escalation(self) -> Escalation | None:
        return self._state.enforcement.escalation

    @property
    def verdict(self) -> Verdict:
        """The findings so far."""
        with self._state.tree.lock:
            return self._state.verdict or self._state.monitor.verdict()

    @property
    def pending(self) -> tuple[ToolCall, ...]:
        """The calls that have no result yet."""
        with self._state.tree.lock:
            return tuple(call.request for call in self._state.calls.values())

    @property
    def writes(self) -> tuple[Write, ...]:
        """The action ledger, which a run shares with its parent and its children."""
        return tuple(self._state.writes.ledger.writes)

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return tuple(self._state.enforcement.repairs)

    def __enter__(self) -> "Run":
        self._outer = CURRENT.get()
        CURRENT.set(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        CURRENT.set(self._outer)  # not a token's reset, which fails if a generator is closed in another context
        graceful = isinstance(error, Halted) and self._ends_gracefully(error)
        self.end(error)
        return graceful or None

    async def __aenter__(self) -> "Run":
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        if isinstance(error, GeneratorExit):  # the garbage collector may be closing a coroutine, which cannot wait
            return self.__exit__(kind, error, traceback)
        CURRENT.set(self._outer)
        graceful = isinstance(error, Halted) and self._ends_gracefully(error)
        await self.aend(error)
        return graceful or None

    @contextmanager
    def activate(self) -> Iterator["Run"]:
        """Make this the current run for a while, without ending it afterwards."""
        outer = CURRENT.get()
        CURRENT.set(self)
        try:
            yield self
        finally:
            CURRENT.set(outer)

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """The function with this run as its current one, for a thread pool that serves several runs."""

        @wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            with self.activate():
                return function(*args, **kwargs)

        @wraps(function)
        async def bound_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            with self.activate():
                return await cast(Any, function(*args, **kwargs))

        return cast(Callable[P, T], bound_async) if iscoroutinefunction(function) else bound

    # Recording

    @_shielded()
    def prompt(self, text: str | None, role: Literal["system", "user"] = "user") -> None:
        self._prompt(Prompt(role, self._text(text), at=self._state.context.clock()))

    @_shielded()
    def tools(self, tools: Iterable[ToolSpec | Mapping[str, Any]]) -> None:
        """The tools that the model is offered."""
        from offrail.formats.parsing.tools import read_tools

        specs = tuple(spec for tool in tools for spec in ((tool,) if isinstance(tool, ToolSpec) else read_tools(tool)))
        if self._state.view.lane.tools != {spec.name: spec for spec in specs}:
            self._state.feed(Tools(specs, at=self._state.context.clock()))

    @_shielded()
    def reply(
        self,
        text: str | None = "",
        calls: Iterable[ToolCall | tuple[str, str, Any]] = (),
        *,
        usage: Usage | tuple[int, int] | None = None,
        model: str | None = None,
        finish_reason: str | None = None,
        logprobs: list[float] | None = None,
    ) -> None:
        """A model reply. A call may be given as (id, tool, arguments), and usage as (input, output) tokens."""
        requests = tuple(c if isinstance(c, ToolCall) else ToolCall(c[0], c[1], self._arguments(c[2])) for c in calls)
        counted = Usage(*usage) if isinstance(usage, tuple) else usage
        at = self._state.context.clock()
        self._answers.reply(
            Generation(self._text(text) or "", requests, counted, logprobs, model, finish_reason, at=at)
        )

    def observe(self, event: Event) -> None:
        """Any event. One with no time gets the guard's."""
        self._drive(self._observe(event))

    async def aobserve(self, event: Event) -> None:
        await self._adrive(self._observe(event))

    @contextmanager
    def waiting(self, reason: WaitReason = "other", detail: str = "", seconds: float | None = None) -> Iterator[None]:
        """Declare a wait for a `person`, a `rate_limit` or something `other`, so that it is not taken for a stall."""
        self._wait(reason, detail, seconds)
        yield

    def result(self, call_id: str, value: Any, *, is_error: bool = False) -> None:
        self._drive(self._close(call_id, value, Status.ERROR if is_error else None, None))

    def error(self, call_id: str, error: BaseException) -> None:
        self._drive(self._close(call_id, None, None, error))

    async def aresult(self, call_id: str, value: Any, *, is_error: bool = False) -> None:
        await self._adrive(self._close(call_id, value, Status.ERROR if is_error else None, None))

    async def aerror(self, call_id: str, error: BaseException) -> None:
        await self._adrive(self._close(call_id, None, None, error))

    # Asking

    def before_model(self, input_tokens: int | None = None) -> None:
        """Raise `Halted` if the run is halted, or if one more model call would break a budget."""
        if self._state.tree.metered:
            self._reserve(input_tokens)
        self._raise_if_halted()

    @_shielded()
    def recorded_reply(self) -> Generation | None:
        """During a replay, the reply to use in place of calling the provider. Otherwise None."""
        return self._state.attached.stand_in.reply() if self._state.attached.stand_in else None

    def admit(
        self, call_id: str, tool: str | None = None, arguments: Any = None, *, destructive: bool = False
    ) -> Admission:
        """Ask whether a call may run. ``tool`` and ``arguments`` are needed unless a recorded reply asked for it.

        A ``destructive`` call goes to the `approve` callback, if the guard has one.
        """
        screened = self._gate.enter(call_id, tool, arguments, destructive)
        return screened if isinstance(screened, Admission) else self._admit(screened)

    async def aadmit(
        self, call_id: str, tool: str | None = None, arguments: Any = None, *, destructive: bool = False
    ) -> Admission:
        screened = self._gate.enter(call_id, tool, arguments, destructive)
        return screened if isinstance(screened, Admission) else await self._aadmit(screened)

    def release(self, call_id: str) -> None:
        """Take back the admission of a call that the framework paused before it did anything."""
        self._drive(self._release(call_id))

    async def arelease(self, call_id: str) -> None:
        await self._adrive(self._release(call_id))

    @_shielded()
    def ungated(self, tool: str, why: str, gated: Container[str] = ()) -> None:
        """Say that a tool is on offer whose calls cannot be stopped, as in ``why="the provider runs it"``.

        A gate that is configured for it is logged and listed as not checked. A high-impact tool halts the run.
        A glob does not stand for the ``gated`` tools, which are on offer beside it.
        """
        self._unapplied = self._unapplied or UnappliedGates(self._state)
        self._unapplied.add(tool, why, gated)

    def take_hint(self) -> str | None:
        """What to tell the model before its next call, if anything. Always None while a call has no result."""
        text = self._take_hint()
        self._raise_if_halted()
        return text

    def review(self, answer: Any) -> Review:
        """Judge a final answer. Raises `Halted` if it needs a repair that is not allowed."""
        review = self._drive(self._answers.review(answer))
        self._raise_if_halted()
        return review or Review()

    async def areview(self, answer: Any) -> Review:
        review = await self._adrive(self._answers.review(answer))
        self._raise_if_halted()
        return review or Review()

    # Recovering

    @_shielded()
    def checkpoint(self, restore: Callable[[], object]) -> None:
        """``restore`` takes the host back to this point. The remedy `rollback` calls the newest one."""
        self._recovery.checkpoint(restore)

    def on_reset(self, reset: Callable[[], object]) -> None:
        """``reset`` leaves only the system prompt and the task in the context. The remedy `reset` calls it."""
        self._recovery.reset = reset

    def settle(self, write: Write, happened: bool | Literal["partial"]) -> None:
        """Say what your own read-back found of one of `writes`."""
        self._drive(self._settle(write, happened))

    async def asettle(self, write: Write, happened: bool | Literal["partial"]) -> None:
        await self._adrive(self._settle(write, happened))

    @_shielded()
    def halt(self, reason: str) -> None:
        """Stop the run and its children, from any thread. In observe mode this is only a finding."""
        self._state.report(checks.STOPPED, reason)

    # Ending

    def finish(self, answer: Any = None) -> Verdict:
        """End the run with its final answer. This never raises; use `review` first to hold a bad answer back."""
        if answer is not None and self._state.verdict is None:
            self._judge(answer)
        return self.end()

    async def afinish(self, answer: Any = None) -> Verdict:
        if answer is not None and self._state.verdict is None:
            self._judge(answer)
        return await self.aend()

    def end(self, error: BaseException | None = None) -> Verdict:
        """End the run, as failed if there is an ``error``. Later calls change nothing."""
        if self._state.verdict is None:
            self._drive(self._end(ending.outcome_of(self._state, error, self._answers.flawed)))
        return self._state.verdict or ending.unchecked(self.id)

    async def aend(self, error: BaseException | None = None) -> Verdict:
        if self._state.verdict is None:
            await self._adrive(self._end(ending.outcome_of(self._state, error, self._answers.flawed)))
        return self._state.verdict or ending.unchecked(self.id)

    @_shielded(False)
    def _ends_gracefully(self, error: Halted) -> bool:
        return ending.ends_gracefully(self._state, error)

    @_shielded()
    def _end(self, outcome: Outcome | None) -> None:
        state = self._state
        if state.verdict is not None:
            return
        try:
            state.verdict = ending.conclude(self._recovery, self._gate.writes, outcome, self._answers.flawed)
        finally:
            state.verdict = state.verdict or ending.unchecked(self.id)
            state.detach()
            self._on_end(self)

    @_shielded()
    def _release(self, call_id: str) -> None:
        if call := self._state.calls.get(call_id):
            self._gate.results.release(call)

    def _settle(self, write: Write, happened: bool | Literal["partial"]) -> callbacks.Work[None]:
        if happened not in (True, False, "partial"):
            raise InputError(f"settle: `happened` must be True, False or 'partial', not {happened!r}")
        return self._gate.writes.settle(write, happened)

    def _text(self, value: Any) -> str | None:
        return None if value is None else self._state.context.serializer.text(value)

    def _arguments(self, value: Any) -> str | None:
        return None if value is None else self._state.context.serializer.arguments(value, {})

    def _prompt(self, event: Prompt) -> None:
        self._state.turn.prompted(event.role, event.text)
        if seen := self._recovery.prompt(event):
            self._state.feed(seen)
            if seen.role == "user":
                self._answers.new_turn()

    @_shielded()
    def _begin(self, prompt: str | None) -> None:
        now = self._state.tree.started = self._state.context.clock()
        if prompt is not None:
            self._prompt(Prompt("user", self._text(prompt), at=now))

    @_shielded()
    def _observe(self, event: Event) -> callbacks.Work[None] | None:
        state = self._state
        if isinstance(event, ToolResult):
            if (call := state.calls.get(event.call_id)) is None:
                return None
            call.duration_s = event.duration_s
            return self._gate.results.conclude(call, CallOutcome(event.text, event.status), event.text)
        if event.at is None and (now := state.context.clock()) is not None:
            event = structs.replace(event, at=now)
        if isinstance(event, Generation):
            self._answers.reply(event)
        elif isinstance(event, Prompt):
            self._prompt(event)
        elif isinstance(event, RunEnded) and not event.lane:
            self._end("halted" if state.enforcement.halted else event.outcome or "completed")
        else:
            if isinstance(event, CallStarted) and event.call.id not in state.calls:
                state.calls.open(event.call, event.lane)
            elif isinstance(event, Compaction):
                state.tree.account.context_tokens = 0
            state.feed(event)
        return None

    @_shielded()
    def _wait(self, reason: WaitReason, detail: str, seconds: float | None) -> None:
        now = self._state.context.clock()
        known = reason if reason in ("person", "rate_limit") else "other"
        until = None if now is None or seconds is None else now + seconds
        self._state.feed(Wait(known, detail or ("" if known == reason else str(reason)), until, at=now))

    @_shielded()
    def _close(
        self, call_id: str, value: Any, status: Status | None, error: BaseException | None
    ) -> callbacks.Work[None] | None:
        call = self._state.calls.get(call_id)
        return None if call is None else self._gate.results.close(call, value, status, error)

    @_shielded()
    def _reserve(self, input_tokens: int | None) -> None:
        self._state.tree.account.reserved = self._state.tree.account.least(input_tokens)
        self._state.meter(self._state.context.clock())

    @_shielded()
    def _take_hint(self) -> str | None:
        return self._recovery.take_hint()

    @_shielded()
    def _judge(self, answer: Any) -> None:
        self._answers.judge(answer)

    def _raise_if_halted(self) -> None:
        if self._state.enforcement.halted is not None:
            raise self._state.enforcement.halted.again()

    # Work that may block: the user's callbacks, and then the files. The async forms keep both off the event loop.

    def _admit(self, call: OpenCall, values: dict[str, Any] | None = None) -> Admission:
        try:
            return callbacks.run(self._gate.admit(call, values))
        finally:
            self._drive(None)

    async def _aadmit(self, call: OpenCall, values: dict[str, Any] | None = None) -> Admission:
        try:
            return await callbacks.arun(self._gate.admit(call, values))
        finally:
            if call.closed:  # an admitted call must not be cancelled here, with its key taken
                await self._adrive(None)

    def _drive(self, work: callbacks.Work[T] | None) -> T | None:
        try:
            return None if work is None else callbacks.run(work)
        except Exception as error:
            self._state.fault(error)
            return None
        finally:
            if self._state.attached.unsaved:
                self._save(self._take_unsaved())

    async def _adrive(self, work: callbacks.Work[T] | None) -> T | None:
        try:
            return None if work is None else await callbacks.arun(work)
        except Exception as error:
            self._state.fault(error)
            return None
        finally:
            if self._state.attached.unsaved:
                await callbacks.off_loop(partial(self._save, self._take_unsaved()))

    @_shielded(())
    def _take_unsaved(self) -> Iterable[Callable[[], None]]:
        return self._state.attached.take_unsaved()

    def _save(self, unsaved: Iterable[Callable[[], None]]) -> None:
        for save in unsaved:
            try:
                save()
            except Exception as error:
                self._state.fault(error)
