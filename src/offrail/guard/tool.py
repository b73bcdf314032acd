"""The wrapper that `Guard.tool` puts around a function."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints

import msgspec

from offrail.guard import callbacks
from offrail.guard.gate.gate import Admission
from offrail.guard.ledger import leaves_doubt
from offrail.guard.rehearsal import CallOutcome
from offrail.guard.run import Run
from offrail.guard.serializer import agrees, parse
from offrail.guard.state.run_state import OpenCall, RunState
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
            call, admission, values = self._begin(run, args, kwargs)
            if admission is None:
                assert call is not None
                admission = callbacks.run(run._gate.admit(call, values))
            if not admission.allowed:
                return self._instead(admission)
            if call is None:
                return function(*args, **kwargs)
            try:
                with run._state.inside_tool():
                    value = function(*args, **kwargs) if _runs(admission) else None
                if admission.served is not None:
                    value = restore(self._function, admission.served)
            except BaseException as error:
                run._drive(_close(run, call, None, error))
                raise
            if rest := _close(run, call, value, None):
                run._drive(rest)
            return value

        @wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            run = self._find_run()
            call, admission, values = self._begin(run, args, kwargs)
            if admission is None:
                assert call is not None
                admission = await callbacks.arun(run._gate.admit(call, values))
            if not admission.allowed:
                return self._instead(admission)
            if call is None:
                return await function(*args, **kwargs)
            try:
                with run._state.inside_tool():
                    value = await function(*args, **kwargs) if _runs(admission) else None
                if admission.served is not None:
                    value = restore(self._function, admission.served)
            except BaseException as error:
                await run._adrive(_close(run, call, None, error))
                raise
            if rest := _close(run, call, value, None):
                await run._adrive(rest)
            return value

        return guarded_async if is_async(function) else guarded

    def _begin(
        self, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[OpenCall | None, Admission | None, dict[str, Any]]:
        """No call means that it could not be recorded; no admission, that the gate needs more."""
        state = run._state
        values = dict(zip(self._positions, args, strict=False), **kwargs)
        if len(args) > len(self._positions):
            values["args"] = args[len(self._positions) :]
        if self.defaults:
            values |= {name: value for name, value in self.defaults.items() if name not in values}
        if self._receiver:
            values.pop(self._receiver, None)
        call = None
        try:
            with state.lock:
                call = self._announced(state, values) if state.calls else None
                if call is None:
                    if state.halted is not None:
                        return None, Admission(False, halted=state.halted.again()), values
                    call = run._gate.open(self._name, state.spelling.text(values))
                if call.unseen and state.replaying:
                    run._gate.release(call)  # it is decorated after all, under another name
                call.claimed = True
                if call.admitted and state.halted is None:
                    call.hosted = True
                    return call, Admission(True, served=call.fault), values
                if call.announced and (state.tape or state.stage):
                    _note_invocation(state, call, state.spelling.text(values))
                return call, run._gate.screen(call, self._declaration), values
        except Exception as error:
            return call, run._gate.broken(call.request.id if call else "", self._name, error), values

    def _announced(self, state: RunState, values: dict[str, Any]) -> OpenCall | None:
        """The recorded call that this invocation carries out, if there is one."""
        waiting = [call for call in state.calls.values() if not call.claimed]
        named = [call for call in waiting if call.request.tool == self._name]
        high_impact = self._declaration.high_impact or state.plan.tool(self._name).high_impact
        if len(named) == 1 and not (high_impact and named[0].admitted):
            return named[0]
        # A framework may know the function by another name, but what was declared under this one must be checked.
        plain = not high_impact and self._declaration.plain
        aliases = [call for call in waiting if plain and call.request.tool not in state.host.declarations]
        for call in named or aliases:
            announced = parse(call.request.arguments or "{}")
            if not isinstance(announced, dict) or not (named or (announced and announced.keys() <= values.keys())):
                continue
            if agrees(announced, {name: _plain(state, values[name]) for name in announced.keys() & values.keys()}):
                return call
        return next((call for call in named if not (high_impact and call.admitted)), None)

    def _instead(self, admission: Admission) -> Any:
        if admission.served is not None:
            return restore(self._function, admission.served)
        refusal = admission.halted or admission.denied
        assert refusal is not None
        raise refusal


def restore(function: Callable[..., Any], served: CallOutcome) -> Any:
    """Raise or return what the function would have, as the type that it is annotated with where that can be built."""
    if served.error is not None:
        raise served.error
    if served.is_text:
        return served.text
    value = parse(served.text)
    try:
        kind = get_type_hints(function).get("return", Any)
        if kind is str:
            return served.text
        return msgspec.convert(value, kind, str_keys=True, dec_hook=lambda model, plain: model.model_validate(plain))
    except Exception:
        return value


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _runs(admission: Admission) -> bool:
    return admission.served is None or admission.served.after_running


def _note_invocation(state: RunState, call: OpenCall, arguments: str | None) -> None:
    if state.tape is not None:
        state.tape.answer("invoked", call.request.tool, call.request.arguments, arguments)
    if state.stage is not None:
        state.stage.invoked(call.request, arguments)


def _plain(state: RunState, value: Any) -> Any:
    return value if isinstance(value, str) else parse(state.spelling.text(value))


def _close(run: Run, call: OpenCall, value: Any, error: BaseException | None) -> callbacks.Work[None] | None:
    try:
        # A framework may hide a write's timeout from its integration, or retry the write out of its sight.
        if call.hosted and not (call.write is not None and isinstance(error, Exception) and leaves_doubt(error)):
            return None
        return run._gate.close(call, value, None, error)
    except Exception as fault:
        run._state.host.fault(fault)
        return None
