"""Pydantic AI agents: ``Agent(..., capabilities=[GuardCapability(guard)])``."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext
from pydantic_ai import messages as parts
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import RetryModelRequest, SkipModelRequest, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel
from pydantic_ai.tools import DeferredToolRequests

from offrail.formats.parsing.content import stub, text_of
from offrail.formats.parsing.hosted import paired, visible
from offrail.formats.parsing.messages import Message, finish_reason
from offrail.formats.parsing.values import first, spell
from offrail.guard.callbacks import arun
from offrail.guard.gate.gate import Admission
from offrail.guard.guard import Guard
from offrail.guard.run import Run
from offrail.guard.stops import Halted
from offrail.integrations._conversation import AGAIN, BY_PROVIDER, Asides, Conversation
from offrail.model.events import PAUSED, Generation, HostedCall, Prompt, Status, ToolCall, ToolResult, Usage

__all__ = ["GuardCapability"]

_MCP = "mcp_server"
_STATUSES = {"failed": Status.ERROR, "retried": Status.ERROR, "denied": Status.DENIED, "interrupted": Status.UNKNOWN}


@dataclass
class GuardCapability(AbstractCapability[Any]):
    """Each run of the agent is one run of the guard. A halt raises `offrail.Halted` once every call has its result."""

    guard: Guard
    _conversation: Conversation = field(init=False, repr=False, compare=False)
    _asides: Asides[parts.ModelMessage] = field(init=False, repr=False, compare=False, default_factory=Asides)
    _shown: list[parts.ModelMessage] = field(init=False, repr=False, compare=False, default_factory=list)
    _hosted: list[Any] = field(init=False, repr=False, compare=False, default_factory=list)
    _halt: Halted | None = field(init=False, repr=False, compare=False, default=None)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        return GuardCapability(self.guard)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        try:
            joined = Conversation.join(self.guard, ctx.conversation_id, asynchronous=True)
            conversation = self._conversation = await arun(joined)
        except Halted as stop:  # the breaker is open
            if stop.reply is None:
                raise
            self._halt = stop
            return await handler()
        try:
            with conversation.run.activate():
                result = await handler()
        except BaseException as error:
            await arun(conversation.end(error=error, asynchronous=True))
            raise
        if isinstance(result.output, DeferredToolRequests):
            await arun(conversation.suspend())
        else:
            output = "" if isinstance(result.output, parts.BinaryContent) else result.output
            await arun(conversation.end(output, self._halt, asynchronous=True))
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self._halt is not None:
            raise SkipModelRequest(self._stop(self._halt, request_context))
        conversation, offered = self._conversation, request_context.model_request_parameters
        messages = request_context.messages
        tools = [{"name": tool.name, "parameters": tool.parameters_json_schema} for tool in offered.function_tools]
        await arun(conversation.catch_up(lambda: [*_history(messages)], tools, asynchronous=True))
        with conversation.shield():
            conversation.cannot_gate(_native_names(offered.native_tools), BY_PROVIDER)
            external = (tool.name for tool in offered.function_tools if tool.kind == "external")
            conversation.cannot_gate(external, "it runs outside the agent")
        try:
            hints = conversation.before_model()
        except Halted as stop:
            raise SkipModelRequest(self._stop(stop, request_context)) from None
        self._hosted = []
        if messages and isinstance(messages[-1], parts.ModelRequest):  # otherwise a paused reply goes on
            self._asides.add(messages, [parts.ModelRequest([parts.UserPromptPart(hint)]) for hint in hints])
        if conversation.replaying:
            return replace(request_context, model=_recorded_model(conversation.run))
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """What is changed here goes to the model, and not into the history."""
        self._shown = list(request_context.messages)
        return replace(request_context, messages=self._asides.within(self._shown))

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: parts.ModelResponse
    ) -> parts.ModelResponse:
        if self._halt is not None:
            return response
        conversation, run = self._conversation, self._conversation.run
        outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
        conversation.hear(lambda heard: _reply(heard, outputs), response)
        try:
            hints = await arun(conversation.review(asynchronous=True, repairs=not request_context.streaming))
            if hints is not None:
                for hint in hints:
                    run.observe(Prompt("monitor", hint))
                run.before_model()
        except Halted as stop:
            response, hints = replace(self._stop(stop, request_context), usage=response.usage), None
        if hints is None:
            if self._hosted:  # what the provider ran for a rejected answer has happened, so the history shows it
                self._asides = Asides()
            return replace(response, parts=[*self._hosted, *response.parts]) if self._hosted else response
        self._hosted += [part for pair in response.native_tool_calls for part in pair]
        if hints:
            returns = [parts.ToolReturnPart(c.tool_name, AGAIN, c.tool_call_id) for c in response.tool_calls]
            asked = parts.ModelRequest([*returns, *map(parts.UserPromptPart, hints)])
            self._asides.add(self._shown, [response, asked] if response.parts else [asked])
        raise RetryModelRequest  # unlike ModelRetry, it spends none of the user's retries

    def _stop(self, stop: Halted, request_context: ModelRequestContext) -> parts.ModelResponse:
        """The reply that is configured for a halt. An agent whose output is no text gets the exception."""
        offered = request_context.model_request_parameters
        if stop.reply is None or not offered.allow_text_output or offered.output_object is not None:
            raise stop
        self._halt = stop
        return parts.ModelResponse([parts.TextPart(stop.reply)], finish_reason="stop")

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: parts.ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if self._halt is not None:  # a call that was approved before the breaker opened
            raise ToolFailed(str(self._halt))
        conversation, run = self._conversation, self._conversation.run
        destructive = bool(tool_def.annotations and tool_def.annotations.destructive)
        admission = await run.aadmit(
            call.tool_call_id, call.tool_name, call.args_as_json_str(), destructive=destructive
        )
        if not admission.allowed:
            return _instead(admission)
        try:
            with conversation.inside_tool():
                value = await handler(args)
        except (ApprovalRequired, CallDeferred):
            await arun(conversation.pause(call.tool_call_id, asynchronous=True))
            raise
        except Halted as stop:  # from a child run or a decorated function; the call still needs its result
            await run.aerror(call.tool_call_id, stop)
            raise ToolFailed(str(stop)) from stop
        except BaseException as error:
            await run.aerror(call.tool_call_id, error)
            raise
        await run.aresult(call.tool_call_id, value.return_value if isinstance(value, parts.ToolReturn) else value)
        return value


def _instead(admission: Admission) -> str:
    """A refusal, or how the call ended before. A recorded exception lacks the attributes that Pydantic AI reads."""
    substitute = admission.substitute
    if substitute is None or isinstance(substitute.error, ToolFailed | ToolFailedError | Halted):
        raise ToolFailed(admission.text)
    if isinstance(substitute.error, ModelRetry | ToolRetryError):
        raise ModelRetry(admission.text)
    if substitute.error is not None:
        raise substitute.error
    return admission.text


def _history(messages: Sequence[parts.ModelMessage]) -> Iterator[Message]:
    last = messages[-1]
    if isinstance(last, parts.ModelRequest) and last.instructions:
        yield Prompt("system", last.instructions)
    for message in messages:
        if isinstance(message, parts.ModelResponse):
            yield Generation(message.text or "", hosted=_hosted(message))
            continue
        for part in message.parts:
            if isinstance(part, parts.SystemPromptPart):
                yield Prompt("system", part.content)
            elif isinstance(part, parts.UserPromptPart):
                pieces = [part.content] if isinstance(part.content, str) else part.content
                yield Prompt("user", "\n".join(piece for piece in pieces if isinstance(piece, str)))
            elif isinstance(part, parts.ToolReturnPart):
                yield ToolResult(part.tool_call_id, part.model_response_str(), _STATUSES.get(part.outcome))


def _reply(response: parts.ModelResponse, outputs: set[str]) -> Generation:
    """Structured output is asked for as a call of a tool that does not exist. Its arguments are the answer."""
    every = [ToolCall(call.tool_call_id, call.tool_name, call.args_as_json_str()) for call in response.tool_calls]
    calls = tuple(call for call in every if call.tool not in outputs)
    answer = next((call.arguments for call in every if call.tool in outputs), None)
    counts = response.usage
    usage = Usage(counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.cache_write_tokens)
    reason = "stop" if answer and not calls else finish_reason(response.finish_reason)
    return Generation(
        answer or response.text or "\n".join(stub(file.identifier) for file in response.files),
        calls,
        usage if counts.input_tokens or counts.output_tokens else None,  # the provider gave none
        model=response.model_name,
        finish_reason=PAUSED if response.state == "suspended" else reason,
        hosted=_hosted(response),
    )


def _hosted(response: parts.ModelResponse) -> tuple[HostedCall, ...]:
    pieces = []
    for part in response.parts:
        if isinstance(part, parts.NativeToolCallPart):
            name, arguments = part.tool_name, part.args_as_dict()
            if name.startswith(_MCP):
                name, arguments = arguments.get("tool_name") or "", arguments.get("tool_args") or {}
            pieces.append(HostedCall(part.tool_call_id, name, spell(arguments)))
        elif isinstance(part, parts.NativeToolReturnPart):
            content, status = part.content, _STATUSES.get(part.outcome)
            if part.tool_name.startswith(_MCP) and isinstance(content, dict):
                status = Status.ERROR if content.get("error") or content.get("is_error") else status
                content = first(dict(content), "error", "output", "content", "tools")
            # Of a search, and where there is only a status, the model has read more than the part holds.
            bare = part.tool_name == "web_search" or (isinstance(content, dict) and content.keys() <= {"status"})
            pieces.append(HostedCall(part.tool_call_id, "", None, None if bare else visible(text_of(content)), status))
    return paired(pieces)


def _native_names(tools: Sequence[Any]) -> Iterator[str]:
    for tool in tools:
        yield from (tool.allowed_tools or "*") if tool.kind == _MCP else [tool.kind]


def _recorded_model(run: Run) -> FunctionModel:
    def recorded(offered: AgentInfo) -> tuple[str, tuple[ToolCall, ...]]:
        reply = run.recorded_reply() or Generation("")
        if offered.output_tools and not reply.calls and (reply.text or "").startswith("{"):
            return "", (ToolCall("output", offered.output_tools[0].name, reply.text),)
        return reply.text or "", reply.calls

    async def answer(messages: list[parts.ModelMessage], offered: AgentInfo) -> parts.ModelResponse:
        text, calls = recorded(offered)
        asked = [parts.ToolCallPart(call.tool, call.arguments, call.id) for call in calls]
        return parts.ModelResponse([parts.TextPart(text), *asked] if text else asked)

    async def stream(messages: list[parts.ModelMessage], offered: AgentInfo) -> AsyncIterator[Any]:
        text, calls = recorded(offered)
        if text or not calls:
            yield text
        for index, call in enumerate(calls):
            yield {index: DeltaToolCall(call.tool, call.arguments, tool_call_id=call.id)}

    return FunctionModel(answer, stream_function=stream)
