"""A guarded copy of an `openai` or `anthropic` client.

Every method of these clients, the streaming and parsing helpers included, ends in `request`. The copy overrides that.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import httpx2
import msgspec

from offrail.formats.parsing.messages import Message, read_reply
from offrail.formats.parsing.values import mapping
from offrail.guard import callbacks
from offrail.guard.callbacks import Work
from offrail.guard.guard import Guard
from offrail.guard.stops import Halted
from offrail.integrations._apis import Json, ProviderApi
from offrail.integrations._conversation import Abandoned, Conversation, Unfinished
from offrail.integrations._streams import Relay, read_ahead, read_ahead_async
from offrail.integrations._usage import is_usage, send_with_usage
from offrail.model.errors import ConfigError
from offrail.model.events import Generation, Prompt, ToolResult

C = TypeVar("C")


def guarded_copy(client: C, guard: Guard, apis: Sequence[ProviderApi]) -> C:
    if not (hasattr(client, "request") and hasattr(client, "copy")):
        raise ConfigError(f"wrap(client, guard) takes a client such as openai.OpenAI(), not {client!r}")
    unfinished = Unfinished()

    def work(self: Any, send: Callable[..., Any], options: Any, streamed: bool) -> Work[Any]:
        path = options.url.partition("?")[0]
        api = next((api for api in apis if path.endswith(api.path)), None)
        body = options.json_data
        # A request to work in the background is answered with a ticket, which is no reply.
        if api is None or options.method != "post" or not isinstance(body, dict) or body.get("background"):
            return (yield partial(send, self, options=options))
        return (yield from _Request(api, self, send, options, streamed, unfinished).run(guard))

    return intercepted(client, work)


def intercepted(client: C, work: Callable[[Any, Callable[..., Any], Any, bool], Work[Any]]) -> C:
    """A copy whose requests go to ``work``, with the client, its way to send, the options and whether it streams."""
    plain: Any = getattr(type(client), "_unguarded", type(client))

    def begin(self: Any, cast_to: Any, options: Any, **how: Any) -> Work[Any]:
        return work(self, partial(plain.request, cast_to=cast_to, **how), options, bool(how.get("stream")))

    def request(self: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        return callbacks.run(begin(self, cast_to, options, **how))

    async def request_async(self: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        return await callbacks.arun(begin(self, cast_to, options, **how))

    # A subclass, so that `with_options` gives such a client too.
    members = {"request": request_async if inspect.iscoroutinefunction(plain.request) else request, "_unguarded": plain}
    copy = cast(Any, client).copy()
    copy.__class__ = type(plain.__name__, (plain,), members)
    return cast(C, copy)


def stand_in_provider(api: ProviderApi, reply: Callable[[], Generation | None]) -> httpx2.MockTransport:
    """Answers without a model: with the replies of a replay, or with that of a halt."""

    def answer(request: httpx2.Request) -> httpx2.Response:
        kind, content = api.served(msgspec.json.decode(request.content), reply() or Generation(""))
        return httpx2.Response(200, headers={"content-type": kind}, content=content)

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
        unfinished: Unfinished,
    ) -> None:
        self.api = api
        self.client = client
        self.send = send
        self.options = options
        self.streamed = streamed
        self.asynchronous = inspect.iscoroutinefunction(send)
        self.unfinished = unfinished
        # The run that the user opened and the first user message tell apart conversations with equal call ids.
        self.origin: tuple[str | None, str | None] = (None, None)
        self.key: object = None  # under which the conversation was waiting
        self.unparsed: Exception | None = None  # why a `parse` helper refused the newest reply
        self.returned: Any = None  # what the client gave for the newest attempt
        self.added: list[Json | ToolResult | str] = []  # by a live stream
        self.hides_usage = False
        self.over = False  # a halt's reply has taken the model's place

    def run(self, guard: Guard) -> Work[Any]:
        try:
            body = _plain(self.options.json_data)
            history, tools = self.api.history(body), self.api.tools(body)
            answered = self.api.answered(body, history)
        except Exception as error:
            guard._host.fault(error)
            return (yield partial(self.send, self.client, options=self.options))
        try:
            self.conversation = yield from self._find(guard, history, answered)
            yield from self.conversation.catch_up(lambda: history, tools, asynchronous=self.asynchronous)
            return (yield from self._converse())
        except Halted as stop:
            yield from self._say(stop)
            return self.returned

    def _converse(self) -> Work[Any]:
        conversation = self.conversation
        # Raw lines would pass the relay by, and a call with them.
        raw = any(name.lower() == "x-stainless-raw-response" for name in self.options.headers or ())
        try:
            if self.streamed and conversation.live and not (raw and conversation.enforcing):
                self.added += conversation.before_model()
                stream = yield from self._send(self.added)
                relay = Relay(self.api, self._heard, self._end, self._shown, conversation.enforcing)
                with conversation.shield():
                    (relay.follow_async if self.asynchronous else relay.follow)(stream)
                return self.returned
            ask = self._ask_async if self.asynchronous else self._ask
            response, _ = yield from conversation.exchange(ask, read_reply, asynchronous=self.asynchronous)
            if self.unparsed is not None:
                raise self.unparsed
        except BaseException as error:
            yield from self._end(error)
            raise
        yield from self._settle(response)
        return self.returned

    def _find(self, guard: Guard, history: list[Message], answered: list[str]) -> Work[Conversation]:
        asked = (event.text for event in history if isinstance(event, Prompt) and event.role == "user")
        run = guard.current()
        self.origin = (run.id if run else None, None if self.api.remembers else next(asked, None))
        for key in ((self.origin, call_id) for call_id in reversed(answered)):
            if known := self.unfinished.pop(key):
                self.key = key
                return known
        conversation = yield from Conversation.join(guard, answered=answered, asynchronous=self.asynchronous)
        body = self.options.json_data
        if body.get("previous_response_id") or body.get("conversation"):
            conversation.kept_elsewhere()
        return conversation

    def _ask(self, added: list[Json | ToolResult | str]) -> Json:
        return callbacks.run(self._attempt(added))

    async def _ask_async(self, added: list[Json | ToolResult | str]) -> Json:
        return await callbacks.arun(self._attempt(added))

    def _attempt(self, added: list[Json | ToolResult | str]) -> Work[Json]:
        parsed = yield from self._send(added)
        if self.streamed:
            # What has reached the user cannot be taken back, so an enforcing guard reads the stream first.
            chunks = yield partial(read_ahead_async if self.asynchronous else read_ahead, parsed, self._shown)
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

    def _send(self, added: list[Json | ToolResult | str], reply: Generation | None = None) -> Work[Any]:
        """With ``reply``, or in a replay, the provider is not called."""
        changes: Json = {"json_data": self.api.extended(self.options.json_data, added)}
        if callable(self.options.post_parser):
            changes["post_parser"] = self._parse
        self.unparsed, client, options = None, self.client, self.options.model_copy(update=changes)

        def send(options: Any) -> Work[Any]:
            return (yield partial(self.send, client, options=options))

        if reply is not None or self.conversation.replaying:
            transport = stand_in_provider(self.api, lambda: reply or self.conversation.run.recorded_reply())
            client = client.copy(
                http_client=(httpx2.AsyncClient if self.asynchronous else httpx2.Client)(transport=transport)
            )
            self.returned = yield from send(options)
        else:
            self.returned, self.hides_usage = yield from send_with_usage(client, options, send)
        if hasattr(self.returned, "http_response"):  # from `with_raw_response`, which keeps what it has parsed
            return (yield self.returned.parse)
        return self.returned

    def _shown(self, chunk: Any) -> bool:
        return not (self.hides_usage and is_usage(chunk))

    def _say(self, stop: Halted) -> Work[Any]:
        """The reply that is configured for a halt, as the model's. A caller who expects JSON gets the exception."""
        body = self.options.json_data
        formats = (
            body.get("response_format"),
            *(mapping(body.get(key)).get("format") for key in ("text", "output_config")),
        )
        if stop.reply is None or any(mapping(asked).get("type", "text") != "text" for asked in formats):
            raise stop
        self.over = True
        return (yield from self._send([], Generation(stop.reply, model=body.get("model"))))

    def _heard(self, chunks: list[Any]) -> Work[Any]:
        """The end of a reply whose text has been passed on. If its calls are refused, gives the next try's stream."""
        if self.over:
            return None
        conversation, response = self.conversation, {}
        with conversation.shield():
            response = self.api.assemble(_plain(chunks))
        reply = conversation.hear(read_reply, response)
        refusals = (yield from conversation.admit_all(reply, self.asynchronous)) if reply else []
        if not refusals:
            yield from conversation.review(asynchronous=self.asynchronous, repairs=False)
            yield from self._settle(response)
            return None
        try:
            self.added += [response, *refusals, *conversation.before_model()]
        except Halted as stop:
            stream = yield from self._say(stop)
            yield from self._end(stop)
            return stream
        return (yield from self._send(self.added))

    def _settle(self, response: Json) -> Work[None]:
        """A run that the user did not open lasts until the model's turn is over."""
        conversation, reply, awaited = self.conversation, self.conversation.reply, None
        if conversation.owned and reply is not None:
            with conversation.shield():
                awaited = self.api.awaited(response, reply)
        if awaited is not None:
            self.unfinished.put((self.origin, awaited), conversation)
        else:
            answer = reply.text if reply is not None and reply.is_answer else None
            yield from conversation.end(answer, asynchronous=self.asynchronous)

    def _end(self, error: BaseException) -> Work[None]:
        """The same request sent again goes on with its run, so a retry resets no budget and undoes no halt."""
        waits = self.key is not None and not isinstance(error, Abandoned)
        if waits:
            self.unfinished.put(self.key, self.conversation)
        if not waits or self.conversation.run.halted:
            yield from self.conversation.end(error=error, asynchronous=self.asynchronous)


def _plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_dump)


def _dump(value: Any) -> Any:
    dump = getattr(value, "model_dump", None)
    return dump and dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
