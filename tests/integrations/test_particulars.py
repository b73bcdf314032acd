import asyncio
import json
import subprocess
import sys

import openai
import pydantic
import pydantic_ai
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

import offrail
from offrail.formats.parsing.messages import read_reply
from offrail.integrations._apis import ChatCompletions, Messages
from offrail.integrations.openai import wrap
from offrail.integrations.openai_agents import GuardedRunner
from offrail.integrations.scripted import ScriptedProvider
from tests.integrations.agents import AGENTS, langchain_agent, pydantic_agent, sdk_agent
from tests.integrations.test_every_framework import DONE, LOOK, PROMPT, REFUND, Shop
from tests.outside import ROOT

ASKED = [{"role": "user", "content": PROMPT}]


def client_of(provider, guard):
    return wrap(openai.OpenAI(base_url=provider.url, api_key="none", max_retries=0), guard)


def test_the_provider_refuses_an_unanswered_call():
    with ScriptedProvider(LOOK) as provider:
        create = openai.OpenAI(base_url=provider.url, api_key="none").chat.completions.create
        message = create(model="m", messages=ASKED).choices[0].message
        with pytest.raises(openai.BadRequestError):
            create(model="m", messages=[*ASKED, message, *ASKED])


def test_a_halted_langgraph_thread_can_be_sent_again():
    guard, thread = offrail.Guard("support", "enforce"), {"configurable": {"thread_id": "1"}}
    with ScriptedProvider(*[[LOOK, ("get_order", {"order_id": "A-1001", "full": True})]] * 4, DONE) as provider:
        agent = langchain_agent(guard, provider.url, Shop().tools, checkpointer=InMemorySaver())
        with pytest.raises(offrail.Halted):
            agent.invoke({"messages": ASKED}, thread)
        state = agent.invoke({"messages": [{"role": "user", "content": "Just tell me its status."}]}, thread)
    assert (state["messages"][-1].text, guard.faults) == (DONE, 0)


def test_a_langgraph_interrupt_is_a_wait_and_no_error():
    def refund(order_id: str) -> str:
        """Refund an order."""
        return f"{order_id} {interrupt('May I?')}"

    found, thread = [], {"configurable": {"thread_id": "1"}}
    guard = offrail.Guard("support", "enforce", on_finding=found.append)
    with ScriptedProvider(REFUND, "I refunded A-1001.") as provider, guard.run(PROMPT) as run:
        agent = langchain_agent(guard, provider.url, [refund], checkpointer=InMemorySaver())
        assert "__interrupt__" in agent.invoke({"messages": ASKED}, thread)
        agent.invoke(Command(resume="refunded"), thread)
    assert (found, run.verdict.tool_calls, run.verdict.tool_errors) == ([], 1, 0)


class Status(pydantic.BaseModel):
    order_id: str


@pytest.mark.parametrize("framework", ["langchain", "pydantic"])
def test_structured_output_is_an_answer_and_no_unknown_tool(framework):
    guard, tool = offrail.Guard("support", "enforce"), "Status" if framework == "langchain" else "final_result"
    with ScriptedProvider(LOOK, (tool, {"order_id": "A-1001"})) as provider, guard.run(PROMPT) as run:
        if framework == "langchain":
            agent = langchain_agent(guard, provider.url, Shop().tools, response_format=Status)
            output = agent.invoke({"messages": ASKED})["structured_response"]
        else:
            output = asyncio.run(
                pydantic_agent(guard, provider.url, Shop().tools, output_type=Status).run(PROMPT)
            ).output
    assert (output.order_id, run.verdict.tool_calls, run.verdict.findings) == ("A-1001", 1, ())


def test_a_halted_pydantic_history_can_be_sent_again():
    guard = offrail.Guard("support", "enforce")
    with ScriptedProvider(*[LOOK] * 4, DONE) as provider:
        agent = pydantic_agent(guard, provider.url, Shop().tools)
        with pydantic_ai.capture_run_messages() as history, pytest.raises(offrail.Halted):
            asyncio.run(agent.run(PROMPT))
        assert asyncio.run(agent.run("Just tell me its status.", message_history=history)).output == DONE


