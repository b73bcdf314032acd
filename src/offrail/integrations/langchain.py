"""LangChain and LangGraph agents: ``create_agent(..., middleware=[GuardMiddleware(guard)])``."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, NotRequired, cast
from uuid import uuid4
from weakref import WeakKeyDictionary

import msgspec
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import default_tool_parser
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from pydantic import TypeAdapter

from offrail.formats.parsing.messages import merged, read_messages
from offrail.guard import callbacks
from offrail.guard.callbacks import Work
from offrail.guard.guard import Guard
from offrail.guard.stops import Halted
from offrail.integrations._conversation import Asides, Conversation, Unfinished
from offrail.integrations._usage import with_usage
from offrail.model.events import PAUSED, Generation, Status, ToolCall, ToolResult

__all__ = ["GuardMiddleware"]

_Response = ModelResponse[Any]


class _State(AgentState[Any]):
    offrail_run: NotRequired[Annotated[str | None, PrivateStateAttr]]


@dataclass
class _Memory:
    """What is kept beside a conversation's history."""

    asides: Asides[BaseMessage] = field(default_factory=Asides)
    results: dict[str, Any] = field(default_factory=dict)  # of the newest reply's calls, by id
    interrupted: bool = False  # one of those calls, so that LangGraph will run its node again


