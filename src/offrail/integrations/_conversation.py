"""What every integration does around a model call, whatever the framework's types."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock, RLock
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from offrail.engine.hints import PREFIX
from offrail.formats.parsing.hosted import hosted_tools
from offrail.formats.parsing.messages import Message
from offrail.formats.parsing.tools import read_tools
from offrail.guard import callbacks
from offrail.guard.callbacks import Work
from offrail.guard.deferred import DeferredRun
from offrail.guard.guard import Guard
from offrail.guard.history import unrecorded
from offrail.guard.run import Run
from offrail.guard.state.run_state import RunState
from offrail.model.events import Data, Gap, Generation, Status, ToolResult, Wait

R = TypeVar("R")

CONVERSATIONS_KEPT = 10_000  # that were left unfinished, as by an agent that waits for an approval

AGAIN = f"{PREFIX} Answer again."  # where the rejected answer cannot simply be dropped
BY_PROVIDER = "the provider runs it"
_SIBLING = f"{PREFIX} This call was not run, because another call in the same reply was refused."
_PAUSED = Wait("person", "the framework paused a call")
_borrowed: WeakSet[Run] = WeakSet()
_suspended: WeakSet[Run] = WeakSet()  # their open calls wait for a person, and no tool is at work in them
_lock = RLock()  # the garbage collector may end a dropped stream on a thread that holds it


class Conversation:
    """One agent's run. A run that the user opened stays theirs to end."""

    def __init__(self, run: Run, owned: bool) -> None:
        self.run = run
        self.owned = owned
        self.reply: Generation | None = None  # the newest
        self.gated: set[str] = set()  # the names of the agent's own tools
        self._resuming = Lock()

    @property
    def _state(self) -> RunState:
        return self.run._state

    @staticmethod
    def join(
        guard: Guard,
        session: str | None = None,
        answered: Container[str] = (),
        *,
        asynchronous: bool,
        deferred: bool = False,
    ) -> "Work[Conversation]":
        """Use the current run, unless another agent or a tool is at work in it: then start a child of it.

        An agent that has ``answered`` one of the run's open calls is the one at work in it. Plain code on an event loop
        asks for a ``deferred`` start, and awaits `started` before it uses the run.
        """
        run = guard.current()
        if run is not None:
            pending = () if run in _suspended else run.pending
            with _lock:
                if any(call.id in answered for call in pending) or not (pending or run in _borrowed):
                    _borrowed.add(run)
                    _suspended.discard(run)
                    return Conversation(run, owned=False)
        start = guard.run if deferred else guard.astart if asynchronous else guard.start
        return Conversation((yield partial(start, session=session)), owned=True)

    async def started(self) -> None:
        if isinstance(self.run, DeferredRun):
            await self.run.start_or_halt()

    def end(self, answer: Any = None, error: BaseException | None = None, *, asynchronous: bool) -> Work[None]:
        run = self.run
        if not self.owned:
            with _lock:
                _borrowed.discard(run)
        elif error is None and run.halted is None:
            yield partial(run.afinish if asynchronous else run.finish, self.as_heard(answer))
        else:
            yield partial(run.aend if asynchronous else run.end, error)

    def as_heard(self, answer: Any) -> Any:
        """A framework may give only a part of the reply as its output: the last message, or no text for an image."""
        text = self.reply.text if self.reply is not None and self.reply.is_answer else None
        return text if text and isinstance(answer, str) and answer in text else answer

    def suspend(self) -> Work[None]:
        """The invocation ends with calls that wait for a person. In a run of the user's, the next one takes them up."""
        if not self.owned:
            self.run.observe(_PAUSED)
            with _lock:
                _suspended.add(self.run)
        yield from self.end(asynchronous=True)

    def resume(self, guard: Guard, *, asynchronous: bool) -> Work[None]:
        """The framework goes on after an error that ended the run. That resets no budget and settles no write."""
        if not self.over:
            return
        ended = self.run
        run = yield partial(guard.astart if asynchronous else guard.start, session=self._state.context.info.session)
        with self._resuming:
            if self.run is ended:
                with run._state.tree.lock:
                    run._state.resume(ended._state)
                self.run = run
        if self.run is not run:  # a call beside this one was quicker
            yield partial(run.aend if asynchronous else run.end, Abandoned())

    @contextmanager
    def inside_tool(self) -> Iterator[None]:
        with self.run.activate(), self._state.attached.inside_tool():
            yield

    def pause(self, call_id: str, *, asynchronous: bool) -> Work[None]:
        """The framework holds a call for a person, and will start it again."""
        yield partial(self.run.arelease if asynchronous else self.run.release, call_id)
        self.run.observe(_PAUSED)

    @property
    def begun(self) -> bool:
        """The model has replied in this run."""
        return self._state.turn.begun

    @property
    def over(self) -> bool:
        """A halted run is never over for its agent, which must not get a new one by asking again."""
        return self._state.verdict is not None and self.run.halted is None

    @property
    def enforcing(self) -> bool:
        return self._state.context.enforce

    @property
    def live(self) -> bool:
        """Streamed text goes to the user as it comes, so an answer cannot be taken back."""
        return not self.enforcing or self._state.context.settings.stream == "live"

    @property
    def replaying(self) -> bool:
        return not isinstance(self.run, DeferredRun) and self._state.attached.replaying  # a replay asks no server

    @contextmanager
    def shield(self) -> Iterator[None]:
        """A shape that offrail cannot translate is its own fault, and must not reach the agent."""
        try:
            yield
        except Exception as error:
            self._state.fault(error)

    def decorated(self, tool: str) -> bool:
        """Then it gates itself, and sees how the call ends."""
        return tool in self._state.context.host.declarations

    def catch_up(self, read: Callable[[], Sequence[Message]], tools: Any = None, *, asynchronous: bool) -> Work[None]:
        run = self.run
        with self.shield():
            if tools:
                run.tools(specs := read_tools(tools))
                self.gated = {spec.name for spec in specs}
                self.cannot_gate(hosted_tools(tools), BY_PROVIDER)
            for event in unrecorded(run, read()):
                yield partial(run.aobserve if asynchronous else run.observe, event)

    def cannot_gate(self, tools: Iterable[str], why: str) -> None:
        for tool in tools:
            self.run.ungated(tool, why, self.gated)

    def kept_elsewhere(self) -> None:
        if not self.begun:
            for data in (Data.CALLS, Data.CONTEXT):
                self.run.observe(Gap(data, "the provider keeps the earlier part of the conversation"))

    def exchange(
        self,
        ask: Callable[[list[R | ToolResult | str]], Any],
        read: Callable[[R], Generation],
        *,
        asynchronous: bool,
        gated: Callable[[R], bool] = lambda response: True,
        repairs: bool = True,
    ) -> Work[tuple[R, list[R | ToolResult | str]]]:
        """Ask the model until the guard accepts a reply. Returns that reply and what was added before it.

        ``ask`` gets what to add to the conversation: refused replies, the results of their calls, and hints.
        The calls of a ``gated`` reply are admitted here, as offrail will not see them run.
        """
        added: list[R | ToolResult | str] = []
        while True:
            added += self.before_model()
            response: R = yield partial(ask, added)
            reply = self.hear(read, response)
            if reply is not None and reply.calls and gated(response):
                objections: Sequence[ToolResult | str] | None = (yield from self.admit_all(reply, asynchronous)) or None
            else:
                objections = yield from self.review(asynchronous=asynchronous, repairs=repairs)
            if objections is None:
                return response, added
            if objections:
                added += [response, *objections] if reply and (reply.text or not reply.is_answer) else objections

    def before_model(self) -> list[str]:
        """The hint for the model, if there is one. Raises `Halted`."""
        hint = self.run.take_hint()
        self.run.before_model()
        return [hint] if hint else []

    def hear(self, read: Callable[[R], Generation], response: R) -> Generation | None:
        self.reply = None
        with self.shield():
            # A recorded reply keeps its counts and its finish reason, which a framework's type may not hold.
            reply = self.run.recorded_reply() or read(response)
            self.run.observe(reply)
            self.reply = reply
        return self.reply

    def review(self, *, asynchronous: bool, repairs: bool = True) -> Work[list[str] | None]:
        """None if the newest reply stands. Otherwise the hint for another try, or nothing to have it dropped."""
        run, reply = self.run, self.reply
        if reply is None or not reply.is_answer:
            return None
        if not repairs:
            run._judge(reply.text)
            return None
        review = yield partial(run.areview if asynchronous else run.review, reply.text)
        if not review.repair:
            return None
        # A framework may not send the provider's own calls back, and the model would then have them run again.
        if ran := ", ".join(dict.fromkeys(call.tool for call in reply.hosted if call.tool)):
            return [f"{review.hint or AGAIN} These tools have already run, so repeat none that writes: {ran}."]
        return [review.hint or AGAIN] if review.hint or reply.hosted else []

    def admit_all(self, reply: Generation, asynchronous: bool) -> Work[list[ToolResult]]:
        """Nothing if every call may run. Otherwise none does, and each gets a result that says so."""
        run, state = self.run, self._state
        refused: dict[str, ToolResult] = {}
        for call in reply.calls:
            known = state.calls.get(call.id)
            doubted = run.halted is not None or known is None or bool(known.objections)
            decorated = self.decorated(call.tool)
            if known is not None:
                known.unseen = not decorated
            if doubted or not decorated:
                admission = yield partial(run.aadmit if asynchronous else run.admit, call.id)
                if not admission.allowed:
                    earlier = admission.substitute  # the result of the write that this one repeats
                    refused[call.id] = ToolResult(call.id, admission.text, earlier.status if earlier else Status.DENIED)
                    break
        if not refused:
            return []
        results = [refused.get(call.id) or ToolResult(call.id, _SIBLING, Status.DENIED) for call in reply.calls]
        for result in results:
            yield partial(run.arelease if asynchronous else run.release, result.call_id)
            yield partial(run.aobserve if asynchronous else run.observe, result)
        return results


