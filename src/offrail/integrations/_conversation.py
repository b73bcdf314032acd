"""What every integration does around a model call, whatever the framework's types."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock, RLock
from typing import Any, TypeVar
from weakref import WeakSet

from offrail.engine.hints import PREFIX
from offrail.formats.parsing.messages import Message
from offrail.formats.parsing.tools import read_tools
from offrail.guard.callbacks import Work
from offrail.guard.guard import Guard
from offrail.guard.history import catch_up
from offrail.guard.run import Run
from offrail.guard.state.run_state import RunState
from offrail.model.events import Generation, Status, ToolResult, Wait

R = TypeVar("R")

CONVERSATIONS_KEPT = 10_000  # that were left unfinished, as by an agent that waits for an approval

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
        self.hidden_errors: dict[str, Exception] = {}  # by call id; the framework gave the model a text instead
        self._resuming = Lock()

    @property
    def _state(self) -> RunState:
        return self.run._state

    @staticmethod
    def join(guard: Guard, session: str | None = None, answered: Container[str] = ()) -> "Conversation":
        """Use the current run, unless another agent or a tool is at work in it: then start a child of it.

        An agent that has ``answered`` one of the run's open calls is the one at work in it.
        """
        run = guard.current()
        if run is not None:
            pending = () if run in _suspended else run.pending
            with _lock:
                if any(call.id in answered for call in pending) or not (pending or run in _borrowed):
                    _borrowed.add(run)
                    _suspended.discard(run)
                    return Conversation(run, owned=False)
        return Conversation(guard.start(session=session), owned=True)

    def end(self, answer: Any = None, error: BaseException | None = None) -> None:
        if not self.owned:
            with _lock:
                _borrowed.discard(self.run)
        elif error is None:
            self.run.finish(answer)
        else:
            self.run.end(error)

    def suspend(self) -> None:
        """The invocation ends with calls that wait for a person. In a run of the user's, the next one takes them up."""
        if not self.owned:
            self.run.observe(_PAUSED)
            with _lock:
                _suspended.add(self.run)
        self.end()

    def resume(self, guard: Guard) -> None:
        """The framework goes on after an error that ended the run. That resets no budget and settles no write."""
        with self._resuming:
            if self.over:
                run = guard.start(session=self._state.context.info.session)
                with run._state.tree.lock:
                    run._state.resume(self._state)
                self.run = run

    @contextmanager
    def inside_tool(self) -> Iterator[None]:
        with self.run.activate(), self._state.attached.inside_tool():
            yield

    def pause(self, call_id: str) -> None:
        """The framework holds a call for a person, and will start it again."""
        self.run.release(call_id)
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
    def replaying(self) -> bool:
        return self._state.attached.replaying

    @contextmanager
    def shield(self) -> Iterator[None]:
        """A shape that offrail cannot translate is its own fault, and must not reach the agent."""
        try:
            yield
        except Exception as error:
            self._state.fault(error)

    def catch_up(self, history: Sequence[Message], tools: Any = None) -> None:
        if tools:
            self.run.tools(read_tools(tools))
        catch_up(self.run, history)

    def exchange(
        self,
        ask: Callable[[list[R | ToolResult | str]], Any],
        read: Callable[[R], Generation],
        *,
        asynchronous: bool,
        gated: Callable[[R], bool] = lambda response: True,
    ) -> Work[tuple[R, list[R | ToolResult | str]]]:
        """Ask the model until the guard accepts a reply. Returns that reply and what was added before it.

        ``ask`` gets what to add to the conversation: refused replies, the results of their calls, and hints.
        The calls of a ``gated`` reply are admitted here, as offrail will not see them run.
        """
        run = self.run
        added: list[R | ToolResult | str] = []
        while True:
            if hint := run.take_hint():
                added.append(hint)
            run.before_model()
            response: R = yield partial(ask, added)
            reply = self.hear(read, response)
            if reply is None:
                return response, added
            if reply.calls:
                refusals = (yield from self.admit_all(reply, asynchronous)) if gated(response) else []
                if not refusals:
                    return response, added
                added += [response, *refusals]
                continue
            review = yield partial(run.areview if asynchronous else run.review, reply.text)
            if not review.repair:
                return response, added
            if review.hint is not None:
                added += [response, review.hint] if reply.text else [review.hint]

    def hear(self, read: Callable[[R], Generation], response: R) -> Generation | None:
        with self.shield():
            # A recorded reply keeps its counts and its finish reason, which a framework's type may not hold.
            reply = self.run.recorded_reply() or read(response)
            self.run.observe(reply)
            return reply
        return None

    def admit_all(self, reply: Generation, asynchronous: bool) -> Work[list[ToolResult]]:
        """Nothing if every call may run. Otherwise none does, and each gets a result that says so."""
        run, state = self.run, self._state
        refused: dict[str, str] = {}
        for call in reply.calls:
            known = state.calls.get(call.id)
            doubted = run.halted is not None or known is None or bool(known.objections)
            decorated = call.tool in state.context.host.declarations  # then it gates itself, and sees how the call ends
            if known is not None:
                known.unseen = not decorated
            if doubted or not decorated:
                admission = yield partial(run.aadmit if asynchronous else run.admit, call.id)
                if not admission.allowed:
                    refused[call.id] = admission.text
                    break
        if not refused:
            return []
        results = [ToolResult(call.id, refused.get(call.id, _SIBLING), Status.DENIED) for call in reply.calls]
        for result in results:
            run.release(result.call_id)
            run.observe(result)
        return results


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
            oldest.end(error=Abandoned())


class Abandoned(BaseException):
    """Ends a run that nobody came back to. As it is no `Exception`, the outcome is "abandoned", not "failed"."""
