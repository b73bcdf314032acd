"""The OpenAI Agents SDK: ``runner = GuardedRunner(guard)``, used as `agents.Runner` is."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import agents
import httpx2
import openai
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.run_config import CallModelData, ModelInputData
from msgspec import structs
from openai.types.responses import ResponseOutputMessage, ResponseOutputText, ResponseTextDeltaEvent

from offrail.formats.parsing.messages import read_messages, read_reply
from offrail.guard import callbacks
from offrail.guard.callbacks import Work, arun
from offrail.guard.guard import Guard
from offrail.guard.stops import Halted
from offrail.integrations._apis import Responses
from offrail.integrations._client import intercepted, stand_in_provider
from offrail.integrations._conversation import AGAIN, Abandoned, Asides, Conversation
from offrail.integrations._sdk_tools import GATE, ToolGate, install, put_gate
from offrail.integrations._usage import send_with_usage
from offrail.model.events import Generation, Handoff, Prompt, Usage

__all__ = ["GuardedRunner"]

_Result = agents.RunResult | agents.RunResultStreaming
_R = TypeVar("_R", agents.RunResult, agents.RunResultStreaming)
_GUARDRAIL_RESULTS = [f"{kind}_guardrail_results" for kind in ("input", "output", "tool_input", "tool_output")]
_NO_ID = FAKE_RESPONSES_ID  # which the SDK leaves out of a request
_loops = threading.local()


class GuardedRunner:
    """Each call is one run of the guard. A halt raises `offrail.Halted` once every call has its output."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        install()

    async def run(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        try:
            joined = Conversation.join(self._guard, _config(options).group_id, asynchronous=True)
            invocation = _Invocation(self._guard, await arun(joined), input, options)
        except Halted as stop:
            return await agents.Runner.run(_refusing(starting_agent, stop), input, **_without_model(options))
        try:
            with invocation.active():
                result = await invocation.run(starting_agent, input)
        except BaseException as error:
            await invocation.end(None, error)
            raise
        await invocation.end(result)
        return result

    def run_sync(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        """The thread keeps its event loop, to which a client's open connections belong."""
        if not hasattr(_loops, "runner"):
            _loops.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            weakref.finalize(_loops.runner, _loops.runner.get_loop().close)
        runner: asyncio.Runner = _loops.runner
        return runner.run(self.run(starting_agent, input, **options), context=copy_context())

    def run_streamed(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResultStreaming:
        """The final answer is checked but not repaired, as the user has already seen it."""
        try:
            joined = Conversation.join(self._guard, _config(options).group_id, asynchronous=False, deferred=True)
            invocation = _Invocation(self._guard, callbacks.run(joined), input, options)
        except Halted as stop:
            return agents.Runner.run_streamed(_refusing(starting_agent, stop), input, **_without_model(options))
        try:
            with invocation.active():
                result = agents.Runner.run_streamed(starting_agent, input, **invocation.options)
        except BaseException as error:
            callbacks.run(invocation.conversation.end(error=error, asynchronous=False))
            raise
        invocation.follow(result)
        return result


class _Stopped(agents.AgentsException):
    """A halt that has a reply. The SDK puts the run so far on exceptions of its own kind."""


class _Invocation(agents.RunHooks[Any]):
    """One call of the runner. It is the guard's hooks too, which call the user's own."""

    def __init__(self, guard: Guard, conversation: Conversation, input: Any, options: dict[str, Any]) -> None:
        self.conversation = conversation
        self._gate = ToolGate(guard, conversation)
        self._hooks = options.get("hooks") or agents.RunHooks()
        self._session: Any = options.get("session")
        self._asides: Asides[Any] = Asides()
        self._waiting: list[Any] | None = None  # the rejected answer and the hint, until the next request
        config = _config(options)
        self._input_filter = config.call_model_input_filter
        config = replace(config, call_model_input_filter=self._before_model)
        if conversation.replaying:
            config.model = _stand_in(conversation.run.recorded_reply)
        self.options: dict[str, Any] = options | {"hooks": self, "run_config": config}
        for name in ("on_llm_start", "on_agent_start", "on_agent_end", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._hooks, name))
        with conversation.shield():
            _ask_for_usage(config.model)
            # A state that was stored may hold tools that no guarded run has listed yet.
            for asked in getattr(getattr(input, "_last_processed_response", None), "functions", ()):
                put_gate(asked.function_tool)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = GATE.set(self._gate)
        try:
            with self.conversation.run.activate():
                yield
        finally:
            GATE.reset(token)

    async def run(self, agent: agents.Agent[Any], input: Any) -> agents.RunResult:
        conversation, earlier = self.conversation, None
        while True:
            try:
                result = _joined(earlier, await agents.Runner.run(agent, input, **self.options))
            except _Stopped as stopped:
                return await self._say(_joined(earlier, _result_of(stopped)))
            reply = conversation.reply
            if result.interruptions or (reply is not None and not reply.calls and not reply.is_answer):
                return result
            try:
                review = await conversation.run.areview(conversation.as_heard(result.final_output))
            except Halted:
                await self._withdraw(result)
                if not self._graceful(result.last_agent):
                    raise
                return await self._say(result)
            if not review.repair:
                return result
            rejected = await self._withdraw(result)
            hint = review.hint or (AGAIN if self.options.get("conversation_id") else None)
            if hint is not None:
                conversation.run.observe(Prompt("monitor", hint))
            self._waiting = [*rejected, {"role": "user", "content": hint}] if hint else []
            earlier, agent, input = result, result.last_agent, result.to_input_list()
            if self.options.get("context") is None:  # it came with a stored state
                self.options["context"] = result.context_wrapper.context
            if self._session is not None:
                input = []
            elif self.options.get("conversation_id"):  # the provider has kept the rest, and will keep the hint
                input, self._waiting = self._waiting[-1:], []

    def follow(self, result: agents.RunResultStreaming) -> None:
        """End the run with the SDK's own task, whether or not anyone reads the events."""
        events, loop = result.stream_events, result.run_loop_task
        assert loop is not None

        async def end() -> None:
            try:
                await asyncio.wait([loop])
            except asyncio.CancelledError:
                await self.end(None, Abandoned())
                raise
            error = Abandoned() if loop.cancelled() else loop.exception()
            if isinstance(error, _Stopped):
                await self._say(result)
            elif error is None and not result.interruptions:
                await arun(self.conversation.review(asynchronous=True, repairs=False))
            await self.end(result, error)

        async def stream_events() -> AsyncIterator[agents.StreamEvent]:
            try:
                async with aclosing(events()) as source:  # type: ignore[type-var]
                    async for event in source:
                        yield event
            except _Stopped:
                await ending
                place = {"content_index": 0, "output_index": 0, "sequence_number": 0, "logprobs": []}
                text = {"type": "response.output_text.delta", "item_id": _NO_ID, "delta": result.final_output}
                yield agents.RawResponsesStreamEvent(ResponseTextDeltaEvent.model_validate(place | text))
                yield agents.RunItemStreamEvent("message_output_created", result.new_items[-1])
            finally:
                if loop.done():
                    await ending

        ending = asyncio.create_task(end())
        vars(result)["stream_events"] = stream_events

    async def end(self, result: _Result | None, error: BaseException | None = None) -> None:
        conversation, reply = self.conversation, self.conversation.reply
        await conversation.started()
        await self._gate.end_inner()
        if error is None and result is not None and result.interruptions:
            await arun(conversation.suspend())
        else:
            paused = reply is not None and not reply.calls and not reply.is_answer
            answer = None if result is None or paused else result.final_output
            await arun(conversation.end(answer, error, asynchronous=True))

    async def on_llm_end(self, context: Any, agent: agents.Agent[Any], response: agents.ModelResponse) -> None:
        self.conversation.hear(partial(_reply, agent=agent), response)
        await self._hooks.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: agents.Agent[Any], to_agent: agents.Agent[Any]) -> None:
        self.conversation.run.observe(Handoff(from_agent.name, to_agent.name))
        await self._hooks.on_handoff(context, from_agent, to_agent)

    async def _before_model(self, data: CallModelData[Any]) -> ModelInputData:
        request = data.model_data
        if self._input_filter is not None:
            filtered = self._input_filter(data)
            request = await filtered if inspect.isawaitable(filtered) else filtered
        conversation = self.conversation
        await conversation.started()
        if self._gate.inside_a_tool(request.input):  # an agent used as a tool inherits this filter, but not the hooks
            if (stop := conversation.run.halted) is not None:
                raise stop.again()
            return request
        await self._gate.end_inner()
        with conversation.shield():
            _ask_for_usage(data.agent.model)
            if self.options.get("previous_response_id") or self.options.get("conversation_id"):
                conversation.kept_elsewhere()
        system = [Prompt("system", request.instructions)] if request.instructions else []
        history = request.input if self._waiting is None else []  # a repair brings nothing new
        await arun(conversation.catch_up(lambda: [*system, *read_messages(history)], asynchronous=True))
        try:
            hints = [{"role": "user", "content": hint} for hint in conversation.before_model()]
        except Halted as stop:
            if self._graceful(data.agent):
                raise _Stopped(str(stop)) from stop
            raise
        self._asides.add(request.input, [*(self._waiting or ()), *hints])
        self._waiting = None
        return replace(request, input=self._asides.within(request.input))

    def _graceful(self, agent: agents.Agent[Any]) -> bool:
        stop = self.conversation.run.halted
        return stop is not None and stop.reply is not None and agent.output_type in (None, str)

    async def _say(self, result: _R) -> _R:
        """End the result with the reply that is configured for a halt."""
        stop = self.conversation.run.halted
        assert stop is not None
        content = ResponseOutputText(type="output_text", text=stop.reply or "", annotations=[])
        message = ResponseOutputMessage(
            type="message", id=_NO_ID, role="assistant", status="completed", content=[content]
        )
        result.new_items = [*result.new_items, agents.MessageOutputItem(result.last_agent, message)]
        result.final_output = stop.reply
        if self._session is not None:
            await self._session.add_items([{"role": "assistant", "content": stop.reply}])
        return result

    async def _withdraw(self, result: agents.RunResult) -> list[Any]:
        """Take the final message, and the reasoning before it, out of the result and the session."""
        kept = list(result.new_items)
        while kept and isinstance(kept[-1], agents.MessageOutputItem | agents.ReasoningItem):
            kept.pop()
        rejected = [item.to_input_item() for item in result.new_items[len(kept) :]]
        result.new_items = kept
        for _ in rejected if self._session is not None else ():
            item = await self._session.pop_item()
            if item is not None and item.get("role") != "assistant" and item.get("type") != "reasoning":
                await self._session.add_items([item])  # this session does not keep all that the result has
                break
        return rejected


def _config(options: dict[str, Any]) -> agents.RunConfig:
    config = options.get("run_config") or agents.RunConfig()
    return agents.RunConfig(**config) if isinstance(config, dict) else config


def _stand_in(reply: Callable[[], Generation | None]) -> agents.Model:
    http_client = httpx2.AsyncClient(transport=stand_in_provider(Responses(), reply))
    client = openai.AsyncOpenAI(base_url="http://recording.invalid", api_key="none", http_client=http_client)
    return agents.OpenAIResponsesModel("recorded", client)


def _refusing(agent: agents.Agent[Any], stop: Halted) -> agents.Agent[Any]:
    """An agent that only gives the reply of a breaker that is open."""
    if stop.reply is None or agent.output_type not in (None, str):
        raise stop
    return agent.clone(model=_stand_in(lambda: Generation(stop.reply)), tools=[], mcp_servers=[], handoffs=[])


def _without_model(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"run_config": replace(_config(options), model=None)}


def _ask_for_usage(model: Any) -> None:
    """The SDK asks only OpenAI itself for the usage of a stream of Chat Completions."""

    def work(client: Any, send: Callable[..., Any], options: Any, streamed: bool) -> Work[Any]:
        def sending(options: Any) -> Work[Any]:
            return (yield partial(send, client, options=options))

        if streamed and GATE.get() is not None:
            return (yield from send_with_usage(client, options, sending))[0]
        return (yield from sending(options))

    if isinstance(model, agents.OpenAIChatCompletionsModel) and type(model._client) is openai.AsyncOpenAI:
        model._client = intercepted(model._client, work)


def _result_of(stopped: _Stopped) -> agents.RunResult:
    data = stopped.run_data
    assert data is not None
    found: dict[str, Any] = {name: getattr(data, name) for name in _GUARDRAIL_RESULTS}
    return agents.RunResult(
        data.input,
        data.new_items,
        data.raw_responses,
        None,
        **found,
        context_wrapper=data.context_wrapper,
        _last_agent=data.last_agent,
    )


def _joined(earlier: agents.RunResult | None, result: agents.RunResult) -> agents.RunResult:
    """A repair runs the agent again. Its result is that of the whole invocation."""
    if earlier is not None:
        result.input = earlier.input
        for name in ("new_items", "raw_responses", *_GUARDRAIL_RESULTS):
            setattr(result, name, [*getattr(earlier, name), *getattr(result, name)])
        if result.context_wrapper is not earlier.context_wrapper:
            result.context_wrapper.usage.add(earlier.context_wrapper.usage)
    return result


def _reply(response: agents.ModelResponse, agent: agents.Agent[Any]) -> Generation:
    counts = response.usage
    usage = Usage(counts.input_tokens, counts.output_tokens, counts.input_tokens_details.cached_tokens or 0)
    model = getattr(agent.model, "model", agent.model)
    return structs.replace(
        read_reply({"output": response.to_input_items()}),
        usage=usage if usage.input_tokens or usage.output_tokens else None,  # the provider gave none
        model=model if isinstance(model, str) else None,
    )