class Asides(Generic[R]):
    """Hints and rejected answers. The model sees them for the rest of the run, but they are no part of its history."""

    def __init__(self) -> None:
        self._kept: list[tuple[int, list[R], Sequence[R]]] = []  # each with its place, and the message before that

    def add(self, history: Sequence[R], messages: Sequence[R]) -> None:
        if messages:
            self._kept.append((len(history), [*history[-1:]], messages))

    def within(self, history: Sequence[R]) -> list[R]:
        """Where the history was trimmed or rewritten, they are left out: they might part a call from its result."""
        shown = list(history)
        for place, before, messages in reversed(self._kept):
            if [*history[place - 1 : place]] == before:
                shown[place:place] = messages
        return shown


class Unfinished:
    """Conversations between two calls from the framework, by a key that the framework carries."""

    def __init__(self) -> None:
        self._open: dict[object, Conversation] = {}

    def get(self, key: object) -> Conversation | None:
        return self._open.get(key)

    def pop(self, key: object) -> Conversation | None:
        return self._open.pop(key, None)

    def put(self, key: object, conversation: Conversation) -> None:
        with _lock:
            self._open[key] = conversation
            oldest = self._open.pop(next(iter(self._open))) if len(self._open) > CONVERSATIONS_KEPT else None
        if oldest is not None:
            callbacks.run(oldest.end(error=Abandoned(), asynchronous=False))


class Abandoned(BaseException):
    """Ends a run that nobody came back to. As it is no `Exception`, the outcome is "abandoned", not "failed"."""
