"""The wrapper that `Guard.tool` puts around a function."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints

import msgspec

from offrail.guard import callbacks
from offrail.guard.gate.gate import Admission
from offrail.guard.ledger import leaves_doubt
from offrail.guard.replay.stand_in import CallOutcome
from offrail.guard.run import Run
from offrail.guard.serializer import parse
from offrail.guard.state.calls import OpenCall
from offrail.guard.tool_policy import Declaration
from offrail.model.errors import ConfigError

_RECEIVERS = ("self", "cls")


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
        function = self._function

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            run = self._find_run()
            values = self._values(args, kwargs)
            call, admission = run._gate.enter_function(self._name, self._declaration, values)
            if admission is None:
                assert call is not None
                admission = run._admit(call, values)
            if not admission.allowed:
                return self._instead(admission)
            if call is None:
                return function(*args, **kwargs)
            try:
                with run._state.attached.inside_tool():
                    value = function(*args, **kwargs) if _runs(admission) else None
                if admission.substitute is not None:
                    value = restore(self._function, admission.substitute)
            except BaseException as error:
                run._drive(_close(run, call, None, error))
                raise
            run._drive(_close(run, call, value, None))
            return value

        @wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            run = self._find_run()
            values = self._values(args, kwargs)
            call, admission = run._gate.enter_function(self._name, self._declaration, values)
            if admission is None:
                assert call is not None
                admission = await run._aadmit(call, values)
            if not admission.allowed:
                return self._instead(admission)
            if call is None:
                return await function(*args, **kwargs)
            try:
                with run._state.attached.inside_tool():
                    value = await function(*args, **kwargs) if _runs(admission) else None
                if admission.substitute is not None:
                    value = restore(self._function, admission.substitute)
            except BaseException as error:
                await run._adrive(_close(run, call, None, error))
                raise
            await run._adrive(_close(run, call, value, None))
            return value

        return guarded_async if is_async(function) else guarded

    def _values(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        values = dict(zip(self._positions, args, strict=False), **kwargs)
        if len(args) > len(self._positions):
            values["args"] = args[len(self._positions) :]
        if self.defaults:
            values |= {name: value for name, value in self.defaults.items() if name not in values}
        if self._receiver:
            values.pop(self._receiver, None)
        return values

    def _instead(self, admission: Admission) -> Any:
        if admission.substitute is not None:
            return restore(self._function, admission.substitute)
        refusal = admission.halted or admission.denied
        assert refusal is not None
        raise refusal


def restore(function: Callable[..., Any], substitute: CallOutcome) -> Any:
    """Raise or return what the function would have, as the type that it is annotated with where that can be built."""
    if substitute.error is not None:
        raise substitute.error
    if substitute.is_text:
        return substitute.text
    value = parse(substitute.text)
    try:
        kind = get_type_hints(function).get("return", Any)
        if kind is str:
            return substitute.text
        return msgspec.convert(value, kind, str_keys=True, dec_hook=lambda model, plain: model.model_validate(plain))
    except Exception:
        return value


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _runs(admission: Admission) -> bool:
    return admission.substitute is None or admission.substitute.after_running


def _close(run: Run, call: OpenCall, value: Any, error: BaseException | None) -> callbacks.Work[None] | None:
    try:
        # A framework may hide a write's timeout from its integration, or retry the write out of its sight.
        if call.hosted and not (call.write is not None and isinstance(error, Exception) and leaves_doubt(error)):
            return None
        return run._gate.results.close(call, value, None, error)
    except Exception as fault:
        run._state.fault(fault)
        return None