class GuardMiddleware(AgentMiddleware[_State, Any, Any]):
    """Each invocation of the agent is one run. A halt raises `offrail.Halted` once every call has its message.

    In a graph of your own, use `model` and `tool_node`.
    """

    state_schema = _State

    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self._guard = guard
        self._unfinished = Unfinished()
        self._memories: WeakKeyDictionary[Conversation, _Memory] = WeakKeyDictionary()

    def model(self, model: Runnable[Any, Any]) -> Runnable[Any, AIMessage]:
        """A chat model, with its tools bound, under the guard. A run lasts until it replies with no call."""

        def invoke(messages: Any, config: RunnableConfig, **options: Any) -> AIMessage:
            return callbacks.run(self._turn(model, messages, config, options, asynchronous=False))

        async def ainvoke(messages: Any, config: RunnableConfig, **options: Any) -> AIMessage:
            return await callbacks.arun(self._turn(model, messages, config, options, asynchronous=True))

        return RunnableLambda(invoke, ainvoke, name="GuardedModel")

    def tool_node(self, tools: Sequence[Any], **options: Any) -> ToolNode:
        """A `ToolNode` whose calls pass the gate. A denied call gets the reason as its message."""
        return ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options)

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return callbacks.run(self._begin(asynchronous=False))

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await callbacks.arun(self._begin(asynchronous=True))

    def after_agent(self, state: _State, runtime: Any) -> None:
        callbacks.run(self._end(state, asynchronous=False))

    async def aafter_agent(self, state: _State, runtime: Any) -> None:
        await callbacks.arun(self._end(state, asynchronous=True))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], _Response]
    ) -> _Response:
        return callbacks.run(self._model(request, handler, asynchronous=False))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[_Response]]
    ) -> _Response:
        async def call(request: ModelRequest[Any]) -> _Response:
            return await handler(request)

        return await callbacks.arun(self._model(request, call, asynchronous=True))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return callbacks.run(self._tool(request, partial(handler, request), asynchronous=False))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        async def invoke() -> Any:
            return await handler(request)

        return await callbacks.arun(self._tool(request, invoke, asynchronous=True))

    def _begin(self, asynchronous: bool) -> Work[dict[str, Any]]:
        try:
            conversation = yield from Conversation.join(self._guard, _thread(), asynchronous=asynchronous)
        except Halted as stop:
            if stop.reply is None:
                raise
            return {"offrail_run": uuid4().hex}  # the model's turn asks the breaker again, and gives the reply
        self._unfinished.put(conversation.run.id, conversation)
        return {"offrail_run": conversation.run.id}

    def _end(self, state: _State, asynchronous: bool) -> Work[None]:
        if conversation := self._unfinished.pop(state.get("offrail_run")):
            last, reply = state["messages"][-1], conversation.reply
            answer = str(last.text) if isinstance(last, AIMessage) else state.get("structured_response")
            paused = reply is not None and not reply.calls and not reply.is_answer
            yield from conversation.end(None if paused else answer, asynchronous=asynchronous)

    def _find(self, key: object, asynchronous: bool, answered: Sequence[str] = ()) -> Work[Conversation]:
        """An agent that resumes from a checkpoint in another process goes on as a new run."""
        conversation = self._unfinished.get(key)
        if conversation is None or (conversation.over and not conversation.owned):
            conversation = yield from Conversation.join(self._guard, _thread(), answered, asynchronous=asynchronous)
            if key is not None:
                self._unfinished.put(key, conversation)
        yield from conversation.resume(self._guard, asynchronous=asynchronous)  # other middleware may try again
        return conversation

    def _model(self, request: ModelRequest[Any], handler: Callable[..., Any], asynchronous: bool) -> Work[_Response]:
        def call(model: Any, messages: list[Any]) -> Callable[[], Any]:
            return partial(handler, request.override(model=model, messages=messages))

        try:
            conversation = yield from self._find(request.state.get("offrail_run"), asynchronous)
            return (yield from self._exchange(conversation, request, call, asynchronous))
        except Halted as stop:
            if stop.reply is None or request.response_format is not None:
                raise
            return ModelResponse([AIMessage(stop.reply)])

    def _turn(
        self, model: Any, given: Any, config: RunnableConfig, options: dict[str, Any], asynchronous: bool
    ) -> Work[AIMessage]:
        """The state of such a graph has no place for the run, which is therefore known by its open calls."""
        listed = given.to_messages() if isinstance(given, PromptValue) else [given] if isinstance(given, str) else given
        messages: list[Any] = convert_to_messages(listed)
        last = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
        answered = [call["id"] or "" for call in last.tool_calls] if last else []
        keys = [self._key(call_id) for call_id in answered or [PAUSED] * (last is not None and last is messages[-1])]
        if messages and isinstance(messages[-1], HumanMessage) and (old := self._unfinished.get(next(iter(keys), 0))):
            keys = [] if old.run.halted else keys  # a new request is a new run
        request = ModelRequest(model=model, messages=messages, tools=getattr(model, "kwargs", {}).get("tools") or [])

        def call(model: Any, messages: list[Any]) -> Callable[[], Any]:
            async def ainvoke() -> _Response:
                return ModelResponse([await model.ainvoke(messages, config, **options)])

            return ainvoke if asynchronous else lambda: ModelResponse([model.invoke(messages, config, **options)])

        try:
            conversation = yield from self._find(next(iter(keys), None), asynchronous, answered)
            response = yield from self._exchange(conversation, request, call, asynchronous)
        except Halted as stop:
            if stop.reply is None:
                raise
            return AIMessage(stop.reply)
        for key in keys:
            self._unfinished.pop(key)
        message: AIMessage = next(each for each in reversed(response.result) if isinstance(each, AIMessage))
        reply = conversation.reply
        awaited = [call["id"] for call in message.tool_calls] or [PAUSED] * bool(
            reply and reply.finish_reason == PAUSED
        )
        for call_id in awaited:
            self._unfinished.put(self._key(call_id), conversation)
        if not awaited:
            yield from conversation.end(reply.text if reply and reply.is_answer else None, asynchronous=asynchronous)
        return message

    def _key(self, call_id: str | None) -> object:
        run = self._guard.current()
        return run and run.id, _thread(), call_id

    def _exchange(
        self,
        conversation: Conversation,
        request: ModelRequest[Any],
        call: Callable[[Any, list[Any]], Callable[[], Any]],
        asynchronous: bool,
    ) -> Work[_Response]:
        memory = self._memories.setdefault(conversation, _Memory())
        memory.results, memory.interrupted = {}, False
        messages, tools = [request.system_message, *request.messages], None
        with conversation.shield():
            tools = [*map(_definition, request.tools)]
        yield from conversation.catch_up(
            lambda: read_messages([each.model_dump() for each in messages if each]), tools, asynchronous=asynchronous
        )

        def attempt(added: list[Any]) -> Work[_Response]:
            shown = [*memory.asides.within(request.messages), *_messages(added)]
            return _recorded(conversation, request) or (
                yield from _counted(request.model, lambda model: call(model, shown))
            )

        async def ask_async(added: list[Any]) -> _Response:
            return await callbacks.arun(attempt(added))

        def unreadable(response: _Response) -> bool:
            """LangChain neither runs nor answers a call whose arguments are no JSON."""
            return conversation.enforcing and bool(_message(response).invalid_tool_calls)

        ask = ask_async if asynchronous else lambda added: callbacks.run(attempt(added))
        repairs = not (conversation.enforcing and conversation.live and _streams_tokens())
        try:
            response, added = yield from conversation.exchange(
                ask, _reply, asynchronous=asynchronous, gated=unreadable, repairs=repairs
            )
        except GraphBubbleUp:
            raise
        except BaseException as error:
            yield from conversation.end(error=error, asynchronous=asynchronous)
            raise
        run = conversation.run
        for pending in run.pending:  # each is admitted anew when LangChain runs it
            yield partial(run.arelease if asynchronous else run.release, pending.id)
        # What the provider ran for a rejected answer has happened, and the history has to show it.
        kept = [
            item for item in added if isinstance(item, ModelResponse) and _reply(item).hosted and not _reply(item).calls
        ]
        if not kept:
            memory.asides.add(request.messages, [*_messages(added)])
        return ModelResponse([*_messages(kept), *response.result], response.structured_response)

    def _tool(self, request: ToolCallRequest, invoke: Callable[[], Any], asynchronous: bool) -> Work[Any]:
        call, call_id = request.tool_call, request.tool_call["id"] or ""
        key = (request.state.get("offrail_run") if isinstance(request.state, dict) else None) or self._key(call_id)
        # With no guarded model before it, as after a resume elsewhere, a call is watched as a decorated function's is.
        alone = not isinstance(key, str) and self._unfinished.get(key) is None
        conversation = (
            Conversation(self._guard._find_run(), owned=False) if alone else (yield from self._find(key, asynchronous))
        )
        run, memory = conversation.run, self._memories.setdefault(conversation, _Memory())
        if memory.interrupted and conversation.enforcing and call_id in memory.results:
            return memory.results[call_id]
        destructive = bool((getattr(request.tool, "metadata", None) or {}).get("destructiveHint"))
        admit = run.aadmit if asynchronous else run.admit
        admission = yield partial(admit, call_id, call["name"], call["args"], destructive=destructive)
        if not admission.allowed:
            substitute = admission.substitute
            if substitute is not None and substitute.error is not None:  # in a replay or a drill
                yield from conversation.end(error=substitute.error, asynchronous=asynchronous)
                raise substitute.error
            if alone and admission.halted is not None:
                raise admission.halted
            return _refusal(request, admission.text, failed=substitute is None or substitute.status is Status.ERROR)
        try:
            with conversation.inside_tool():
                result = yield invoke
        except GraphBubbleUp:
            memory.interrupted = True
            yield from conversation.pause(call_id, asynchronous=asynchronous)
            raise
        except Halted as stop:  # from a child run or a decorated function; the call still needs its message
            result = _refusal(request, str(stop), failed=True)
        except BaseException as error:
            yield partial(run.aerror if asynchronous else run.error, call_id, error)
            yield from conversation.end(error=error, asynchronous=asynchronous)
            raise
        if (message := _answer_to(call_id, result)) is not None:
            failed = message.status == "error"
            yield partial(run.aresult if asynchronous else run.result, call_id, str(message.text), is_error=failed)
        if message is None or message.status != "error":
            memory.results[call_id] = result
        return result


