"""Locks that survive a fork.

A child has only the thread that forked, so a lock that another thread held would stay locked in it for ever. A fork
therefore waits for each lock, which also leaves the child no half-made change, import or transaction. A lock that is
not free in time is made anew in the child.
"""

import os
import time
from collections.abc import Callable
from threading import RLock, get_ident
from typing import Any, TypeVar
from weakref import ref

T = TypeVar("T")

_PATIENCE_S = 1.0  # for all locks together

# Weak references in plain sets, since a WeakSet cannot be copied while another thread adds to it.
_OF_RUNS: set[ref[Any]] = set()
_SHARED: set[ref[Any]] = set()
_HOOKS: dict[ref[Any], Callable[[Any], None]] = {}
_taken: dict[int, list[Any]] = {}  # by the thread that forks


def run_lock() -> "RLock":
    return _new(_OF_RUNS)


def shared_lock() -> "RLock":
    """A thread may take this while it holds a run's lock, and not the other way round."""
    return _new(_SHARED)


def after_fork(owner: T, hook: Callable[[T], None]) -> None:
    """Call ``hook(owner)`` in each child, for as long as the owner lives."""
    _HOOKS[ref(owner, _HOOKS.pop)] = hook


def _new(registry: set[ref[Any]]) -> "RLock":
    lock = RLock()
    registry.add(ref(lock, registry.discard))
    return lock


def _living(registry: set[Any]) -> list[Any]:
    return [found for each in registry.copy() if (found := each()) is not None]


def _take() -> None:
    deadline, taken = time.monotonic() + _PATIENCE_S, _taken.setdefault(get_ident(), [])
    for registry in (_OF_RUNS, _SHARED):
        taken += [lock for lock in _living(registry) if lock.acquire(timeout=max(deadline - time.monotonic(), 0))]
        deadline = max(deadline, time.monotonic() + _PATIENCE_S / 2)


def _release() -> None:
    for lock in _taken.pop(get_ident(), ()):
        lock.release()


def _renew() -> None:
    _release()
    _taken.clear()
    for lock in _living(_OF_RUNS) + _living(_SHARED):
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()
    for weak, hook in _HOOKS.copy().items():
        if (owner := weak()) is not None:
            hook(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take, after_in_parent=_release, after_in_child=_renew)
