"""A guarded copy of an `openai` or `anthropic` client.

Every method of these clients, the streaming and parsing helpers included, ends in `request`. The copy overrides that.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import httpx2
import msgspec

from offrail.formats.parsing.messages import Message, read_reply
from offrail.guard import callbacks
from offrail.guard.callbacks import Work
from offrail.guard.guard import Guard
from offrail.guard.run import Run
from offrail.integrations._apis import Json, ProviderApi, event_stream
from offrail.integrations._conversation import Abandoned, Conversation, Unfinished
from offrail.integrations._streams import StreamObserver, read_ahead, read_ahead_async
from offrail.model.errors import ConfigError
from offrail.model.events import Data, Gap, Generation, Prompt, ToolResult

C = TypeVar("C")


def guarded_copy(client: C, guard: Guard, apis: Sequence[ProviderApi]) -> C:
    if not (hasattr(client, "request") and hasattr(client, "copy")):
        raise ConfigError(f"wrap(client, guard) takes a client such as openai.OpenAI(), not {client!r}")
    plain: Any = getattr(type(client), "_unguarded", type(client))
    asynchronous = inspect.iscoroutinefunction(plain.request)
    unfinished = Unfinished()

    def work(self: Any, cast_to: Any, options: Any, **how: Any) -> Work[Any]:
        path = options.url.partition("?")[0]
        api = next((api for api in apis if path.endswith(api.path)), None)
        send = partial(plain.request, cast_to=cast_to, **how)
        body = options.json_data
        # A request to work in the background is answered with a ticket, which is no reply.
        if api is None or options.method != "post" or not isinstance(body, dict) or body.get("background"):
            return (yield partial(send, self, options=options))
        request = _Request(api, self, send, options, bool(how.get("stream")), asynchronous, unfinished)
        return (yield from request.run(guard))

    def request(self: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        return callbacks.run(work(self, cast_to, options, **how))

    async def request_async(self: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        return await callbacks.arun(work(self, cast_to, options, **how))

    # A subclass, so that `with_options` gives a guarded client too.
    members = {"request": request_async if asynchronous else request, "_unguarded": plain}
    copy: Any = client.copy()
    copy.__class__ = type(plain.__name__, (plain,), members)
    guarded: C = copy
    return guarded


def recorded_provider(run: Run, api: ProviderApi) -> httpx2.MockTransport:
    """Answers each request with the next reply of a replay."""

    def answer(request: httpx2.Request) -> httpx2.Response:
        body = api.respond(run.recorded_reply() or Generation(""))
        if not msgspec.json.decode(request.content).get("stream"):
            return httpx2.Response(200, json=body)
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, content=event_stream(api.stream(body)))

    return httpx2.MockTransport(answer)


class _Request:
    """One call of the user's, which may take several calls of the model."""

    conversation: Conversation

    def __init__(
        self,
        api: ProviderApi,
        client: Any,
        send: Callable[..., Any],
        options: Any,
        streamed: bool,
        asynchronous: bool,
        unfinished: Unfinished,
    ) -> None:
        self.api = api
        self.client = client
        self.send = send
        self.options = options
        self.streamed = streamed
        self.asynchronous = asynchronous
        self.unfinished = unfinished
        # The run that the user opened and the first user message tell apart conversations with equal call ids.
        self.origin: tuple[str | None, str | None] = (None, None)
        self.key: object = None  # under which the conversation was waiting
        self.unparsed: Exception | None = None  # why a `parse` helper refused the newest reply
        self.returned: Any = None  # what the client gave for the newest attempt

    def run(self, guard: Guard) -> Work[Any]:
        body = self.options.json_data
        try:
            history = self.api.history(_plain(body))
        except Exception as error:
            guard._host.fault(error)
            return (yield partial(self.send, self.client, options=self.options))
        conversation = self.conversation = self._find(guard, history)
        with conversation.shield():
            conversation.catch_up(history, body.get("tools"))
        try:
            if self.streamed and not conversation.enforcing:
                conversation.run.before_model()
                stream, follower = (yield from self._send(self.options)), StreamObserver(self._streamed)
                with conversation.shield():
                    (follower.follow_async if self.asynchronous else follower.follow)(stream)
                return self.returned
            ask = self._ask_async if self.asynchronous else self._ask
            response, _ = yield from conversation.exchange(ask, read_reply, asynchronous=self.asynchronous)
            if self.unparsed is not None:
                raise self.unparsed
        except BaseException as error:
            self._end(error)
            raise
        self._settle(response)
        return self.returned

    def _find(self, guard: Guard, history: list[Message]) -> Conversation:
        answered = [event.call_id for event in history if isinstance(event, ToolResult)]
        asked = (event.text for event in history if isinstance(event, Prompt) and event.role == "user")
        run = guard.current()
        self.origin = (run.id if run else None, None if self.api.remembers else next(asked, None))
        for key in ((self.origin, call_id) for call_id in reversed(answered)):
            if known := self.unfinished.pop(key):
                self.key = key
                return known
        conversation = Conversation.join(guard, answered=answered)
        body = self.options.json_data
        if not conversation.begun and (body.get("previous_response_id") or body.get("conversation")):
            for data in (Data.CALLS, Data.CONTEXT):
                conversation.run.observe(Gap(data, "the provider keeps the earlier part of the conversation"))
        return conversation

    def _ask(self, added: list[Json | ToolResult | str]) -> Json:
        return callbacks.run(self._attempt(added))

    async def _ask_async(self, added: list[Json | ToolResult | str]) -> Json:
        return await callbacks.arun(self._attempt(added))

    def _attempt(self, added: list[Json | ToolResult | str]) -> Work[Json]:
        changes: Json = {"json_data": self.api.extended(self.options.json_data, added)} if added else {}
        if callable(self.options.post_parser):
            changes["post_parser"] = self._parse
        self.unparsed = None
        parsed = yield from self._send(self.options.model_copy(update=changes))
        if self.streamed:
            # What has reached the user cannot be taken back, so an enforcing guard reads the stream first.
            chunks = yield partial(read_ahead_async if self.asynchronous else read_ahead, parsed)
        with self.conversation.shield():
            response: Json = self.api.assemble(_plain(chunks)) if self.streamed else _plain(parsed)
            return response
        return {}

    def _parse(self, response: Any) -> Any:
        """A reply that a `parse` helper refuses was paid for all the same, and may yet be repaired."""
        try:
            return self.options.post_parser(response)
        except Exception as error:
            self.unparsed = error
            return response

    def _send(self, options: Any) -> Work[Any]:
        client = self.client
        if self.conversation.replaying:
            kind = httpx2.AsyncClient if self.asynchronous else httpx2.Client
            client = client.copy(http_client=kind(transport=recorded_provider(self.conversation.run, self.api)))
        self.returned = yield partial(self.send, client, options=options)
        if hasattr(self.returned, "http_response"):  # from `with_raw_response`, which keeps what it has parsed
            return (yield self.returned.parse)
        return self.returned

    def _streamed(self, chunks: list[Any], error: BaseException | None) -> None:
        if error is not None:
            self._end(error)
            return
        response: Json = {}
        with self.conversation.shield():
            response = self.api.assemble(_plain(chunks))
            reply = read_reply(response)
            self.conversation.run.observe(reply)
            callbacks.run(self.conversation.admit_all(reply, asynchronous=False))
        self._settle(response)

    def _settle(self, response: Json) -> None:
        """A run that the user did not open lasts until the model asks for no more calls."""
        conversation, reply = self.conversation, Generation(None)
        if conversation.owned:
            with conversation.shield():
                reply = read_reply(response)
        if reply.calls:
            self.unfinished.put((self.origin, reply.calls[0].id), conversation)
        else:
            conversation.end(reply.text)

    def _end(self, error: BaseException) -> None:
        """The same request sent again goes on with its run, so a retry resets no budget and undoes no halt."""
        waits = self.key is not None and not isinstance(error, Abandoned)
        if waits:
            self.unfinished.put(self.key, self.conversation)
        if not waits or self.conversation.run.halted:
            self.conversation.end(error=error)


def _plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_dump)


def _dump(value: Any) -> Any:
    return value.model_dump(mode="json", exclude_none=True, warnings=False) if hasattr(value, "model_dump") else None
