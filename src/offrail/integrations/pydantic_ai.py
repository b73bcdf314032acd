"""Pydantic AI agents: ``Agent(..., capabilities=[GuardCapability(guard)])``."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext
from pydantic_ai import messages as parts
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import RetryModelRequest, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel
from pydantic_ai.tools import DeferredToolRequests

from offrail.formats.parsing.messages import Message, finish_reason
from offrail.guard.gate.gate import Admission
from offrail.guard.guard import Guard
from offrail.guard.run import Run
from offrail.guard.stops import Halted
from offrail.integrations._conversation import Conversation
from offrail.model.events import Generation, Prompt, Status, ToolCall, ToolResult, Usage

__all__ = ["GuardCapability"]

_STATUSES = {"failed": Status.ERROR, "retried": Status.ERROR, "denied": Status.DENIED, "interrupted": Status.UNKNOWN}


@dataclass
class GuardCapability(AbstractCapability[Any]):
    """Each run of the agent is one run of the guard. A halt raises `offrail.Halted` once every call has its result."""

    guard: Guard
    _conversation: Conversation = field(init=False, repr=False, compare=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> "GuardCapability":
        return GuardCapability(self.guard)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        conversation = self._conversation = Conversation.join(self.guard, ctx.conversation_id)
        try:
            with conversation.run.activate():
                result = await handler()
        except BaseException as error:
            conversation.end(error=error)
            raise
        if isinstance(result.output, DeferredToolRequests):
            conversation.suspend()
        else:
            conversation.end(result.output)
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        conversation, run = self._conversation, self._conversation.run
        with conversation.shield():
            offered = request_context.model_request_parameters.function_tools
            tools = [{"name": tool.name, "parameters": tool.parameters_json_schema} for tool in offered]
            conversation.catch_up(list(_history(request_context.messages)), tools)
        hint = run.take_hint()
        run.before_model()
        if conversation.replaying:
            request_context = replace(request_context, model=_recorded_model(run))
        *earlier, last = request_context.messages
        if hint is None or not isinstance(last, parts.ModelRequest):
            return request_context
        hinted = [*last.parts, parts.UserPromptPart(hint)]
        return replace(request_context, messages=[*earlier, replace(last, parts=hinted)])

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: parts.ModelResponse
    ) -> parts.ModelResponse:
        conversation = self._conversation
        outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
        reply = conversation.hear(lambda heard: _reply(heard, outputs), response)
        if reply is None or reply.calls or request_context.streaming:
            return response
        review = await conversation.run.areview(reply.text)
        if not review.repair:
            return response
        if review.hint is None:
            conversation.run.before_model()
            raise RetryModelRequest
        ctx.enqueue(review.hint)  # forces one more request, and unlike ModelRetry spends none of the user's retries
        return response

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: parts.ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        conversation, run = self._conversation, self._conversation.run
        admission = await run.aadmit(call.tool_call_id, call.tool_name, call.args_as_json_str())
        if not admission.allowed:
            return _instead(admission)
        try:
            with conversation.inside_tool():
                value = await handler(args)
        except (ApprovalRequired, CallDeferred):
            conversation.pause(call.tool_call_id)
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
            yield Generation(message.text or "")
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
    return Generation(
        answer or response.text or "",
        calls,
        Usage(counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.cache_write_tokens),
        model=response.model_name,
        finish_reason="stop" if answer and not calls else finish_reason(response.finish_reason),
    )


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
