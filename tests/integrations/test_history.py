"""What the frameworks hand back after a repair, and after a halt that has a reply."""

import asyncio
import json
import threading
from unittest.mock import Mock

import agents
import pytest

import offrail
from offrail.integrations.openai_agents import GuardedRunner
from offrail.integrations.scripted import ScriptedProvider
from offrail.model.wire import Admission, Circuit
from tests.integrations.agents import AGENTS, graph_agent, langchain_agent, openai_agents, pydantic_agent, sdk_agent
from tests.integrations.test_every_framework import DONE, LOOK, PROMPT, REFUND, Shop, said
from tests.integrations.test_mishaps import watched  # noqa: F401
from tests.integrations.test_particulars import ASKED, Status, client_of

SORRY = "Sorry, a person will take over."
GRACEFUL = {"guard": {"halt_reply": SORRY}}


def langchain(guard, url, make=langchain_agent):
    messages = make(guard, url, Shop().tools).invoke({"messages": ASKED})["messages"]
    return [message.text for message in messages]


def langgraph(guard, url):
    return langchain(guard, url, graph_agent)


def sdk(guard, url, session=None):
    result = GuardedRunner(guard).run_sync(sdk_agent(url, Shop().tools), PROMPT, session=session)
    assert result.context_wrapper.usage.requests == len(result.raw_responses)
    items = asyncio.run(session.get_items()) if session else result.to_input_list()
    return [json.dumps(item) for item in items]


def sdk_session(guard, url):
    session = agents.SQLiteSession("s")
    try:
        return sdk(guard, url, session)
    finally:
        session.close()


def pydantic(guard, url):
    result = asyncio.run(pydantic_agent(guard, url, Shop().tools).run(PROMPT))
    return [repr(message.parts) for message in result.all_messages()]


HISTORIES = [langchain, langgraph, sdk, sdk_session, pydantic]


@pytest.mark.parametrize("history", HISTORIES)
def test_the_model_sees_a_hint_to_the_end_and_the_history_never_does(history):
    guard = offrail.Guard("support", "enforce", config={"require": [{"tool": "get_order"}]})
    with ScriptedProvider(REFUND, "It is fine.", LOOK, DONE) as provider:
        turns = history(guard, provider.url)
    assert (len(turns), PROMPT in turns[0], DONE in turns[-1], guard.faults) == (6, True, True, 0)
    assert not any("offrail]" in turn or "It is fine." in turn for turn in turns)
    assert [said(provider, turn).count("[offrail]") for turn in range(4)] == [0, 0, 1, 1]
    assert [said(provider).count(text) for text in (PROMPT, "It is fine.", "issued")] == [1, 1, 1]


@pytest.mark.parametrize("script", [[LOOK], [REFUND, "It is fine."]], ids=["loop", "answer"])
@pytest.mark.parametrize("history", HISTORIES)
def test_the_history_of_a_graceful_halt_ends_with_its_reply(history, script):
    guard = offrail.Guard("support", "enforce", config=GRACEFUL | {"require": [{"tool": "get_order"}]})
    with ScriptedProvider(*script) as provider:
        turns = history(guard, provider.url)
    assert (PROMPT in turns[0], SORRY in turns[-1], len(turns) >= 4, guard.faults) == (True, True, True, 0)
    assert not any("It is fine." in turn for turn in turns)


@pytest.mark.parametrize("name", AGENTS)
def test_a_halt_and_then_the_open_breaker_give_the_reply(name, watched):  # noqa: F811
    breaker = {"min_outcomes": 1, "failure_rate": 0.01}
    guard, ended = watched(config={"guard": GRACEFUL["guard"] | {"breaker": breaker}, "budget": {"steps": 1}})
    with ScriptedProvider(LOOK) as provider:
        assert [AGENTS[name](guard, provider.url, Shop().tools, PROMPT) for _ in range(2)] == [SORRY] * 2
    assert (ended, len(provider.requests), guard.faults) == ([("halted", 1)], 1, 0)


@pytest.mark.parametrize(("allowed", "config"), [(True, {}), (False, GRACEFUL), (False, {})])
def test_a_streamed_run_asks_the_servers_breaker_off_the_loop(allowed, config):
    guard, threads = offrail.Guard("support", "enforce", config=config), []
    guard._uplink = Mock()
    answer = Admission(allowed, Circuit.OPEN)
    guard._uplink.shipper.admit = lambda run: threads.append(threading.current_thread()) or answer
    with ScriptedProvider("Hello.") as provider:
        try:
            output = openai_agents(guard, provider.url, Shop().tools, "Say hello", "stream")
        except offrail.Halted:
            output = None
    assert output == ("Hello." if allowed else SORRY if config else None)
    assert (len(provider.requests), guard._uplink.attach.call_count, guard.faults) == (allowed, allowed, 0)
    assert [thread is threading.current_thread() for thread in threads] == [False]


@pytest.mark.parametrize("name", ["client", "langchain", "sdk", "pydantic"])
def test_a_caller_who_expects_a_record_gets_the_exception(name):
    guard = offrail.Guard("support", "enforce", config=GRACEFUL | {"guard": GRACEFUL["guard"] | {"allowed_tools": []}})
    with ScriptedProvider(LOOK) as provider, pytest.raises(offrail.Halted):
        {
            "client": lambda: client_of(provider, guard).responses.parse(model="m", input=PROMPT, text_format=Status),
            "langchain": lambda: langchain_agent(guard, provider.url, Shop().tools, response_format=Status).invoke(
                {"messages": ASKED}
            ),
            "sdk": lambda: GuardedRunner(guard).run_sync(
                sdk_agent(provider.url, Shop().tools, output_type=Status), PROMPT
            ),
            "pydantic": lambda: asyncio.run(
                pydantic_agent(guard, provider.url, Shop().tools, output_type=Status).run(PROMPT)
            ),
        }[name]()
