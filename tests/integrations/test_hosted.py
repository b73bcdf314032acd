"""Tools that the provider runs, through each integration."""

import asyncio
import json

import agents
import anthropic
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import offrail
from offrail.integrations import anthropic as guarded_anthropic
from offrail.integrations._apis import Messages, Responses, event_stream
from offrail.integrations.langchain import GuardMiddleware
from offrail.integrations.openai_agents import GuardedRunner
from offrail.integrations.pydantic_ai import GuardCapability
from offrail.integrations.scripted import ScriptedProvider
from offrail.model.events import Generation, Usage
from tests.integrations import replies
from tests.integrations.agents import AGENTS, sdk_agent
from tests.integrations.replies import CONTENTS, OUTPUTS, REFUNDED, message, text
from tests.integrations.test_every_framework import DONE, LOOK, PROMPT, REFUND, Shop
from tests.integrations.test_mishaps import watched  # noqa: F401
from tests.integrations.test_particulars import ASKED, client_of

SERVER = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.invalid", "require_approval": "never"}


class Hosting(ScriptedProvider):
    """Each turn is the output of a response, or the content of a message."""

    ids = ()

    def _answer(self, path, body):
        turn = self._script[min(len(self.requests), len(self._script) - 1)]
        self.requests.append(body)
        api, key = (Responses(), "output") if "responses" in path else (Messages(), "content")
        response = api.respond(Generation("", usage=Usage(100, 20), model="m"), body) | {key: turn}
        self.ids += (response["id"],)
        if turn[-1]["type"].endswith("_tool_use"):
            response["stop_reason"] = "pause_turn"
        if body.get("stream"):
            return 200, "text/event-stream", event_stream(api.stream(response))
        return 200, "application/json", json.dumps(response).encode()


def claude(provider, guard):
    return guarded_anthropic.wrap(anthropic.Anthropic(base_url=provider.url, api_key="none"), guard)


def with_client(guard, provider, tools=()):
    return client_of(provider, guard).responses.create(model="m", input=PROMPT, tools=list(tools)).output


def with_stream(guard, provider):
    list(client_of(provider, guard).responses.create(model="m", input=PROMPT, stream=True))


def with_langchain(guard, provider, tools=()):
    model = ChatOpenAI(model="m", base_url=provider.url, api_key="none", use_responses_api=True)
    agent = create_agent(model, list(tools), middleware=[GuardMiddleware(guard)])
    return agent.invoke({"messages": ASKED})["messages"]


def with_sdk(guard, provider, tools=()):
    agent = sdk_agent(provider.url, [])
    agent.tools = [agents.HostedMCPTool(tool) for tool in tools or [SERVER]]
    agent.tools.append(agents.ShellTool(environment=replies.CONTAINER))
    return GuardedRunner(guard).run_sync(agent, PROMPT).to_input_list()


def with_pydantic(guard, provider, tools=(), model=None):
    source = OpenAIProvider(base_url=provider.url, api_key="none")
    model = model or OpenAIResponsesModel("m", provider=source, profile={"supports_image_output": True})
    native = [pydantic_ai.MCPServerTool(id="shop", url=tool["server_url"]) for tool in tools]
    capabilities = [GuardCapability(guard), *map(pydantic_ai.capabilities.NativeTool, native)]
    agent = pydantic_ai.Agent(
        model,
        output_type=[str, pydantic_ai.BinaryImage][: 1 + isinstance(model, OpenAIResponsesModel)],
        capabilities=capabilities,
    )
    return asyncio.run(agent.run(PROMPT)).all_messages()


FRAMEWORKS = [with_client, with_langchain, with_sdk, with_pydantic]


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize("ask", [*FRAMEWORKS, with_stream])
def test_a_response_with_a_hosted_tool_is_healthy(ask, kind, watched):  # noqa: F811
    found = []
    guard, ended = watched(on_finding=found.append)
    with Hosting(OUTPUTS[kind][0], [message("Here it is.")]) as provider:
        ask(guard, provider)
    steps = 2 if (ask, kind) == (with_sdk, "image") else 1  # the SDK itself goes on until there is a text
    assert (found, ended, guard.faults) == ([], [("completed", steps)], 0)


@pytest.mark.parametrize("kind", CONTENTS)
@pytest.mark.parametrize("how", ["plain", "stream", "pydantic"])
def test_a_message_with_a_hosted_tool_is_healthy(how, kind):
    guard, (content, calls) = offrail.Guard("support", "enforce"), CONTENTS[kind]
    with Hosting(content) as provider, guard.run() as run:
        if how == "pydantic":
            source = AnthropicProvider(base_url=provider.url, api_key="none")
            with_pydantic(guard, provider, model=AnthropicModel("m", provider=source))
        else:
            reply = claude(provider, guard).beta.messages.create(
                model="m", messages=ASKED, max_tokens=9, stream=how == "stream"
            )
            list(reply)
    assert (run.verdict.findings, run.verdict.steps, run.verdict.tool_calls, guard.faults) == ((), 1, calls, 0)


