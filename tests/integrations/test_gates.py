"""Calls that might slip past the gate, or pass it twice."""

import asyncio
import sys
from pathlib import Path

import agents
import pydantic_ai
import pytest
from agents.mcp import MCPServerStdio
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt

import offrail
from offrail.integrations.langchain import GuardMiddleware
from offrail.integrations.openai_agents import GuardedRunner
from offrail.integrations.scripted import ScriptedProvider
from tests.integrations.agents import AGENTS, graph_agent, pydantic_agent, sdk_agent
from tests.integrations.test_every_framework import DONE, LOOK, PROMPT, REFUND, Shop, said
from tests.integrations.test_mishaps import UNSURE, watched  # noqa: F401
from tests.integrations.test_particulars import ASKED

HIGH_IMPACT = {"tools": {"refund": {"high_impact": True}}}
KEYED = {"guard": {"tools": {"refund": {"idempotency_key": ["order_id"]}}}}
PURGE = ("purge", {"order_id": "A-1001"})
THREAD = {"configurable": {"thread_id": "1"}}


def test_the_tools_of_an_mcp_server_pass_the_gate(tmp_path):
    """One server for all the cases, as it is slow to start."""
    log, asked = tmp_path / "calls", []

    def refuse(request):
        asked.append(request.tool)
        return False

    async def ran(server, *script, **options):
        log.write_text("")
        guard = offrail.Guard("support", "enforce", **options)
        with ScriptedProvider(*script, UNSURE) as provider:
            await GuardedRunner(guard).run(sdk_agent(provider.url, [], mcp_servers=[server]), f"{PROMPT} A-2002 A-3003")
        assert guard.faults == 0
        return log.read_text().split()

    async def cases():
        command = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_shop.py")), str(log)]}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as server:
            assert await ran(server, REFUND, LOOK, config={"guard": {"allowed_tools": ["get_order"]}}) == ["get_order"]
            assert await ran(server, REFUND, config=HIGH_IMPACT, approve=refuse) == []
            assert await ran(server, REFUND, config=HIGH_IMPACT, approve=lambda request: True) == ["refund"]
            assert await ran(server, LOOK, PURGE, approve=refuse) == ["get_order"]
            assert await ran(server, PURGE) == ["purge"]
            assert await ran(server, REFUND, REFUND, config=KEYED) == ["refund"]
            declined, slow = (("refund", {"order_id": order}) for order in ("A-2002", "A-3003"))
            assert await ran(server, declined, declined, config=KEYED) == ["refund"] * 2
            call = server.session.call_tool
            server.session.call_tool = lambda *args, **kwargs: call(*args, **kwargs | {"read_timeout_seconds": 0.5})
            assert len(await ran(server, slow, slow, config=KEYED)) < 2

    asyncio.run(cases())
    assert asked == ["refund", "purge"]


def test_pydantic_ai_asks_about_a_destructive_tool():
    shop, guard = Shop(), offrail.Guard("support", "enforce", approve=lambda request: False)
    tool = pydantic_ai.Tool(shop.tools[1], annotations=pydantic_ai.tools.ToolAnnotations(destructive=True))
    with ScriptedProvider(REFUND, UNSURE) as provider:
        asyncio.run(pydantic_agent(guard, provider.url, [tool]).run(PROMPT))
    assert (shop.ran, guard.faults) == ([], 0)


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize("decorated", [False, True])
def test_the_calls_of_an_agent_used_as_a_tool_pass_the_gate_once(approved, decorated):
    shop, asked = Shop(), []
    guard = offrail.Guard("support", "enforce", config=HIGH_IMPACT, approve=lambda r: asked.append(r.tool) or approved)
    tools = [guard.tool(tool) for tool in shop.tools] if decorated else shop.tools
    with ScriptedProvider(("ask", {"input": "Refund A-1001."}), REFUND, "Over.", UNSURE) as provider:
        helper = sdk_agent(provider.url, tools, name="helper").as_tool("ask", "Ask a helper.")
        assert GuardedRunner(guard).run_sync(sdk_agent(provider.url, [helper]), PROMPT).final_output == UNSURE
    assert (shop.ran, asked, guard.faults) == (["refund"] * approved, ["refund"], 0)