def _definition(tool: Any) -> Any:
    """A provider's own tool keeps its type, by which it is known."""
    typed = isinstance(tool, dict) and tool.get("type") not in (None, "object")
    return tool if typed else convert_to_openai_tool(tool)


def _thread() -> str | None:
    thread = ensure_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _streams_tokens() -> bool:
    handlers = getattr(ensure_config().get("callbacks"), "handlers", ())
    return any(hasattr(handler, "tap_output_iter") for handler in handlers)


def _counted(model: Any, call: Callable[[Any], Callable[[], Any]]) -> Work[_Response]:
    """`ChatOpenAI` asks only OpenAI itself for the usage of a stream."""
    chat: Any = model.bound if isinstance(model, RunnableBinding) else model

    def send(asking: bool) -> Work[Any]:
        changed = chat.model_copy(update={"stream_usage": True}) if asking else chat
        return (yield call(changed if chat is model else model.model_copy(update={"bound": changed})))

    if getattr(chat, "stream_usage", True) is None and (_streams_tokens() or chat.streaming):
        return cast(_Response, (yield from with_usage((str(chat.openai_api_base), chat.model_name), send))[0])
    return cast(_Response, (yield call(model)))


def _answer_to(call_id: str, result: Any) -> ToolMessage | None:
    """A `Command` holds the message in its update, and may lead away from the model, which would have shown it."""
    update = getattr(result, "update", None)
    messages = update.get("messages") if isinstance(update, dict) else update if isinstance(update, list) else [result]
    answers = (each for each in messages or () if isinstance(each, ToolMessage) and each.tool_call_id == call_id)
    return result if isinstance(result, ToolMessage) else next(answers, None)


def _refusal(request: ToolCallRequest, text: str, failed: bool) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error" if failed else "success")


def _message(response: _Response) -> AIMessage:
    return next(each for each in response.result if isinstance(each, AIMessage))


def _reply(response: _Response) -> Generation:
    message = _message(response)
    reply = merged(read_messages([message.model_dump()]))
    if response.structured_response is not None and message.tool_calls:
        # Structured output is asked for as a call of a tool that does not exist. Its arguments are the answer.
        return msgspec.structs.replace(reply, text=reply.calls[-1].arguments, calls=(), finish_reason="stop")
    broken = [ToolCall(c["id"] or "", c["name"] or "", c["args"] or "") for c in message.invalid_tool_calls]
    known = {call.id for call in reply.calls}
    return msgspec.structs.replace(reply, calls=(*reply.calls, *(call for call in broken if call.id not in known)))


def _recorded(conversation: Conversation, request: ModelRequest[Any]) -> _Response | None:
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