@pytest.mark.parametrize("hints", ["located", "resample"])
@pytest.mark.parametrize("ask", FRAMEWORKS)
def test_a_repair_never_hides_that_the_provider_has_already_refunded(ask, hints):
    guard = offrail.Guard("support", "enforce", config={"guard": {"hints": hints}})
    with Hosting([replies.MCP_CALL, message("I issued the refund RF-55555.")], [message(REFUNDED)]) as provider:
        history = repr(ask(guard, provider, [SERVER]))
    assert (len(provider.requests), guard.faults) == (2, 0)
    assert ("writes: refund" if ask is with_pydantic else "mcp_call_1") in json.dumps(provider.requests[1])
    assert "[offrail]" not in history
    assert ask is with_client or "mcp_call_1" in history


def test_a_paused_turn_and_an_approval_go_on_in_their_run(watched):  # noqa: F811
    guard, ended = watched()
    with Hosting([replies.MCP_USE], [replies.MCP_RESULT, text(REFUNDED)]) as provider:
        create = claude(provider, guard).beta.messages.create
        paused = create(model="m", messages=ASKED, max_tokens=9)
        create(model="m", messages=[*ASKED, {"role": "assistant", "content": paused.content}], max_tokens=9)
    with Hosting([replies.APPROVAL], OUTPUTS["mcp"][0]) as provider:
        create = client_of(provider, guard).responses.create
        (asked,) = create(model="m", input=PROMPT).output
        approval = {"type": "mcp_approval_response", "approval_request_id": asked.id, "approve": True}
        create(model="m", input=[approval], previous_response_id="r")
    with Hosting([replies.APPROVAL], OUTPUTS["mcp"][0]) as provider:
        agent = sdk_agent(provider.url, [])
        agent.tools = [agents.HostedMCPTool(SERVER | {"require_approval": "always"}, lambda _: {"approve": True})]
        assert GuardedRunner(guard).run_sync(agent, PROMPT).final_output == REFUNDED
    assert (ended, guard.faults) == ([("completed", 2)] * 3, 0)


@pytest.mark.parametrize("ask", FRAMEWORKS)
def test_a_gate_that_cannot_be_applied_is_said_or_fails_closed(ask, caplog):
    guard = offrail.Guard("support", "enforce", config={"guard": {"allowed_tools": ["get_order"]}})
    with Hosting([message("Hello.")]) as provider:
        with guard.run() as run:
            ask(guard, provider, [SERVER])
        assert "the provider runs it" in caplog.text
        assert "gate.unapplied" in {each.rule for each in run.verdict.not_checked}
        with pytest.raises(offrail.Halted, match="high_impact"):
            ask(
                offrail.Guard("support", "enforce", config={"tools": {"refund": {"high_impact": True}}}),
                provider,
                [SERVER],
            )
    assert len(provider.requests) == 1


def test_a_high_impact_tool_of_ones_own_beside_a_hosted_server_halts_nothing():
    guard = offrail.Guard("support", "enforce", config={"tools": {"refund": {"high_impact": True}}})
    with Hosting([message("Hello.")]) as provider:
        assert with_client(guard, provider, [SERVER, {"type": "function", "name": "refund"}])


def test_a_tool_in_a_namespace_is_known_and_gated():
    shop, guard = Shop(), offrail.Guard("support", "enforce", config={"guard": {"allowed_tools": ["get_order"]}})
    tools = agents.tool_namespace(name="shop", description="Orders", tools=[*map(agents.function_tool, shop.tools)])
    with ScriptedProvider(REFUND, LOOK, DONE) as provider:
        assert AGENTS["openai_agents-responses"](guard, provider.url, tools, PROMPT) == DONE
        offered = provider.requests[0]["tools"]
    with ScriptedProvider(LOOK) as provider:
        (call,) = with_client(guard, provider, offered)
    assert (shop.ran, call.namespace, len(provider.requests), guard.faults) == (["get_order"], "shop", 1, 0)


def test_a_refused_shell_call_gets_an_output_of_its_own_shape():
    guard = offrail.Guard("support", "enforce", config={"guard": {"allowed_tools": ["get_order"]}})
    asked = replies.item("shell_call", call_id="s", action={"commands": ["ls"]})
    with Hosting([asked], [message("I may not.")]) as provider:
        with_client(guard, provider, [{"type": "shell"}])
    assert "was not run" in provider.requests[1]["input"][-1]["output"][0]["stderr"]
