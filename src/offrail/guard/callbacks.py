"""Calling the user's callbacks, plain or async, from plain or async code.

Work that needs a callback is written once, as a generator. It yields the callback, holding no lock, and gets back its
value or has its exception thrown in. `run` and `arun` drive it.
"""

import inspect
import sys
from collections.abc import Awaitable, Callable, Generator
from contextvars import copy_context
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

Work = Generator[Callable[[], Any], Any, T]


def run(work: Work[T]) -> T:
    try:
        callback = next(work)
        while True:
            try:
                value = callback()
                if inspect.isawaitable(value):
                    value = _wait(value)
            except BaseException as error:
                callback = work.throw(error)
            else:
                callback = work.send(value)
    except StopIteration as done:
        result: T = done.value
        return result


async def arun(work: Work[T]) -> T:
    try:
        callback = next(work)
        while True:
            try:
                # A plain callback may wait for a person, which must not stop the event loop.
                value = callback() if inspect.iscoroutinefunction(callback) else await off_loop(callback)
                if inspect.isawaitable(value):
                    value = await value
            except BaseException as error:
                callback = work.throw(error)
            else:
                callback = work.send(value)
    except StopIteration as done:
        result: T = done.value
        return result


async def off_loop(function: Callable[[], T]) -> T:
    """Call it on a new thread, which goes on even if the task is cancelled.

    The loop's own pool is small: a few calls that wait for a person would starve all else that the program does there.
    """
    import asyncio
    from concurrent.futures import Future

    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function())
        except StopIteration as error:  # no future can carry this
            outcome.set_exception(RuntimeError(error))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        loop = asyncio.get_running_loop()
        Thread(target=copy_context().run, args=(work,), name="offrail-callback").start()
    except RuntimeError:  # the loop is not asyncio's, or the program is ending
        return function()
    return await asyncio.wrap_future(outcome, loop=loop)


def in_event_loop() -> bool:
    return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None


def _wait(pending: Awaitable[T]) -> T:
    """Use a thread of its own, since the caller's may be running an event loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def outcome() -> T:
        return await pending

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, lambda: asyncio.run(outcome())).result()
