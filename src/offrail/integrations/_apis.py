"""The three HTTP APIs behind the plain clients: how each spells a conversation, a reply and a stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec

from offrail.formats.parsing.content import text_of
from offrail.formats.parsing.messages import Message, read_messages
from offrail.guard.serializer import parse
from offrail.model.events import Generation, Prompt, ToolResult, Usage

Json = dict[str, Any]


class ProviderApi(ABC):
    path: ClassVar[str]
    conversation: ClassVar[str] = "messages"  # the key that holds it in a request
    system: ClassVar[str | None] = None  # the key of a system prompt that stands apart
    remembers: ClassVar[bool] = False  # the provider may keep the conversation, so that a request holds only its end

    def history(self, body: Json) -> list[Message]:
        system = body.get(self.system) if self.system else None
        opening: list[Message] = [Prompt("system", text_of(system))] if system else []
        return opening + read_messages(body.get(self.conversation) or [])

    def extended(self, body: Json, added: list[Json | ToolResult | str]) -> Json:
        """The request with refused replies, the results of their calls, and hints at its end."""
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
    def respond(self, reply: Generation) -> Json:
        """A recorded reply as the provider would send it."""

    @abstractmethod
    def stream(self, response: Json) -> Iterator[Json]:
        """The opposite of `assemble`."""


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
        for chunk in chunks:
            response |= {key: value for key, value in chunk.items() if value}
            for part in chunk.get("choices") or ():
                if part.get("index"):
                    continue
                delta = part.get("delta") or {}
                choice |= {"finish_reason": part["finish_reason"]} if part.get("finish_reason") else {}
                logprobs += (part.get("logprobs") or {}).get("content") or ()
                for key, pieces in texts.items():
                    pieces.append(delta.get(key) or "")
                for piece in delta.get("tool_calls") or ():
                    blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
                    call = calls.setdefault(piece.get("index", len(calls)), blank)
                    call["id"] = piece.get("id") or call["id"]
                    for key in call["function"]:
                        call["function"][key] += (piece.get("function") or {}).get(key) or ""
        message = {key: "".join(pieces) for key, pieces in texts.items()}
        choice["message"] = {"role": "assistant", **message, "tool_calls": list(calls.values())}
        return response | {"choices": [choice | {"logprobs": {"content": logprobs}}]}

    def respond(self, reply: Generation) -> Json:
        usage = reply.usage or Usage()
        message: Json = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": call.arguments}}
                for call in reply.calls
            ]
        reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
        return {
            "id": "chatcmpl-recorded",
            "object": "chat.completion",
            "created": int(reply.at or 0),
            "model": reply.model or "",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
            },
        }

    def stream(self, response: Json) -> Iterator[Json]:
        choice = response["choices"][0]
        delta = dict(choice["message"])
        if "tool_calls" in delta:
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(delta["tool_calls"])]
        chunk = response | {"object": "chat.completion.chunk"}
        yield chunk | {"choices": [{"index": 0, "delta": delta}], "usage": None}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}


class Responses(ProviderApi):
    path = "/responses"
    conversation = "input"
    system = "instructions"
    remembers = True

    def add_result(self, items: list[Json], result: ToolResult) -> None:
        kind = next(item["type"] for item in items if item.get("call_id") == result.call_id)
        items.append({"type": f"{kind}_output", "call_id": result.call_id, "output": result.text})

    def as_input(self, response: Json) -> list[Json]:
        return [{key: value for key, value in item.items() if key != "parsed_arguments"} for item in response["output"]]

    def assemble(self, chunks: list[Json]) -> Json:
        response: Json = next(chunk["response"] for chunk in reversed(chunks) if "response" in chunk)
        return response

    def respond(self, reply: Generation) -> Json:
        usage = reply.usage or Usage()
        output: list[Json] = []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output.append({"type": "message", "id": "msg_recorded", "role": "assistant", "content": content})
        for call in reply.calls:
            fields = {"call_id": call.id, "name": call.tool, "arguments": call.arguments}
            output.append({"type": "function_call", "id": f"fc_{call.id}", **fields})
        return {
            "id": "resp_recorded",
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


class Messages(ProviderApi):
    path = "/v1/messages"
    system = "system"

    _DELTAS = ("text", "thinking", "signature", "partial_json")

    def add_result(self, items: list[Json], result: ToolResult) -> None:
        if items[-1]["role"] != "user":  # all the results of one reply share one turn
            items.append({"role": "user", "content": []})
        block = {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text, "is_error": True}
        items[-1]["content"].append(block)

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
                    block[key] = block.get(key, "") + chunk["delta"][key]
            elif chunk["type"] == "message_delta":
                response |= chunk["delta"] | {"usage": response.get("usage", {}) | chunk.get("usage", {})}
        for block in blocks.values():
            if written := block.pop("partial_json", ""):
                block["input"] = parse(written)
        return response | {"content": list(blocks.values())}

    def respond(self, reply: Generation) -> Json:
        usage = reply.usage or Usage()
        content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
        content += [{"type": "tool_use", "id": c.id, "name": c.tool, "input": parse(c.arguments)} for c in reply.calls]
        ended = "tool_use" if reply.calls else "end_turn"
        return {
            "id": "msg_recorded",
            "type": "message",
            "role": "assistant",
            "model": reply.model or "",
            "content": content,
            "stop_reason": {"length": "max_tokens", "refusal": "refusal"}.get(reply.finish_reason or "", ended),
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
            else:
                written = msgspec.json.encode(block["input"]).decode()
                start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": written}
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": response["stop_reason"]}, "usage": response["usage"]}
        yield {"type": "message_stop"}


def event_stream(chunks: Iterator[Json]) -> bytes:
    """Chunks as server-sent events."""
    return b"".join(
        (f"event: {chunk['type']}\n".encode() if "type" in chunk else b"")
        + b"data: %b\n\n" % msgspec.json.encode(chunk)
        for chunk in chunks
    )
