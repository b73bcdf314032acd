"""Live streams, and the usage that a stream of Chat Completions leaves out."""

import asyncio
from threading import Event

import httpx2
import openai
import pytest
from msgspec.structs import replace

import offrail
from offrail.integrations import _usage, scripted
from offrail.integrations._apis import event_stream
from offrail.integrations.openai import wrap
from offrail.integrations.openai_agents import GuardedRunner
from offrail.integrations.scripted import ScriptedProvider
from tests.integrations import replies
from tests.integrations.agents import AGENTS, sdk_agent
from tests.integrations.test_every_framework import DONE, LOOK, PROMPT, REFUND, Shop, said
from tests.integrations.test_hosted import Hosting
from tests.integrations.test_particulars import ASKED, client_of

LIVE = {"stream": "live"}
CLIENTS = [f"{api}-{how}" for api in ("chat", "responses", "messages") for how in ("stream", "async-stream")]
SORRY = "Sorry, a person will take over."


class Talkative(ScriptedProvider):
    """Says something before its calls."""

    def _answer(self, path, body):
        api = next(api for api in scripted._APIS if path.endswith(api.path))
        served = api.served
        api.served = lambda body, reply: served(body, reply if reply.text else replace(reply, text="One moment. "))
        try:
            return super()._answer(path, body)
        finally:
            del api.served


class Strict(ScriptedProvider):
    refused = 0

    def _answer(self, path, body):
        self.refused += "stream_options" in body
        if "stream_options" in body:
            return 400, "application/json", b'{"error": {"message": "Unknown field"}}'
        return super()._answer(path, body)


@pytest.fixture(autouse=True)
def _forget_endpoints():
    _usage._refusing.clear()


def test_live_text_arrives_while_the_provider_is_still_writing():
    seen = Event()

    def slowly():
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
        yield event_stream([chunk | {"choices": [{"index": 0, "delta": {"content": "Hello."}}]}])
        assert seen.is_set()
        yield event_stream([chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}])

    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=slowly()))
    plain = openai.OpenAI(
        base_url="http://model.invalid", api_key="none", http_client=httpx2.Client(transport=transport)
    )
    client = wrap(plain, offrail.Guard("support", "enforce", config={"guard": LIVE}))
    for _ in client.chat.completions.create(model="m", messages=ASKED, stream=True):
        seen.set()
    assert seen.is_set()


@pytest.mark.parametrize("name", CLIENTS)
def test_a_refused_call_never_shows_in_a_live_stream_which_goes_on_with_the_next_try(name):
    shop, guard = Shop(), offrail.Guard("support", "enforce", config={"guard": LIVE | {"allowed_tools": ["get_order"]}})
    with Talkative([LOOK, REFUND], LOOK, DONE) as provider, guard.run() as run:
        assert AGENTS[name](guard, provider.url, shop.tools, PROMPT) == DONE
    assert (shop.ran, run.verdict.steps, run.verdict.input_tokens, guard.faults) == (["get_order"], 3, 300, 0)
    assert (said(provider).count("One moment."), "was not run" in said(provider, 1)) == (2, True)


def test_a_live_response_that_was_tried_again_can_be_chained():
    guard = offrail.Guard("support", "enforce", config={"guard": LIVE | {"allowed_tools": ["get_order"]}})
    reasoning = replies.item("reasoning", summary=[])
    asked = [replies.item("function_call", call_id=name, name=name, arguments="{}") for name in ("refund", "get_order")]
    with Hosting([reasoning, asked[0]], [asked[1]], [replies.message(DONE)]) as provider:
        responses = client_of(provider, guard).responses
        with responses.stream(model="m", input=PROMPT) as stream:
            response = stream.get_final_response()
        result = {"type": "function_call_output", "call_id": "get_order", "output": "A-1001 delivered"}
        responses.create(model="m", input=[result], previous_response_id=response.id)
    assert [item.name for item in response.output] == ["get_order"]
    assert provider.requests[-1]["previous_response_id"] == provider.ids[1]


