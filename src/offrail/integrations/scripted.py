"""A scripted provider on loopback, to try a guarded agent with no model."""

from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread
from typing import Any

import msgspec

from offrail.formats.parsing.messages import Message
from offrail.integrations._apis import ChatCompletions, Json, Messages, Responses
from offrail.model.events import Generation, ToolCall, ToolResult, Usage

__all__ = ["ScriptedProvider"]

Call = tuple[str, dict[str, Any]]
Turn = str | Call | list[Call]

_APIS = (ChatCompletions(), Responses(), Messages())


class ScriptedProvider:
    """Speaks Chat Completions, Responses and Anthropic's Messages, streamed or not, at `url`.

    Each turn of the script is a text, a ``(tool, arguments)`` pair or a list of pairs; the last turn repeats for ever.
    Like the real providers, it answers 400 to a conversation in which a call has no result.
    """

    def __init__(self, *script: Turn) -> None:
        self.requests: list[Json] = []
        self._script = script
        self._call_numbers = count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self._answer))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> "ScriptedProvider":
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path: str, body: Json) -> tuple[int, str, bytes]:
        api = next((api for api in _APIS if path.partition("?")[0].endswith(api.path)), None)
        if api is None:
            return _error(404, f"no such route: {path}")
        if unanswered := _unanswered(api.history(body)):
            return _error(400, f"the call {unanswered} is not followed by its result")
        turn = self._script[min(len(self.requests), len(self._script) - 1)]
        self.requests.append(body)
        asked = [] if isinstance(turn, str) else turn if isinstance(turn, list) else [turn]
        calls = tuple(
            ToolCall(f"call_{next(self._call_numbers)}", tool, msgspec.json.encode(arguments).decode())
            for tool, arguments in asked
        )
        text = turn if isinstance(turn, str) else ""
        return 200, *api.served(body, Generation(text, calls, Usage(100, 20), model=body.get("model")))


def _unanswered(history: Sequence[Message]) -> str | None:
    waiting: list[str] = []
    for event in history:
        if isinstance(event, ToolResult):
            waiting = [call_id for call_id in waiting if call_id != event.call_id]
        elif waiting:
            break
        elif isinstance(event, Generation):
            waiting = [call.id for call in event.calls]
    return waiting[0] if waiting else None


def _error(status: int, message: str) -> tuple[int, str, bytes]:
    return status, "application/json", msgspec.json.encode({"error": {"message": message}})


def _handler(answer: Callable[[str, Json], tuple[int, str, bytes]]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = msgspec.json.decode(self.rfile.read(int(self.headers["Content-Length"])))
            status, kind, content = answer(self.path, body)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_: Any) -> None:
            pass

    return Handler
