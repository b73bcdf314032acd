"""A model on loopback that follows a script, in Anthropic's Messages API or OpenAI's Responses API.

A script maps words of a conversation's first request to its replies, so that a sub-agent has its own. A reply is a
text, a call made by `call`, or a list of those. A function among the replies is run first, and gives the reply.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 500, 20
_NUMBERS = count(1)  # ids must differ also between the turns of a resumed session


def call(tool, **arguments):
    return {"name": tool, "input": arguments}


def bash(command):
    return call("Bash", command=command)


class ScriptedModel:
    def __init__(self, script):
        self.script = {opening: list(replies) for opening, replies in script.items()}
        self.requests = []  # those that the script answered
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reply(self, request):
        """Its number and its blocks. A request with no tools is the agent's own, such as for a title."""
        messages = request.get("messages")
        first = json.dumps(messages[0] if messages else request.get("input"))
        with self._lock:
            replies = next((replies for opening, replies in self.script.items() if opening in first), None)
            if replies is None or (messages and not request.get("tools")):
                return 0, ["Fine."]
            self.requests.append(request)
            number, reply = next(_NUMBERS), replies.pop(0) if replies else "Nothing is left."
        reply = reply() if callable(reply) else reply
        return number, reply if isinstance(reply, list) else [reply]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count_tokens" in self.path:
            return self.send_error(404)
        stream = _messages if "messages" in request else _responses
        events = list(stream(request["model"], *self.server.model.reply(request)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in events:
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


def _messages(model, number, blocks):
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield "message_start", {"message": message | {"usage": usage}}
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block}
        else:
            start = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": block["name"], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    reason = "end_turn" if isinstance(blocks[-1], str) else "tool_use"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield "message_stop", {}


def _responses(model, number, blocks):
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    for index, block in enumerate(blocks):
        if isinstance(block, str):
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block}]}
        else:
            item = {"type": "custom_tool_call", "call_id": f"call_{number}_{index}", "name": block["name"]}
            item["input"] = block["input"]["script"]
        yield "response.output_item.done", {"item": item}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}
