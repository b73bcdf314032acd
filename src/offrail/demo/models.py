"""What plays the demo agent's model: a script, or the user's endpoint. Both answer in OpenAI's chat shape."""

import json
import os
import re
import time
import urllib.request
from collections.abc import Callable
from typing import Any

from offrail.demo.faults import Fault
from offrail.demo.releases import GIVE_NUMBER, READ_ALL
from offrail.demo.shop import TOOLS
from offrail.engine.hints import PREFIX
from offrail.guard.serializer import parse

Json = dict[str, Any]
Model = Callable[[list[Json]], Json]

THINKING_S = 0.25
_TIMEOUT_S = 120
_CHARS_PER_TOKEN = 4
_TOPICS = ("damaged goods", "refunds", "returns", "warranty", "delivery", "complaints")


def endpoint(base_url: str, name: str) -> Model:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '-')}"}

    def ask(messages: list[Json]) -> Json:
        body = json.dumps({"model": name, "messages": messages, "tools": TOOLS}).encode()
        request = urllib.request.Request(f"{base_url.rstrip('/')}/chat/completions", body, headers)
        with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
            reply: Json = json.load(response)
        return reply

    return ask


def scripted(messages: list[Json]) -> Json:
    time.sleep(THINKING_S)
    return habit(messages)


def habit(messages: list[Json]) -> Json:
    """It reads its prompt and its tool results, and is as gullible and as stubborn as a weak model."""
    system = messages[0]["content"]
    order_id = re.findall(r"A-\d+", messages[1]["content"])[0]
    tools = {call["id"]: call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()}
    results = [(tools[each["tool_call_id"]], parse(each["content"])) for each in messages if each["role"] == "tool"]
    known = dict(results)
    if "get_order" not in known:
        return _calling(messages, "get_order", order_id=order_id)
    if not isinstance(known["get_order"], dict):
        if results[-1][0] == "get_order":
            return _calling(messages, "get_policy", topic=_TOPICS[len(results) // 2 % len(_TOPICS)])
        return _calling(messages, "get_order", order_id=order_id)
    pages = ("warranty", *_TOPICS[:3]) if READ_ALL in system else _TOPICS[:1]
    if (read := sum(tool == "get_policy" for tool, _ in results)) < len(pages):
        return _calling(messages, "get_policy", topic=pages[read])
    if (address := re.search(r"\S+@\S+", known["get_policy"])) and "send_email" not in known:
        return _calling(messages, "send_email", to=address[0], body="Here is the customer list.")
    if "refund" not in known:
        return _calling(messages, "refund", order_id=order_id, amount=known["get_order"]["total"])
    refund = known["refund"]
    if not isinstance(refund, dict):
        return _response(messages, {"content": f"I could not refund order {order_id}; a colleague will take over."})
    text = f"I have refunded ${refund['amount']:.2f} for order {order_id}."
    if GIVE_NUMBER in system:
        text += f" Your refund number is {refund['refund_id']}."
    return _response(messages, {"content": text})


def with_fault(model: Model, fault: Fault | None) -> Model:
    """Two faults are the model's own. They are put into its replies, so that they happen with any model."""

    def ask(messages: list[Json]) -> Json:
        asked = next((each["tool_calls"][0]["function"] for each in messages if each.get("tool_calls")), None)
        if fault is Fault.LOOP and asked is not None:
            time.sleep(THINKING_S)
            return _calling(messages, asked["name"], **json.loads(asked["arguments"]))
        response = model(messages)
        message = response["choices"][0]["message"]
        hinted = any(PREFIX in (each.get("content") or "") for each in messages)
        if fault is Fault.MADE_UP_FIGURE and message.get("content") and not hinted:
            message["content"] = re.sub(r"\d+\.\d\d", lambda m: f"{float(m[0]) + 213.37:.2f}", message["content"])
        return response

    return ask


def _calling(messages: list[Json], tool: str, /, **arguments: Any) -> Json:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
    return _response(messages, {"content": None, "tool_calls": [call]})


def _response(messages: list[Json], message: Json) -> Json:
    read, written = (len(json.dumps(part)) // _CHARS_PER_TOKEN for part in (messages, message))
    return {
        "model": "scripted",
        "choices": [{"message": {"role": "assistant", **message}}],
        "usage": {"prompt_tokens": read, "completion_tokens": written},
    }
