"""The user's agent under evaluation: a Python callable or a command."""

import asyncio
import importlib.util
import inspect
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any, Protocol

import psutil

from offrail.footprint.text import digest
from offrail.model.errors import InputError
from offrail.quality.evaluation.golden import as_text

_OUTPUT_BYTES = 32 * 2**20
_STDERR_BYTES = 2000


class AgentFailed(Exception):
    """The agent raised, exited badly or ran out of time. That fails one attempt, not the evaluation."""


class Agent(Protocol):
    name: str

    def __call__(self, given: Any, timeout_s: float) -> Any: ...

    def stop(self) -> None:
        """Give up on the attempts that are under way."""


class PythonAgent:
    """``module:function`` or ``file.py:function``, plain or async. It is called with a case's input."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._function = load_object(name)
        if not callable(self._function):
            raise InputError(f"the agent {name} cannot be called")
        self._stopped: Future[None] = Future()

    def __call__(self, given: Any, timeout_s: float) -> Any:
        reply: Future[Any] = Future()
        # A daemon thread of its own, as a function that hangs cannot be stopped but can be left behind.
        threading.Thread(target=self._call, args=(deepcopy(given), timeout_s, reply), daemon=True).start()
        wait([reply, self._stopped], timeout_s, "FIRST_COMPLETED")
        if not reply.done():
            raise AgentFailed(f"no answer within {timeout_s:g} s")
        if error := reply.exception():
            raise AgentFailed(f"raised {type(error).__name__}: {error}")
        return reply.result()

    def stop(self) -> None:
        self._stopped.set_result(None)

    def _call(self, given: Any, timeout_s: float, reply: Future[Any]) -> None:
        try:
            value = self._function(given)
            if inspect.isawaitable(value):
                with _LOOP_LOCK:
                    loop = _loop()
                value = asyncio.run_coroutine_threadsafe(_awaited(value, timeout_s), loop).result()
            reply.set_result(value)
        except BaseException as error:  # sys.exit in the agent, too
            reply.set_exception(error)


_LOOP_LOCK = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for all attempts, since an async client belongs to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


async def _awaited(value: Awaitable[Any], timeout_s: float) -> Any:
    try:
        async with asyncio.timeout(timeout_s):
            return await value
    except SystemExit as error:  # which would stop the loop for all other attempts
        raise RuntimeError(f"the agent called exit({error.code})") from None


def load_object(name: str) -> Any:
    """Import ``module:name`` from the working folder or the environment, or ``file.py:name``."""
    where, _, attribute = name.rpartition(":")
    if not where or not attribute:
        raise InputError(f"`{name}` should be module:name or file.py:name")
    try:
        if not where.endswith(".py"):
            sys.path.insert(0, os.getcwd())
            return resolve_name(name)
        return getattr(_load_file(Path(where).resolve()), attribute)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {name}: {type(error).__name__}: {error}") from None


@cache
def _load_file(path: Path) -> Any:
    # Named after its path, so that two versions in files of one name can run side by side.
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{digest(str(path)):x}", path)
    assert spec is not None
    assert spec.loader is not None
    sys.path.insert(0, str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class CommandAgent:
    """A program started for each attempt, with the input on standard input and the answer on standard output."""

    def __init__(self, command: str) -> None:
        self.name = command
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"cannot read the command `{command}`: {error}") from None
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"cannot run the command `{command}`: no such program")
        self._running: set[subprocess.Popen[bytes]] = set()

    def __call__(self, given: Any, timeout_s: float) -> str:
        # Files rather than pipes: a child that the agent leaves running would hold a pipe open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            try:
                process = subprocess.Popen(self._words, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr)
            except OSError as error:
                raise AgentFailed(f"did not start: {error}") from None
            self._running.add(process)
            try:
                process.communicate(as_text(given).encode("utf-8", "replace"), timeout_s)
            except subprocess.TimeoutExpired:
                _kill(process)
                process.communicate()
                raise AgentFailed(f"no answer within {timeout_s:g} s") from None
            finally:
                self._running.discard(process)
            if process.returncode:
                last_words = _ending(stderr, _STDERR_BYTES).rpartition("\n")[2]
                raise AgentFailed(f"exited with {process.returncode}: {last_words}".removesuffix(": "))
            if stdout.seek(0, os.SEEK_END) > _OUTPUT_BYTES:
                raise AgentFailed(f"wrote more than {_OUTPUT_BYTES // 2**20} MiB")
            return _ending(stdout, _OUTPUT_BYTES)

    def stop(self) -> None:
        for process in list(self._running):
            _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    kills: list[Callable[[], None]] = [process.kill]
    with suppress(psutil.Error):
        kills += [child.kill for child in psutil.Process(process.pid).children(recursive=True)]
    for kill in kills:
        with suppress(psutil.Error):
            kill()


def _ending(file: IO[bytes], size: int) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read().decode("utf-8-sig", "replace").strip()
