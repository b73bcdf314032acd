"""The three HTTP APIs behind the plain clients: how each spells a conversation, a reply and a stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar
from uuid import uuid4

import msgspec

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.hosted import is_callers
from offrail.formats.parsing.messages import Message, read_messages
from offrail.guard.serializer import parse
from offrail.model.bounded import keep_newest
from offrail.model.events import PAUSED, Generation, Prompt, Status, ToolResult, Usage

Json = dict[str, Any]

_REPLACED_KEPT = 10_000


class ProviderApi(ABC):
    path: ClassVar[str]
    conversation: ClassVar[str] = "messages"  # the key that holds it in a request
    system: ClassVar[str | None] = None  # the key of a system prompt that stands apart
    remembers: ClassVar[bool] = False  # the provider may keep the conversation, so that a request holds only its end

    def history(self, body: Json) -> list[Message]:
        system = body.get(self.system) if self.system else None
        opening: list[Message] = [Prompt("system", text_of(system))] if system else []
        return opening + read_messages(body.get(self.conversation) or [])

    def tools(self, body: Json) -> list[Json]:
        return list(body.get("tools") or ())

    def answered(self, body: Json, history: list[Message]) -> list[str]:
        """What a request takes up: the ids of calls, or `PAUSED`."""
        resent = [PAUSED] if history and isinstance(history[-1], Generation) else []
        return [event.call_id for event in history if isinstance(event, ToolResult)] + resent

    def awaited(self, response: Json, reply: Generation) -> str | None:
        """One of the things that the next request of this conversation will take up. None if it is over."""
        return reply.calls[0].id if reply.calls else PAUSED if reply.finish_reason == PAUSED else None

    def served(self, body: Json, reply: Generation) -> tuple[str, bytes]:
        """The content type and the bytes with which a provider would give this reply to this request."""
        response = self.respond(reply, body)
        if body.get("stream"):
            return "text/event-stream", event_stream(self.stream(response))
        return "application/json", msgspec.json.encode(response)

    def extended(self, body: Json, added: list[Json | ToolResult | str]) -> Json:
        """The request with refused replies, the results of their calls, and hints at its end."""
        if not added:
            return body
        given = body.get(self.conversation) or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
        stored = 0
        for item in added:
            if isinstance(item, str):
                items.append({"role": "user", "content": item})
            elif isinstance(item, ToolResult):
                self.add_result(items, item)
            else:
                items += self.as_input(item)
            if isinstance(item, dict) and body.get("conversation"):
                stored = len(items)  # the provider has kept all up to its own reply, and takes nothing twice
        return body | {self.conversation: items[stored:]}

    @abstractmethod
    def add_result(self, items: list[Json], result: ToolResult) -> None: ...

    @abstractmethod
    def as_input(self, response: Json) -> list[Json]: ...

    @abstractmethod
    def assemble(self, chunks: list[Json]) -> Json:
        """The response that a stream adds up to."""

    @abstractmethod
    def respond(self, reply: Generation, body: Json) -> Json:
        """A recorded reply as the provider would send it."""

    @abstractmethod
    def stream(self, response: Json) -> Iterator[Json]:
        """The opposite of `assemble`."""

    @abstractmethod
    def starts_call(self, chunk: Any) -> bool:
        """Whether a chunk is the first sign of a call that the caller would run."""

    @abstractmethod
    def continuing(self, chunk: Any, passed: list[Any]) -> Any:
        """A chunk of a new reply as part of a stream that has ``passed`` the start of others. None to leave it out."""


class ChatCompletions(ProviderApi):
    path = "/chat/completions"

    def add_result(self, items: list[Json], result: ToolResult) -> None:
        items.append({"role": "tool", "tool_call_id": result.call_id, "content": result.text})

    def as_input(self, response: Json) -> list[Json]:
        message = response["choices"][0]["message"]
        return [{key: value for key, value in message.items() if value and key not in ("annotations", "parsed")}]

    def assemble(self, chunks: list[Json]) -> Json:
        response: Json = {}
        choice: Json = {}
        texts: dict[str, list[str]] = {"content": [], "refusal": []}
        calls: dict[int, Json] = {}
        logprobs: list[Json] = []
        others: Json = {}
        for chunk in chunks:
            response |= {key: value for key, value in chunk.items() if value}
            for part in chunk.get("choices") or ():
                if part.get("index"):
                    continue
                delta = part.get("delta") or {}
                choice |= {"finish_reason": part["finish_reason"]} if part.get("finish_reason") else {}
                logprobs += (part.get("logprobs") or {}).get("content") or ()
                others |= {key: delta[key] for key in ("annotations", "audio", "images") if delta.get(key)}
                for key, pieces in texts.items():
                    pieces.append(delta.get(key) or "")
                for piece in delta.get("tool_calls") or ():
                    blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
                    call = calls.setdefault(piece.get("index", len(calls)), blank)
                    call["id"] = piece.get("id") or call["id"]
                    for key in call["function"]:
                        call["function"][key] += (piece.get("function") or {}).get(key) or ""
        message = {key: "".join(pieces) for key, pieces in texts.items()}
        choice["message"] = {"role": "assistant", **message, **others, "tool_calls": list(calls.values())}
        return response | {"choices": [choice | {"logprobs": {"content": logprobs}}]}

    def respond(self, reply: Generation, body: Json) -> Json:
        usage = reply.usage or Usage()
        message: Json = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": call.arguments}}
                for call in reply.calls
            ]
        reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
        counts = {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
        }
        return {
            "id": _new_id("chatcmpl"),
            "object": "chat.completion",
            "created": int(reply.at or 0),
            "model": reply.model or "",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": counts if asks_for_usage(body) else None,
        }

    def stream(self, response: Json) -> Iterator[Json]:
        choice = response["choices"][0]
        delta = dict(choice["message"])
        calls = [call | {"index": index} for index, call in enumerate(delta.pop("tool_calls", ()))]
        chunk = response | {"object": "chat.completion.chunk", "usage": None}
        yield chunk | {"choices": [{"index": 0, "delta": delta}]}
        if calls:
            yield chunk | {"choices": [{"index": 0, "delta": {"tool_calls": calls}}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if response["usage"]:
            yield chunk | {"choices": [], "usage": response["usage"]}

    def starts_call(self, chunk: Any) -> bool:
        deltas = (choice.delta for choice in chunk.choices or ())
        return any(delta and (delta.tool_calls or delta.function_call) for delta in deltas)

    def continuing(self, chunk: Any, passed: list[Any]) -> Any:
        for choice in chunk.choices or ():
            if choice.delta and choice.delta.role and any(each.choices for each in passed):
                choice.delta.role = None  # the client's helpers would append it to the first
                choice.delta.model_fields_set.discard("role")
        return chunk


class Responses(ProviderApi):
    path = "/responses"
    conversation = "input"
    system = "instructions"
    remembers = True

    def __init__(self) -> None:
        # A stream keeps the id of its first response, but the provider knows its end under that of the last.
        self._replaced: dict[str, str] = {}

    def extended(self, body: Json, added: list[Json | ToolResult | str]) -> Json:
        actual = self._replaced.get(body.get("previous_response_id") or "")
        return super().extended(body | {"previous_response_id": actual} if actual else body, added)

    def tools(self, body: Json) -> list[Json]:
        items = self._items(body, "additional_tools", "configuration_update")
        added = (item["tools"] for item in items if isinstance(item.get("tools"), list))
        return [*super().tools(body), *chain.from_iterable(added)]

    def answered(self, body: Json, history: list[Message]) -> list[str]:
        approvals = [item["approval_request_id"] for item in self._items(body, "mcp_approval_response")]
        return approvals + super().answered(body, history)

    def awaited(self, response: Json, reply: Generation) -> str | None:
        asked = (item["id"] for item in response["output"] if item["type"] == "mcp_approval_request")
        return next(asked, None) or super().awaited(response, reply)

    def _items(self, body: Json, *kinds: str) -> list[Json]:
        return [item for item in body.get("input") or () if isinstance(item, dict) and item.get("type") in kinds]

    def add_result(self, items: list[Json], result: ToolResult) -> None:
        call = next(item for item in items if item.get("call_id") == result.call_id)
        kind = call["type"]
        output: Json = {"type": f"{kind}_output", "call_id": result.call_id, "output": result.text}
        if kind == "shell_call":
            output["output"] = [{"stdout": "", "stderr": result.text, "outcome": {"type": "exit", "exit_code": 1}}]
        elif kind == "apply_patch_call":
            output["status"] = "failed"
        elif kind not in ("function_call", "custom_tool_call", "local_shell_call"):  # their output cannot be a text
            items.remove(call)
            output = {"role": "user", "content": result.text}
        items.append(output)

    def as_input(self, response: Json) -> list[Json]:
        return [{key: value for key, value in item.items() if key != "parsed_arguments"} for item in response["output"]]

    def assemble(self, chunks: list[Json]) -> Json:
        response: Json = next(chunk["response"] for chunk in reversed(chunks) if "response" in chunk)
        return response

    def respond(self, reply: Generation, body: Json) -> Json:
        usage = reply.usage or Usage()
        output: list[Json] = []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output.append({"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content})
        groups = (tool for tool in self.tools(body) if tool.get("type") == "namespace")
        places = {tool["name"]: {"namespace": group["name"]} for group in groups for tool in group["tools"]}
        for call in reply.calls:
            fields = {"call_id": call.id, "name": call.tool, "arguments": call.arguments, **places.get(call.tool, {})}
            output.append({"type": "function_call", "id": f"fc_{call.id}", **fields})
        return {
            "id": _new_id("resp"),
            "object": "response",
            "created_at": int(reply.at or 0),
            "model": reply.model or "",
            "status": "incomplete" if reply.finish_reason == "length" else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if reply.finish_reason == "length" else None,
            "output": [item | {"status": "completed"} for item in output],
            "usage": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "input_tokens_details": {"cached_tokens": usage.cache_read_tokens},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def stream(self, response: Json) -> Iterator[Json]:
        yield {"type": "response.created", "response": response | {"output": [], "status": "in_progress"}}
        for index, item in enumerate(response["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                part, place = item["content"][0], place | {"content_index": 0}
                yield {"type": "response.output_item.added", "item": item | {"content": []}, **place}
                yield {"type": "response.content_part.added", "part": part | {"text": ""}, **place}
                yield {"type": "response.output_text.delta", "delta": part["text"], "logprobs": [], **place}
            else:
                yield {"type": "response.output_item.added", "item": item, **place}
            yield {"type": "response.output_item.done", "item": item, **place}
        yield {"type": "response.completed", "response": response}

    def starts_call(self, chunk: Any) -> bool:
        return chunk.type == "response.output_item.added" and is_callers(chunk.item.model_dump(warnings=False))

    def continuing(self, chunk: Any, passed: list[Any]) -> Any:
        items = {each.output_index: each.item for each in passed if each.type.startswith("response.output_item.")}
        if chunk.type in ("response.created", "response.queued", "response.in_progress"):
            return None if passed else chunk
        if hasattr(chunk, "output_index"):
            chunk.output_index += len(items)
        elif hasattr(chunk, "response"):
            # Reasoning may be sent back only with the item that followed it, and that was a refused call.
            kept = list(items.values())
            while kept and kept[-1].type == "reasoning":
                kept.pop()
            chunk.response.output = [*kept, *chunk.response.output]
            if first := next((each.response.id for each in passed if hasattr(each, "response")), None):
                self._replaced[first], chunk.response.id = chunk.response.id, first
                keep_newest(self._replaced, _REPLACED_KEPT)
        return chunk


class Messages(ProviderApi):
    path = "/v1/messages"
    system = "system"

    _DELTAS = ("text", "thinking", "signature", "partial_json", "content")
    _STOP_REASONS: ClassVar = {"length": "max_tokens", "refusal": "refusal", PAUSED: "pause_turn"}

    def tools(self, body: Json) -> list[Json]:
        tools = super().tools(body)
        listed = {tool.get("mcp_server_name") for tool in tools}
        servers = (server for server in body.get("mcp_servers") or () if server.get("name") not in listed)
        return tools + [{"type": "mcp", **(server.get("tool_configuration") or {})} for server in servers]

    def answered(self, body: Json, history: list[Message]) -> list[str]:
        """A result that only says that its call is still running is no event."""
        blocks = body["messages"][-1]["content"] if body.get("messages") else ()
        running = [block["tool_use_id"] for block in blocks if isinstance(block, dict) and "status" in block]
        return running + super().answered(body, history)

    def add_result(self, items: list[Json], result: ToolResult) -> None:
        if items[-1]["role"] != "user":  # all the results of one reply share one turn
            items.append({"role": "user", "content": []})
        block = {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text}
        items[-1]["content"].append(block | {"is_error": result.status not in (None, Status.OK)})

    def as_input(self, response: Json) -> list[Json]:
        blocks = [{key: value for key, value in b.items() if key != "parsed_output"} for b in response["content"]]
        return [{"role": "assistant", "content": blocks}]

    def assemble(self, chunks: list[Json]) -> Json:
        response: Json = {}
        blocks: dict[int, Json] = {}
        for chunk in chunks:
            if chunk["type"] == "message_start":
                response = dict(chunk["message"])
            elif chunk["type"] == "content_block_start":
                blocks[chunk["index"]] = dict(chunk["content_block"])
            elif chunk["type"] == "content_block_delta":
                block = blocks[chunk["index"]]
                for key in chunk["delta"].keys() & self._DELTAS:
                    block[key] = (block.get(key) or "") + chunk["delta"][key]
            elif chunk["type"] == "message_delta":
                response |= chunk["delta"] | {"usage": response.get("usage", {}) | chunk.get("usage", {})}
        for block in blocks.values():
            if written := block.pop("partial_json", ""):
                block["input"] = parse(written)
        return response | {"content": list(blocks.values())}

    def respond(self, reply: Generation, body: Json) -> Json:
        usage = reply.usage or Usage()
        content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
        content += [{"type": "tool_use", "id": c.id, "name": c.tool, "input": parse(c.arguments)} for c in reply.calls]
        ended = "tool_use" if reply.calls else "end_turn"
        return {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": reply.model or "",
            "content": content,
            "stop_reason": self._STOP_REASONS.get(reply.finish_reason or "", ended),
            "usage": {
                "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
                "cache_read_input_tokens": usage.cache_read_tokens,
                "cache_creation_input_tokens": usage.cache_write_tokens,
                "output_tokens": usage.output_tokens,
            },
        }

    def stream(self, response: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": response | {"content": [], "stop_reason": None}}
        for index, block in enumerate(response["content"]):
            if block["type"] == "text":
                start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            elif "input" in block:
                written = msgspec.json.encode(block["input"]).decode()
                start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": written}
            else:
                start, delta = block, {}
            yield {"type": "content_block_start", "index": index, "content_block": start}
            if delta:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": response["stop_reason"]}, "usage": response["usage"]}
        yield {"type": "message_stop"}

    def starts_call(self, chunk: Any) -> bool:
        return bool(chunk.type == "content_block_start" and chunk.content_block.type == "tool_use")

    def continuing(self, chunk: Any, passed: list[Any]) -> Any:
        if hasattr(chunk, "index"):
            chunk.index += sum(each.type == "content_block_start" for each in passed)
        return None if passed and chunk.type == "message_start" else chunk


def _new_id(kind: str) -> str:
    """Frameworks take two replies with one id for the same."""
    return f"{kind}_{uuid4().hex}"


def asks_for_usage(body: Json) -> bool:
    """Chat Completions leave it out of a stream unless they are asked."""
    return not body.get("stream") or bool((body.get("stream_options") or {}).get("include_usage"))


def event_stream(chunks: Iterator[Json]) -> bytes:
    """Chunks as server-sent events."""
    return b"".join(
        (f"event: {chunk['type']}\n".encode() if "type" in chunk else b"")
        + b"data: %b\n\n" % msgspec.json.encode(chunk)
        for chunk in chunks
    )
