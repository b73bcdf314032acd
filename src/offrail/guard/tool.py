"""The wrapper that `Guard.tool` puts around a function."""

import inspect
from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any

from offrail.guard.gate.gate import ALLOWED, Admission
from offrail.guard.lazy import LazyCall, async_relay, follow
from offrail.guard.replay.values import as_stream, restore
from offrail.guard.run import Run
from offrail.guard.state.calls import OpenCall
from offrail.guard.tool_policy import Declaration
from offrail.model.errors import ConfigError

_RECEIVERS = ("self", "cls")
_AT_ONCE = frozenset((dict, str, list, type(None)))


class Tool:
    def __init__(
        self, function: Callable[..., Any], name: str, declaration: Declaration, find_run: Callable[[], Run]
    ) -> None:
        self._function = function
        self._name = name
        self._declaration = declaration
        self._find_run = find_run
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some built-in functions have no signature
            parameters = []
        positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        self._positions = tuple(each.name for each in parameters if each.kind in positional)
        self.defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        self._receiver = self._positions[0] if self._positions[:1] and self._positions[0] in _RECEIVERS else None
        if isinstance(declaration.key, tuple) and not any(each.kind is each.VAR_KEYWORD for each in parameters):
            for field in set(declaration.key).difference(each.name for each in parameters):
                raise ConfigError(f"guard.tool on {name}: `key` names `{field}`, which is not one of its parameters")

    def wrap(self) -> Callable[..., Any]:
        """A function of the same kind. A generator is gated when it starts, as a coroutine is."""
        function = self._function
        streams, streams_async = _is(inspect.isgeneratorfunction, function), _is(inspect.isasyncgenfunction, function)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            run, call, admission, values = self._enter(args, kwargs)
            if admission is None:
                assert call is not None
                admission = run._admit(call, values)
            if not admission.allowed:
                return self._instead(admission)
            if call is None:
                return function(*args, **kwargs)
            attached = run._state.attached
            try:
                if admission is ALLOWED and attached.log is None:  # the usual case, kept short
                    value = function(*args, **kwargs)
                else:
                    with attached.inside_tool():
                        value = function(*args, **kwargs) if _runs(admission) else None
                if admission.substitute is not None:
                    if streams and value is not None:
                        deque(value, 0)
                    value = restore(function, admission.substitute)
            except BaseException as error:
                run._drive(run._gate.results.close_function(call, None, error))
                raise
            if type(value) not in _AT_ONCE and (followed := follow(run, call, value)) is not None:
                return followed
            if (rest := run._gate.results.close_function(call, value, None)) or attached.unsaved:
                run._drive(rest)
            return value

        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            run, call, admission, values = self._enter(args, kwargs)
            if admission is None:
                assert call is not None
                admission = await run._aadmit(call, values)
            if not admission.allowed:
                return self._instead(admission)
            if call is None:
                return await invoke(*args, **kwargs)
            try:
                with run._state.attached.inside_tool():
                    value = await invoke(*args, **kwargs) if _runs(admission) else None
                if admission.substitute is not None:
                    if streams_async and value is not None:
                        async for _ in value:
                            pass
                    value = restore(function, admission.substitute)
            except BaseException as error:
                await LazyCall(run, call, "coroutine").aclose(None, error)
                raise
            if type(value) not in _AT_ONCE and (followed := follow(run, call, value)) is not None:
                return followed
            await run._adrive(run._gate.results.close_function(call, value, None))
            return value

        async def start_stream(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        def guarded_stream(*args: Any, **kwargs: Any) -> Any:
            return (yield from _items(guarded(*args, **kwargs)))

        async def open_stream(*args: Any, **kwargs: Any) -> Any:
            value = await guarded_async(*args, **kwargs)
            return value if inspect.isasyncgen(value) else as_stream(_items(value)), None

        invoke = start_stream if streams_async else function
        if streams or streams_async:
            return wraps(function)(guarded_stream if streams else async_relay(open_stream))
        return wraps(function)(guarded_async if is_async(function) else guarded)

    def _enter(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Run, OpenCall | None, Admission | None, dict[str, Any]]:
        run = self._find_run()
        values = dict(zip(self._positions, args), **kwargs) if args else kwargs.copy()  # noqa: B905 - a keyword is slow
        if len(args) > len(self._positions):
            values["args"] = args[len(self._positions) :]
        if self.defaults:
            values |= {name: value for name, value in self.defaults.items() if name not in values}
        receiver = values.pop(self._receiver, None) if self._receiver else None
        call, admission = run._gate.enter_function(self._name, self._declaration, values, receiver)
        return run, call, admission, values

    def _instead(self, admission: Admission) -> Any:
        if admission.substitute is not None:
            return restore(self._function, admission.substitute)
        refusal = admission.halted or admission.denied
        assert refusal is not None
        raise refusal


def is_async(function: Callable[..., Any]) -> bool:
    return _is(inspect.iscoroutinefunction, function)


def _is(kind: Callable[[object], bool], function: Callable[..., Any]) -> bool:
    return kind(function) or kind(type(function).__call__)


def _runs(admission: Admission) -> bool:
    return admission.substitute is None or admission.substitute.after_running


def _items(value: Any) -> Any:
    """What a drill puts in a generator's place is a plain value."""
    return value if inspect.isgenerator(value) or isinstance(value, list) else [value]