@pytest.mark.parametrize("name", CLIENTS)
def test_a_halt_ends_a_live_stream_before_the_call(name):
    with ScriptedProvider(LOOK) as provider, pytest.raises(offrail.Halted):
        AGENTS[name](offrail.Guard("support", "enforce", config={"guard": LIVE}), provider.url, Shop().tools, PROMPT)
    settings = LIVE | {"halt_reply": SORRY, "allowed_tools": ["get_order"]}
    shop, guard = Shop(), offrail.Guard("support", "enforce", config={"guard": settings})
    with ScriptedProvider(REFUND) as provider:
        assert (AGENTS[name](guard, provider.url, shop.tools, PROMPT), shop.ran, guard.faults) == (SORRY, [], 0)


@pytest.mark.parametrize("name", [*CLIENTS[::2], "langchain-stream", "openai_agents-stream", "pydantic-stream"])
def test_a_live_answer_is_judged_and_not_asked_for_again(name):
    contract = offrail.Contract(safe_from=["script"])
    guard = offrail.Guard("support", "enforce", config={"guard": LIVE}, contract=contract)
    with ScriptedProvider("<script>go()</script>") as provider, guard.run() as run:
        assert AGENTS[name](guard, provider.url, Shop().tools, PROMPT) == "<script>go()</script>"
    assert (len(provider.requests), run.verdict.alarm, run.verdict.steps) == (1, True, 1)


@pytest.mark.parametrize("settings", [None, {}, LIVE], ids=["observe", "held", "live"])
@pytest.mark.parametrize("asked", [False, True])
def test_usage_is_asked_for_and_shown_only_to_a_caller_who_asked(settings, asked):
    guard = offrail.Guard("support", "observe" if settings is None else "enforce", config={"guard": settings or {}})
    options = {"stream_options": {"include_usage": True}} if asked else {}
    with ScriptedProvider("Hello.") as provider, guard.run() as run:
        chunks = list(
            client_of(provider, guard).chat.completions.create(model="m", messages=ASKED, stream=True, **options)
        )
    assert (run.verdict.input_tokens, sum(not chunk.choices for chunk in chunks)) == (100, asked)


def sdk_chat_stream(guard, url, tools, prompt):
    async def streamed():
        result = GuardedRunner(guard).run_streamed(sdk_agent(url, tools, responses=False), prompt)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return asyncio.run(streamed())


COUNTED = [AGENTS["chat-stream"], AGENTS["chat-async-stream"], AGENTS["langchain-stream"], sdk_chat_stream]


@pytest.mark.parametrize("agent", COUNTED)
def test_a_token_budget_holds_in_a_stream(agent):
    guard = offrail.Guard("support", "enforce", config={"budget": {"tokens": 130}})
    with ScriptedProvider(LOOK, REFUND, DONE) as provider, pytest.raises(offrail.Halted, match=r"budget\.tokens"):
        agent(guard, provider.url, Shop().tools, PROMPT)


@pytest.mark.parametrize("agent", COUNTED)
def test_an_endpoint_that_refuses_the_option_is_asked_once(agent):
    guard = offrail.Guard("support", "enforce", config={"budget": {"tokens": 130}})
    with Strict(LOOK, REFUND, DONE) as provider:
        assert agent(guard, provider.url, Shop().tools, PROMPT) == DONE
    assert (provider.refused, guard.faults) == (1, 0)


def test_a_budget_that_a_stream_cannot_measure_warns_once(caplog):
    guard = offrail.Guard("support", "enforce", config={"budget": {"tokens": 130}})
    with Strict(LOOK, REFUND, DONE) as provider:
        sdk_chat_stream(guard, provider.url, Shop().tools, PROMPT)
    assert caplog.text.count("cannot be measured") == 1