def test_the_gate_follows_a_handoff_and_ignores_an_agent_used_as_a_tool():
    shop, guard = Shop(), offrail.Guard("support", "enforce", config={"tools": {"refund": {"high_impact": True}}})
    script = [("ask", {"input": "Status of A-1001?"}), LOOK, DONE, ("transfer_to_billing", {}), REFUND, DONE]
    with ScriptedProvider(*script) as provider, guard.run(PROMPT) as run:
        helper = sdk_agent(provider.url, shop.tools, name="helper").as_tool("ask", "Ask a helper.")
        front = sdk_agent(provider.url, [helper], handoffs=[sdk_agent(provider.url, shop.tools, name="billing")])
        assert GuardedRunner(guard).run_sync(front, PROMPT).last_agent.name == "billing"
    assert (shop.ran, run.verdict.tool_calls, guard.faults) == (["get_order"], 3, 0)


def test_sending_a_halted_conversation_again_is_refused_again():
    guard, messages = offrail.Guard("support", "enforce", config={"budget": {"steps": 1}}), list(ASKED)
    with ScriptedProvider(LOOK) as provider:
        create = client_of(provider, guard).chat.completions.create
        message = create(model="m", messages=messages).choices[0].message
        messages += [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "delivered"}]
        for _ in range(2):
            with pytest.raises(offrail.Halted):
                create(model="m", messages=messages)
    assert len(provider.requests) == 1


def test_an_id_from_an_earlier_turn_is_no_invention():
    guard = offrail.Guard("support", "enforce")
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    earlier = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": '{"refund_id": "RF-90210"}'},
        {"role": "assistant", "content": "Refunded."},
        {"role": "user", "content": "What was the number?"},
    ]
    with ScriptedProvider("I issued the refund RF-90210.") as provider, guard.run() as run:
        client_of(provider, guard).chat.completions.with_raw_response.create(model="m", messages=ASKED + earlier)
    assert (run.verdict.steps, run.verdict.findings) == (1, ())


def test_a_model_call_inside_a_tool_is_a_child_run():
    guard = offrail.Guard("support", "enforce")
    with ScriptedProvider(LOOK, "A summary.", DONE) as provider, guard.run(PROMPT) as run:

        def get_order(order_id):
            client_of(provider, guard).chat.completions.create(
                model="m", messages=[{"role": "user", "content": "Sum up"}]
            )
            return {"order_id": order_id, "status": "delivered"}

        assert AGENTS["chat-sync"](guard, provider.url, [get_order], PROMPT) == DONE
    assert (run.verdict.steps, run.verdict.findings) == (2, ())


def test_arguments_split_over_chunks_are_joined():
    pieces = ['{"order_', 'id": "A-1', '001"}']
    calls = [{"index": 0, "id": "c", "function": {"name": "get_order"}}]
    calls += [{"index": 0, "function": {"arguments": piece}} for piece in pieces]
    chat = [{"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in calls]
    block = {"type": "tool_use", "id": "c", "name": "get_order", "input": {}}
    messages = [
        {"type": "message_start", "message": {"role": "assistant", "usage": {"input_tokens": 5}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": {"partial_json": piece}} for piece in pieces),
    ]
    for api, chunks in ((ChatCompletions(), chat), (Messages(), messages)):
        (call,) = read_reply(api.assemble(chunks)).calls
        assert (call.id, call.tool, json.loads(call.arguments)) == ("c", *LOOK)


@pytest.mark.parametrize("example", sorted((ROOT / "examples/integrations").glob("*.py")), ids=lambda path: path.stem)
def test_the_example_halts_its_loop(example):
    done = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert (done.returncode, "Halted" in done.stdout, "loop.repeat" in done.stdout) == (0, True, True), done.stderr
