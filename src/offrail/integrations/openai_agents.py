"""The OpenAI Agents SDK: ``runner = GuardedRunner(guard)``, used as `agents.Runner` is."""

import asyncio
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import agents
import httpx2
import openai
from agents.run_config import CallModelData, ModelInputData
from msgspec import structs

from offrail.engine.hints import PREFIX
from offrail.formats.parsing.messages import merged, read_messages
from offrail.guard.guard import Guard
from offrail.guard.ledger import leaves_doubt
from offrail.integrations._apis import Responses
from offrail.integrations._client import recorded_provider
from offrail.integrations._conversation import Abandoned, Conversation
from offrail.model.events import Generation, Handoff, Prompt, Usage

__all__ = ["GuardedRunner"]

_CONVERSATION: ContextVar[Conversation | None] = ContextVar("offrail_conversation", default=None)


class GuardedRunner:
    """Each call is one run of the guard. A halt raises `offrail.Halted` once every call has its output."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def run(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        conversation, options = self._begin(options)
        token = _CONVERSATION.set(conversation)
        try:
            with conversation.run.activate():
                result = await agents.Runner.run(starting_agent, input, **options)
                while (
                    not result.interruptions and (review := await conversation.run.areview(result.final_output)).repair
                ):
                    again = _input_again(result, review.hint, options)
                    result = await agents.Runner.run(result.last_agent, again, **options)
        except BaseException as error:
            conversation.end(error=error)
            raise
        finally:
            _CONVERSATION.reset(token)
        _conclude(conversation, result)
        return result

    def run_sync(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        return asyncio.run(self.run(starting_agent, input, **options))

    def run_streamed(self, starting_agent: agents.Agent[Any], input: Any, **options: Any) -> agents.RunResultStreaming:
        """The final answer is checked but not repaired, as the user has already seen it."""
        conversation, options = self._begin(options)
        token = _CONVERSATION.set(conversation)
        try:
            with conversation.run.activate():
                result = agents.Runner.run_streamed(starting_agent, input, **options)
        finally:
            _CONVERSATION.reset(token)

        def end(task: "asyncio.Task[Any]") -> None:
            if error := Abandoned() if task.cancelled() else task.exception():
                conversation.end(error=error)
            else:
                _conclude(conversation, result)

        assert result.run_loop_task is not None
        result.run_loop_task.add_done_callback(end)
        return result

    def _begin(self, options: dict[str, Any]) -> tuple[Conversation, dict[str, Any]]:
        config = options.get("run_config") or agents.RunConfig()
        config = agents.RunConfig(**config) if isinstance(config, dict) else config
        conversation = Conversation.join(self._guard, config.group_id)
        hooks = _Hooks(conversation, options.get("hooks"), config.call_model_input_filter)
        run_config = replace(config, call_model_input_filter=hooks.before_model)
        if conversation.replaying:
            recorded = httpx2.AsyncClient(transport=recorded_provider(conversation.run, Responses()))
            client = openai.AsyncOpenAI(base_url="http://recording.invalid", api_key="none", http_client=recorded)
            run_config.model = agents.OpenAIResponsesModel("recorded", client)
        return conversation, options | {"hooks": hooks, "run_config": run_config}


class _Hooks(agents.RunHooks[Any]):
    """The guard's hooks, which call the user's own too."""

    def __init__(self, conversation: Conversation, hooks: agents.RunHooks[Any] | None, input_filter: Any) -> None:
        self._conversation = conversation
        self._hooks = hooks or agents.RunHooks()
        self._input_filter = input_filter
        for name in ("on_llm_start", "on_agent_start", "on_agent_end", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._hooks, name))

    async def before_model(self, data: CallModelData[Any]) -> ModelInputData:
        request = data.model_data
        if self._input_filter is not None:
            filtered = self._input_filter(data)
            request = await filtered if inspect.isawaitable(filtered) else filtered
        conversation, run = self._conversation, self._conversation.run
        if _inside_a_tool(conversation, request):  # an agent used as a tool inherits this filter, but not the hooks
            return request
        with conversation.shield():
            for tool in data.agent.tools:
                _put_gate(tool)
            system = [Prompt("system", request.instructions)] if request.instructions else []
            conversation.catch_up([*system, *read_messages(request.input)])
        hint = run.take_hint()
        run.before_model()
        return replace(request, input=[*request.input, {"role": "user", "content": hint}]) if hint else request

    async def on_llm_end(self, context: Any, agent: agents.Agent[Any], response: agents.ModelResponse) -> None:
        self._conversation.hear(lambda heard: _reply(heard, agent), response)
        await self._hooks.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: agents.Agent[Any], to_agent: agents.Agent[Any]) -> None:
        self._conversation.run.observe(Handoff(from_agent.name, to_agent.name))
        await self._hooks.on_handoff(context, from_agent, to_agent)


def _conclude(conversation: Conversation, result: agents.RunResult | agents.RunResultStreaming) -> None:
    if result.interruptions:
        conversation.suspend()
    else:
        conversation.end(result.final_output)


def _inside_a_tool(conversation: Conversation, request: ModelInputData) -> bool:
    pending = {call.id for call in conversation.run.pending}
    return bool(pending) and pending.isdisjoint(item.get("call_id") for item in request.input)


def _waiting(context: Any) -> Conversation | None:
    """The guarded conversation whose model asked for this call, if there is one."""
    conversation = _CONVERSATION.get()
    pending = conversation.run.pending if conversation else ()
    return conversation if any(call.id == context.tool_call_id for call in pending) else None


@agents.tool_input_guardrail(name="offrail")
async def _admit(data: agents.ToolInputGuardrailData) -> agents.ToolGuardrailFunctionOutput:
    conversation, context = _CONVERSATION.get(), data.context
    # A call that a person approved resumes with no model reply before it.
    if conversation is not None and (_waiting(context) or not conversation.begun):
        admission = await conversation.run.aadmit(context.tool_call_id, context.tool_name, context.tool_arguments)
        if not admission.allowed:
            return agents.ToolGuardrailFunctionOutput.reject_content(admission.text)
    return agents.ToolGuardrailFunctionOutput.allow()


@agents.tool_output_guardrail(name="offrail")
async def _record(data: agents.ToolOutputGuardrailData) -> agents.ToolGuardrailFunctionOutput:
    if conversation := _waiting(data.context):
        call_id = data.context.tool_call_id
        error = conversation.hidden_errors.pop(call_id, None)
        if error is not None and leaves_doubt(error):
            await conversation.run.aerror(call_id, error)
        else:
            await conversation.run.aresult(call_id, data.output, is_error=error is not None)
    return agents.ToolGuardrailFunctionOutput.allow()


def _put_gate(tool: agents.Tool) -> None:
    """Only a tool's own guardrails can refuse one call. Outside a guarded run these two do nothing."""
    if isinstance(tool, agents.FunctionTool) and _admit not in (tool.tool_input_guardrails or ()):
        tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), _admit]
        tool.tool_output_guardrails = [_record, *(tool.tool_output_guardrails or ())]
        invoker: Any = tool.on_invoke_tool
        if hasattr(invoker, "_on_handled_error"):
            invoker._on_handled_error = partial(_note_error, invoker._on_handled_error)


def _note_error(report: Callable[..., None], tool: Any, error: Exception, arguments: str, context: Any) -> None:
    """The SDK turns every exception into the same sentence, and has no public hook that tells a timeout from it."""
    if conversation := _waiting(context):
        conversation.hidden_errors[context.tool_call_id] = error
    report(tool, error, arguments, context)


def _reply(response: agents.ModelResponse, agent: agents.Agent[Any]) -> Generation:
    counts = response.usage
    usage = Usage(counts.input_tokens, counts.output_tokens, counts.input_tokens_details.cached_tokens or 0)
    model = getattr(agent.model, "model", agent.model)
    reply = merged(read_messages(response.to_input_items()))
    return structs.replace(reply, usage=usage, model=model if isinstance(model, str) else None)


def _input_again(result: agents.RunResult, hint: str | None, options: dict[str, Any]) -> list[Any]:
    """With no hint, the answer is dropped. Where a session or the provider keeps it, it cannot be."""
    if any(options.get(name) for name in ("session", "conversation_id")):
        return [{"role": "user", "content": hint or f"{PREFIX} Answer again."}]
    items = result.to_input_list()
    return items[:-1] if hint is None else [*items, {"role": "user", "content": hint}]
