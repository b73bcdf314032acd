"""The same small agent in every framework. Each takes (guard, url, tools, prompt) and returns the final answer."""

import asyncio
import json
from functools import partial

import agents
import anthropic
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from offrail.integrations import anthropic as guarded_anthropic
from offrail.integrations import openai as guarded_openai
from offrail.integrations.langchain import GuardMiddleware
from offrail.integrations.openai_agents import GuardedRunner
from offrail.integrations.pydantic_ai import GuardCapability

SYSTEM = "You are a support agent."
TURNS = 30


def langchain_agent(guard, url, tools, outer=(), inner=(), **options):
    model = ChatOpenAI(model="scripted", base_url=url, api_key="none", max_retries=0)
    middleware = [*outer, GuardMiddleware(guard), *inner]
    return create_agent(model, tools, system_prompt=SYSTEM, middleware=middleware, **options)


def langchain(guard, url, tools, prompt, how):
    agent, request = langchain_agent(guard, url, tools), {"messages": [{"role": "user", "content": prompt}]}
    if how == "stream":
        states = [part for mode, part in agent.stream(request, stream_mode=["messages", "values"]) if mode == "values"]
        return states[-1]["messages"][-1].text
    state = asyncio.run(agent.ainvoke(request)) if how == "async" else agent.invoke(request)
    return state["messages"][-1].text


def graph_agent(guard, url, tools, **options):
    middleware = GuardMiddleware(guard)
    model = middleware.model(ChatOpenAI(model="scripted", base_url=url, api_key="none").bind_tools(tools))
    graph = StateGraph(MessagesState)
    graph.add_node(
        "model", (lambda state: [("system", SYSTEM), *state["messages"]]) | model | (lambda m: {"messages": m})
    )
    graph.add_node("tools", middleware.tool_node(tools))
    graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model").set_entry_point("model")
    return graph.compile(**options)


def langgraph(guard, url, tools, prompt, how):
    graph, request = graph_agent(guard, url, tools), {"messages": [{"role": "user", "content": prompt}]}
    return (asyncio.run(graph.ainvoke(request)) if how == "async" else graph.invoke(request))["messages"][-1].text


def sdk_agent(url, tools, responses=True, **options):
    client = openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    model = (agents.OpenAIResponsesModel if responses else agents.OpenAIChatCompletionsModel)("scripted", client)
    tools = [tool if isinstance(tool, agents.FunctionTool) else agents.function_tool(tool) for tool in tools]
    return agents.Agent(**{"name": "support", "instructions": SYSTEM, "model": model, "tools": tools} | options)


def openai_agents(guard, url, tools, prompt, how):
    agent, runner = sdk_agent(url, tools, how != "chat"), GuardedRunner(guard)

    async def streamed():
        result = runner.run_streamed(agent, prompt, max_turns=TURNS)
        async for _ in result.stream_events():
            pass
        return result

    return (
        asyncio.run(streamed()) if how == "stream" else runner.run_sync(agent, prompt, max_turns=TURNS)
    ).final_output


def pydantic_agent(guard, url, tools, **options):
    client = openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client))
    return pydantic_ai.Agent(model, instructions=SYSTEM, tools=tools, capabilities=[GuardCapability(guard)], **options)


def pydantic(guard, url, tools, prompt, how):
    agent = pydantic_agent(guard, url, tools)

    async def streamed():
        async with agent.run_stream(prompt) as result:
            return await result.get_output()

    return asyncio.run(streamed()) if how == "stream" else asyncio.run(agent.run(prompt)).output


def _use(tools, name, arguments):
    return json.dumps(next(tool for tool in tools if tool.__name__ == name)(**arguments))


def _asker(wrap, kinds, guard, url, how, create, stream, final):
    """One model call, in one of the four ways that a plain client has."""
    client = wrap(kinds["async" in how](base_url=url, api_key="none"), guard).with_options(max_retries=0)
    loop = asyncio.new_event_loop()

    async def ask_async(**request):
        if "stream" not in how:
            return await create(client)(**request)
        async with stream(client)(**request) as events:
            return await getattr(events, final)()

    def ask(**request):
        if "async" in how:
            return loop.run_until_complete(ask_async(**request))
        if "stream" not in how:
            return create(client)(**request)
        with stream(client)(**request) as events:
            return getattr(events, final)()

    return partial(ask, model="scripted")


def chat(guard, url, tools, prompt, how):
    kinds = (openai.OpenAI, openai.AsyncOpenAI)
    methods = (lambda c: c.chat.completions.create, lambda c: c.chat.completions.stream, "get_final_completion")
    ask = _asker(guarded_openai.wrap, kinds, guard, url, how, *methods)
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    for _ in range(TURNS):
        messages.append(message := ask(messages=messages).choices[0].message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = _use(tools, call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses(guard, url, tools, prompt, how):
    kinds = (openai.OpenAI, openai.AsyncOpenAI)
    methods = (lambda c: c.responses.create, lambda c: c.responses.stream, "get_final_response")
    ask = _asker(guarded_openai.wrap, kinds, guard, url, how, *methods)
    items = [{"role": "user", "content": prompt}]
    for _ in range(TURNS):
        response = ask(input=items, instructions=SYSTEM)
        items += response.output
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        for call in calls:
            result = _use(tools, call.name, json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def messages(guard, url, tools, prompt, how):
    kinds = (anthropic.Anthropic, anthropic.AsyncAnthropic)
    methods = (lambda c: c.messages.create, lambda c: c.messages.stream, "get_final_message")
    ask = _asker(guarded_anthropic.wrap, kinds, guard, url, how, *methods)
    turns = [{"role": "user", "content": prompt}]
    for _ in range(TURNS):
        content = ask(messages=turns, system=SYSTEM, max_tokens=100).content
        calls = [block for block in content if block.type == "tool_use"]
        if not calls:
            return content[0].text
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": _use(tools, c.name, c.input)} for c in calls]
        turns += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


WAYS = {
    langchain: ("sync", "async", "stream"),
    langgraph: ("sync", "async"),
    openai_agents: ("responses", "chat", "stream"),
    pydantic: ("async", "stream"),
    **dict.fromkeys((chat, responses, messages), ("sync", "async", "stream", "async-stream")),
}
AGENTS = {f"{agent.__name__}-{how}": partial(agent, how=how) for agent, ways in WAYS.items() for how in ways}
