"""The gate on the tools of the OpenAI Agents SDK.

Only a tool's own guardrails can refuse one call, and an MCP server's tools are made anew for each turn. So they are put
on whatever `get_all_tools` gives during a guarded run. Outside one they do nothing.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

import agents
from agents.agent import AgentBase

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.hosted import hosted_tools
from offrail.guard.guard import Guard
from offrail.guard.ledger import leaves_doubt
from offrail.guard.run import Run
from offrail.guard.stops import Halted
from offrail.integrations._conversation import BY_PROVIDER, Conversation

_HOSTED = (agents.FileSearchTool, agents.WebSearchTool, agents.ImageGenerationTool, agents.CodeInterpreterTool)
_NO_GUARDRAILS = "the Agents SDK has no guardrail for it"
_MCP_CUT_OFF = (-32000, -32001, 408)  # the codes for a closed connection and for a timeout


class ToolGate:
    """One for each guarded invocation."""

    def __init__(self, guard: Guard, conversation: Conversation) -> None:
        self.conversation = conversation
        self.destructive: set[str] = set()
        self.failures: dict[str, Exception | None] = {}  # by call id; the SDK gives the model only a text
        self._guard = guard
        self._admitted: dict[str, Run] = {}
        self._inner: list[Run] = []  # for the calls of agents that are used as tools

    def inside_a_tool(self, items: list[Any]) -> bool:
        """Whether a request to the model is that of an agent which one of the open calls has started."""
        pending = {call.id for call in self.conversation.run.pending} & self._admitted.keys()
        return bool(pending) and pending.isdisjoint(item.get("call_id") for item in items)

    async def admit(self, context: Any) -> str | None:
        """Why the call may not run, or what it gave before."""
        conversation, call_id, tool = self.conversation, context.tool_call_id, context.tool_name
        await conversation.started()
        run = conversation.run
        # A call that a person approved resumes with no model reply before it.
        if conversation.begun and all(call.id != call_id for call in run.pending):
            if conversation.decorated(tool) or run.verdict.outcome == "completed":
                return None
            try:
                self._inner = self._inner or [await self._guard.astart(parent=run)]
            except Halted as stop:
                return str(stop)
            run = self._inner[0]
        admission = await run.aadmit(call_id, tool, context.tool_arguments, destructive=tool in self.destructive)
        if not admission.allowed:
            return admission.text
        self._admitted[call_id] = run
        return None

    async def record(self, call_id: str, output: Any) -> None:
        failed, error = call_id in self.failures, self.failures.pop(call_id, None)
        if (run := self._admitted.pop(call_id, None)) is None:
            return
        if error is not None and getattr(error, "code", None) in _MCP_CUT_OFF:
            error = TimeoutError(str(error))
        if error is not None and leaves_doubt(error):
            await run.aerror(call_id, error)
        else:
            await run.aresult(call_id, _as_text(output), is_error=failed)

    async def end_inner(self) -> None:
        while self._inner:
            await self._inner.pop().aend()

    def offer(self, tools: list[agents.Tool]) -> None:
        conversation = self.conversation
        for tool in sorted(tools, key=lambda tool: not isinstance(tool, agents.FunctionTool)):
            with conversation.shield():  # one tool that cannot be read must not leave the others open
                if isinstance(tool, agents.FunctionTool):
                    conversation.gated.add(tool.name)
                    put_gate(tool)
                    if getattr(tool._mcp_annotations, "destructive_hint", None):
                        self.destructive.add(tool.name)
                elif isinstance(tool, agents.HostedMCPTool):
                    conversation.cannot_gate(hosted_tools([tool.tool_config]), BY_PROVIDER)
                else:
                    conversation.cannot_gate([tool.name], BY_PROVIDER if isinstance(tool, _HOSTED) else _NO_GUARDRAILS)


GATE: ContextVar[ToolGate | None] = ContextVar("offrail_tool_gate", default=None)


def install() -> None:
    listing = AgentBase.get_all_tools
    if hasattr(listing, "gated"):
        return

    @wraps(listing)
    async def get_all_tools(self: Any, run_context: Any) -> list[agents.Tool]:
        tools = await listing(self, run_context)
        if (gate := GATE.get()) is not None:
            await gate.conversation.started()
            gate.offer(tools)
            with gate.conversation.shield():
                gate.conversation.cannot_gate(_handoff_names(self), _NO_GUARDRAILS)
        return tools

    vars(get_all_tools)["gated"] = True
    AgentBase.get_all_tools = get_all_tools  # type: ignore[method-assign]


def put_gate(tool: agents.FunctionTool) -> None:
    if _admit in (tool.tool_input_guardrails or ()):
        return
    tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), _admit]
    tool.tool_output_guardrails = [_record, *(tool.tool_output_guardrails or ())]
    invoker: Any = getattr(tool.on_invoke_tool, "_invoke", tool.on_invoke_tool)
    if hasattr(invoker, "_on_handled_error"):
        invoker._on_handled_error = partial(_note_error, invoker._on_handled_error)
    server: Any = tool._mcp_server_ref and tool._mcp_server_ref()
    if server is not None:
        extractor = getattr(server, "custom_data_extractor", None)
        if getattr(extractor, "func", None) is not _note_result:
            server.custom_data_extractor = partial(_note_result, extractor)


@agents.tool_input_guardrail(name="offrail")
async def _admit(data: agents.ToolInputGuardrailData) -> agents.ToolGuardrailFunctionOutput:
    if (gate := GATE.get()) is not None and (instead := await gate.admit(data.context)) is not None:
        return agents.ToolGuardrailFunctionOutput.reject_content(instead)
    return agents.ToolGuardrailFunctionOutput.allow()


@agents.tool_output_guardrail(name="offrail")
async def _record(data: agents.ToolOutputGuardrailData) -> agents.ToolGuardrailFunctionOutput:
    if (gate := GATE.get()) is not None:
        await gate.record(data.context.tool_call_id, data.output)
    return agents.ToolGuardrailFunctionOutput.allow()


def _note_error(report: Callable[..., None], tool: Any, error: Exception, arguments: str, context: Any) -> None:
    """The SDK turns every exception into the same sentence, and has no public hook that tells a timeout from it."""
    if (gate := GATE.get()) is not None:
        gate.failures[context.tool_call_id] = error
    report(tool, error, arguments, context)


def _note_result(extract: Callable[[Any], Any] | None, result: Any) -> Any:
    """Only here does the SDK show that an MCP server flagged a result as an error."""
    if result.is_error and (gate := GATE.get()) is not None:
        gate.failures[getattr(result.run_context, "tool_call_id", "")] = None
    return extract(result) if extract else None


def _as_text(output: Any) -> Any:
    """An MCP server's result is a content part, or a list of them."""
    listed = output if isinstance(output, list) else [output]
    texts = listed and all(isinstance(part, dict) and part.keys() == {"type", "text"} for part in listed)
    return text_of(listed) if texts else output


def _handoff_names(agent: Any) -> Iterator[str]:
    for handoff in getattr(agent, "handoffs", ()):
        yield handoff.tool_name if isinstance(handoff, agents.Handoff) else agents.Handoff.default_tool_name(handoff)
