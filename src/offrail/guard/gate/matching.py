"""Finding the call of the model's that an invocation of a decorated function carries out."""

from typing import Any

from offrail.guard.serializer import agrees, parse
from offrail.guard.state.calls import OpenCall
from offrail.guard.state.run_state import RunState
from offrail.guard.tool_policy import Declaration


def announced_call(state: RunState, tool: str, declaration: Declaration, values: dict[str, Any]) -> OpenCall | None:
    waiting = [call for call in state.calls.values() if not call.claimed]
    if paused := [call for call in waiting if call.direct]:  # only the same invocation takes one of these up again
        request = (tool, state.context.serializer.arguments(values, {}))
        if same := [call for call in paused if (call.request.tool, call.request.arguments) == request]:
            return same[0]
        waiting = [call for call in waiting if not call.direct]
    named = [call for call in waiting if call.request.tool == tool]
    high_impact = declaration.high_impact or state.context.plan.tool(tool).high_impact
    if len(named) == 1 and not (high_impact and named[0].admitted):
        return named[0]
    # A framework may know the function by another name, but what was declared under this one must be checked.
    plain = not high_impact and declaration.plain
    aliases = [call for call in waiting if plain and call.request.tool not in state.context.host.declarations]
    for call in named or aliases:
        announced = parse(call.request.arguments or "{}")
        if not isinstance(announced, dict) or not (named or (announced and announced.keys() <= values.keys())):
            continue
        if agrees(announced, {name: _plain(state, values[name]) for name in announced.keys() & values.keys()}):
            return call
    return next((call for call in named if not (high_impact and call.admitted)), None)


def note_invocation(state: RunState, call: OpenCall, values: dict[str, Any]) -> None:
    """The function may get other arguments than the model wrote. A replay compares those too."""
    attached, arguments = state.attached, state.context.serializer.arguments(values, call.objects)
    if attached.log is not None:
        attached.log.answer("invoked", call.request.tool, call.request.arguments, arguments)
    if attached.stand_in is not None:
        attached.stand_in.invoked(call.request, arguments)


def _plain(state: RunState, value: Any) -> Any:
    return value if isinstance(value, str) else parse(state.context.serializer.text(value))
