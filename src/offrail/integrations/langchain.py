"""LangChain and LangGraph agents: ``create_agent(..., middleware=[GuardMiddleware(guard)])``."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NotRequired

import msgspec
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import default_tool_parser
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from pydantic import TypeAdapter

from offrail.formats.parsing.messages import merged, read_messages
from offrail.guard import callbacks
from offrail.guard.callbacks import Work
from offrail.guard.guard import Guard
from offrail.guard.stops import Halted
from offrail.integrations._conversation import Conversation, Unfinished
from offrail.model.events import Generation, Status, ToolCall, ToolResult

__all__ = ["GuardMiddleware"]


class _State(AgentState[Any]):
    offrail_run: NotRequired[Annotated[str, PrivateStateAttr]]


class GuardMiddleware(AgentMiddleware[_State, Any, Any]):
    """Each invocation of the agent is one run. A halt raises `offrail.Halted` once every call has its message."""

    state_schema = _State

    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self._guard = guard
        self._unfinished = Unfinished()

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        conversation = self._join()
        self._unfinished.put(conversation.run.id, conversation)
        return {"offrail_run": conversation.run.id}

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def after_agent(self, state: _State, runtime: Any) -> None:
        if conversation := self._unfinished.pop(state.get("offrail_run")):
            last = state["messages"][-1]
            conversation.end(str(last.text) if isinstance(last, AIMessage) else state.get("structured_response"))

    async def aafter_agent(self, state: _State, runtime: Any) -> None:
        self.after_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        conversation = self._conversation(request.state)

        def ask(added: list[Any]) -> ModelResponse[Any]:
            return _recorded(conversation, request) or handler(_extended(request, added))

        return callbacks.run(self._model(conversation, request, ask, asynchronous=False))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        conversation = self._conversation(request.state)

        async def ask(added: list[Any]) -> ModelResponse[Any]:
            return _recorded(conversation, request) or await handler(_extended(request, added))

        return await callbacks.arun(self._model(conversation, request, ask, asynchronous=True))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return callbacks.run(self._tool(request, partial(handler, request), asynchronous=False))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        async def invoke() -> Any:
            return await handler(request)

        return await callbacks.arun(self._tool(request, invoke, asynchronous=True))

    def _join(self) -> Conversation:
        thread = get_config().get("configurable", {}).get("thread_id")
        return Conversation.join(self._guard, None if thread is None else str(thread))

    def _conversation(self, state: Any) -> Conversation:
        """An agent that resumes from a checkpoint in another process goes on as a new run."""
        key = state.get("offrail_run")
        conversation = self._unfinished.get(key)
        if conversation is None or (conversation.over and not conversation.owned):
            conversation = self._join()
            self._unfinished.put(key, conversation)
        conversation.resume(self._guard)  # after an error, other middleware may try again
        return conversation

    def _model(
        self, conversation: Conversation, request: ModelRequest[Any], ask: Callable[..., Any], asynchronous: bool
    ) -> Work[ModelResponse[Any]]:
        with conversation.shield():
            messages = [request.system_message, *request.messages] if request.system_message else request.messages
            tools = [convert_to_openai_tool(tool) for tool in request.tools]
            conversation.catch_up(read_messages([message.model_dump() for message in messages]), tools)

        def unreadable(response: ModelResponse[Any]) -> bool:
            """LangChain neither runs nor answers a call whose arguments are no JSON."""
            return conversation.enforcing and bool(_message(response).invalid_tool_calls)

        try:
            response, added = yield from conversation.exchange(ask, _reply, asynchronous=asynchronous, gated=unreadable)
        except GraphBubbleUp:
            raise
        except BaseException as error:
            conversation.end(error=error)
            raise
        for call in conversation.run.pending:  # each is admitted anew when LangChain runs it
            conversation.run.release(call.id)
        return ModelResponse([*_messages(added), *response.result], response.structured_response)

    def _tool(self, request: ToolCallRequest, invoke: Callable[[], Any], asynchronous: bool) -> Work[Any]:
        conversation, call = self._conversation(request.state), request.tool_call
        run, call_id = conversation.run, call["id"] or ""
        admission = yield partial(run.aadmit if asynchronous else run.admit, call_id, call["name"], call["args"])
        if not admission.allowed:
            substitute = admission.substitute
            if substitute is not None and substitute.error is not None:  # in a replay or a drill
                conversation.end(error=substitute.error)
                raise substitute.error
            return _refusal(request, admission.text, failed=substitute is None or substitute.status is Status.ERROR)
        try:
            with conversation.inside_tool():
                result = yield invoke
        except GraphBubbleUp:
            conversation.pause(call_id)
            raise
        except Halted as stop:  # from a child run or a decorated function; the call still needs its message
            result = _refusal(request, str(stop), failed=True)
        except BaseException as error:
            yield partial(run.aerror if asynchronous else run.error, call_id, error)
            conversation.end(error=error)
            raise
        if isinstance(result, ToolMessage):  # a Command's message is recorded with the next request
            failed = result.status == "error"
            yield partial(run.aresult if asynchronous else run.result, call_id, str(result.text), is_error=failed)
        return result


def _refusal(request: ToolCallRequest, text: str, failed: bool) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error" if failed else "success")


def _message(response: ModelResponse[Any]) -> AIMessage:
    return next(each for each in response.result if isinstance(each, AIMessage))


def _reply(response: ModelResponse[Any]) -> Generation:
    message = _message(response)
    reply = merged(read_messages([message.model_dump()]))
    if response.structured_response is not None and message.tool_calls:
        # Structured output is asked for as a call of a tool that does not exist. Its arguments are the answer.
        return msgspec.structs.replace(reply, text=reply.calls[-1].arguments, calls=(), finish_reason="stop")
    broken = [ToolCall(c["id"] or "", c["name"] or "", c["args"] or "") for c in message.invalid_tool_calls]
    known = {call.id for call in reply.calls}
    return msgspec.structs.replace(reply, calls=(*reply.calls, *(call for call in broken if call.id not in known)))


def _recorded(conversation: Conversation, request: ModelRequest[Any]) -> ModelResponse[Any] | None:
    reply = conversation.run.recorded_reply()
    if reply is None:
        return None
    text = reply.text or ""
    written = [{"id": call.id, "function": {"name": call.tool, "arguments": call.arguments}} for call in reply.calls]
    calls, broken = default_tool_parser(written)
    schema = getattr(request.response_format, "schema", None)
    structured = None
    if schema is not None and not reply.calls:
        with suppress(ValueError):  # the model wrote prose
            structured = TypeAdapter(Any if isinstance(schema, dict) else schema).validate_json(text)
    return ModelResponse([AIMessage(text, tool_calls=calls, invalid_tool_calls=broken)], structured)


def _messages(added: Sequence[Any]) -> Iterator[BaseMessage]:
    for item in added:
        if isinstance(item, str):
            yield HumanMessage(item)
        elif isinstance(item, ToolResult):
            yield ToolMessage(item.text or "", tool_call_id=item.call_id, status="error")
        else:
            yield from item.result


def _extended(request: ModelRequest[Any], added: Sequence[Any]) -> ModelRequest[Any]:
    messages: list[Any] = [*request.messages, *_messages(added)]
    return request.override(messages=messages) if added else request
