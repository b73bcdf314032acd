"""Results whose work comes later: generators, coroutines and futures. The call stays open until that is done."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from offrail.guard.callbacks import Work
from offrail.guard.gate.results import UNKEPT
from offrail.guard.run import Run
from offrail.guard.serializer import CHARS
from offrail.guard.state.calls import OpenCall
from offrail.model.events import Status

_ITEMS_KEPT = 10_000

AsyncItems = AsyncGenerator[Any, Any]


class LazyCall:
    """A call of a decorated function whose result is still to come."""

    def __init__(self, run: Run, call: OpenCall, kind: str | None) -> None:
        self.inside = run._state.attached.inside_tool
        self._run = run
        self._call = call
        self._kind = kind
        self.items: Any = []
        self._chars = 0

    def add(self, item: Any) -> None:
        if self.items is not UNKEPT:
            text = self._run._state.context.serializer.text(item)
            self._chars += CHARS if text is None else len(text)
            self.items.append(item)
            if len(self.items) > _ITEMS_KEPT or self._chars >= CHARS:
                self.items = UNKEPT

    def close(self, value: Any, error: BaseException | None = None) -> None:
        self._run._drive(self._closing(value, error))

    async def aclose(self, value: Any, error: BaseException | None = None) -> None:
        if isinstance(error, GeneratorExit) and self._kind != "async_generator":  # nothing may be awaited any more
            self.close(value, error)
        else:
            await self._run._adrive(self._closing(value, error))

    def _closing(self, value: Any, error: BaseException | None) -> Work[None] | None:
        writes = self._call.policy is not None and self._call.policy.declared_write
        if isinstance(error, GeneratorExit) and self._kind != "coroutine" and not writes:
            error = None  # the reader had enough
        # A write that breaks off after its first item may have done a part of its work.
        status = Status.UNKNOWN if writes and error is not None and self.items else None
        return self._run._gate.results.close_function(self._call, value, error, self._kind, status)


def follow(run: Run, call: OpenCall, value: Any) -> Any:
    """A result like ``value`` that closes the call when it is done. None if ``value`` is no lazy result."""
    if isinstance(value, GeneratorType):
        relay = _relay(value, LazyCall(run, call, "generator"))
        next(relay)  # from here on, dropping it closes the call
        return relay
    if isinstance(value, AsyncGeneratorType):

        async def opened() -> tuple[AsyncItems, LazyCall]:
            return value, LazyCall(run, call, "async_generator")

        return async_relay(opened)()
    if isinstance(value, CoroutineType):
        return _awaited(value, LazyCall(run, call, "coroutine"))
    if isinstance(value, Future):
        return _after(value, LazyCall(run, call, "future"))
    if hasattr(type(value), "_asyncio_future_blocking"):
        may_block = call.policy is not None and call.policy.declared_write  # on the ledger's file, or on a read-back
        return (_after_task if may_block else _after)(value, LazyCall(run, call, "coroutine"))
    return None


def _after_task(work: Any, call: LazyCall) -> Any:
    """A task that ends when ``work`` has, and the call has been closed off the event loop."""
    import asyncio

    from offrail.guard.tasks import FollowingTask

    if type(work) not in (asyncio.Task, asyncio.Future):  # a subclass has to stay what it is
        return _after(work, call)
    return FollowingTask(work, _awaited(work, call))


def _after(future: Any, call: LazyCall) -> Any:
    """Whoever waits for the future must find the call closed, or the rules would not know its result yet."""
    if future.done():
        _resolved(future, call)
        return future
    future.add_done_callback(lambda done: _resolved(done, call))
    if type(future) is not Future:  # asyncio runs callbacks before it wakes a waiter; a subclass has to stay what it is
        return future
    later = _Later(future)
    future.add_done_callback(lambda done: _pass_on(done, later))
    return later


class _Later(Future[Any]):
    """It says that it was cancelled only if the work really was."""

    def __init__(self, work: Future[Any]) -> None:
        super().__init__()
        self._work = work

    def cancel(self) -> bool:
        return self._work.cancel() and super().cancel()

    def running(self) -> bool:
        return self._work.running()


def _pass_on(done: Future[Any], later: Future[Any]) -> None:
    if done.cancelled():
        later.cancel()
    if later.set_running_or_notify_cancel():
        if (error := done.exception()) is None:
            later.set_result(done.result())
        else:
            later.set_exception(error)


def _relay(inner: Generator[Any, Any, Any], call: LazyCall) -> Generator[Any, Any, Any]:
    step: Callable[[Any], Any] = inner.send
    item = None
    try:
        while True:
            try:
                step, given = inner.send, (yield item)
            except GeneratorExit:
                inner.close()
                raise
            except BaseException as thrown:
                step, given = inner.throw, thrown
            with call.inside():
                item = step(given)
            call.add(item)
    except StopIteration as done:
        call.close(call.items)
        return done.value
    except BaseException as error:
        call.close(call.items, error)
        raise


def async_relay(open: Callable[..., Awaitable[tuple[AsyncItems, LazyCall | None]]]) -> Callable[..., AsyncItems]:
    """An async generator function that passes everything on, both ways, as `yield from` would."""

    async def relay(*args: Any, **kwargs: Any) -> AsyncItems:
        inner, call = await open(*args, **kwargs)
        step: Callable[[Any], Awaitable[Any]] = inner.asend
        given = None
        try:
            while True:
                if call is None:
                    item = await step(given)
                else:
                    with call.inside():
                        item = await step(given)
                    call.add(item)
                try:
                    step, given = inner.asend, (yield item)
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:
                    step, given = inner.athrow, thrown
        except BaseException as error:
            finished = isinstance(error, StopAsyncIteration)
            if call is not None:
                await call.aclose(call.items, None if finished else error)
            if not finished:
                raise

    return relay


async def _awaited(inner: Awaitable[Any], call: LazyCall) -> Any:
    try:
        with call.inside():
            value = await inner
    except BaseException as error:
        await call.aclose(None, error)
        raise
    await call.aclose(value)
    return value


def _resolved(future: Any, call: LazyCall) -> None:
    error = TimeoutError("the future was cancelled") if future.cancelled() else future.exception()
    call.close(None if error else future.result(), error)