def test_a_stored_state_of_the_sdk_passes_the_gate_in_another_process():
    shop, guard = Shop(), offrail.Guard("support", "enforce", config={"guard": {"allowed_tools": ["get_order"]}})

    async def resume(url):
        first, second = (sdk_agent(url, [agents.function_tool(shop.tools[1], needs_approval=True)]) for _ in range(2))
        state = await agents.RunState.from_json(second, (await agents.Runner.run(first, PROMPT)).to_state().to_json())
        state.approve(state.get_interruptions()[0])
        await GuardedRunner(guard).run(second, state)

    with ScriptedProvider(REFUND, UNSURE) as provider:
        asyncio.run(resume(provider.url))
    assert (shop.ran, guard.faults) == ([], 0)


@pytest.mark.parametrize("decorated", [False, True])
def test_an_interrupt_in_a_graph_is_a_wait_and_repeats_no_write_beside_it(decorated, watched):  # noqa: F811
    shop, found = Shop(), []
    guard, ended = watched(on_finding=found.append)

    def purge(order_id: str) -> str:
        """Delete an order."""
        interrupt("May I?")
        shop.ran.append("purge")
        return "gone"

    tools = [shop.tools[1], purge]
    tools = [guard.tool(tool, key="order_id") for tool in tools] if decorated else tools
    with ScriptedProvider([REFUND, PURGE], "I refunded and deleted A-1001.") as provider:
        graph = graph_agent(guard, provider.url, tools, checkpointer=InMemorySaver())
        assert "__interrupt__" in graph.invoke({"messages": ASKED}, THREAD)
        graph.invoke(Command(resume=True), THREAD)
    assert (shop.ran, found, ended, guard.faults) == (["refund", "purge"], [], [("completed", 2)], 0)
    assert "offrail" not in said(provider)


def test_a_tool_node_needs_no_guarded_model_to_deny_a_call():
    shop, guard = Shop(), offrail.Guard("support", "enforce", config={"guard": {"allowed_tools": ["get_order"]}})
    graph = StateGraph(MessagesState).add_node(GuardMiddleware(guard).tool_node(shop.tools)).set_entry_point("tools")
    calls = [{"id": name, "name": name, "args": arguments} for name, arguments in (LOOK, REFUND)]
    with guard.run(PROMPT) as run:
        *_, refusal = graph.compile().invoke({"messages": [AIMessage("", tool_calls=calls)]})["messages"]
    assert (shop.ran, refusal.status, run.verdict.tool_calls) == (["get_order"], "error", 2)


def test_a_write_that_is_served_again_is_not_told_to_the_model_as_an_error():
    shop, guard = Shop(), offrail.Guard("support", "enforce", config=KEYED)
    with ScriptedProvider(REFUND, REFUND, DONE) as provider:
        AGENTS["messages-sync"](guard, provider.url, shop.tools, PROMPT)
    (result,) = provider.requests[-1]["messages"][-1]["content"]
    assert (shop.ran, "issued" in result["content"], result["is_error"]) == (["refund"], True, False)


def test_the_sdk_runs_twice_on_one_client():
    runner = GuardedRunner(offrail.Guard("support"))

    async def loop_of(order_id: str) -> int:
        return loops.append(asyncio.get_running_loop())

    loops = []
    with ScriptedProvider(*[("loop_of", {"order_id": "A-1001"}), DONE] * 2) as provider:
        agent = sdk_agent(provider.url, [loop_of])
        assert [runner.run_sync(agent, PROMPT).final_output for _ in range(2)] == [DONE] * 2
    assert loops[0] is loops[1]
