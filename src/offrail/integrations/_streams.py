"""The streams of the plain clients: passed on as they come, or read first and handed on."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from offrail.guard import callbacks
from offrail.guard.callbacks import Work
from offrail.integrations._apis import ProviderApi
from offrail.integrations._conversation import Abandoned

_LAST_TYPES = ("message_delta", "response.completed", "response.incomplete")


class Relay:
    """Passes chunks on as they come. It holds a reply's end, and with ``holds_calls`` all from its first call on.

    ``heard`` gets the whole reply. It returns None to release what was held, or a stream to go on with in its place.
    ``failed`` gets what cut the stream short. A chunk that is not ``shown`` is only for the guard.
    """

    def __init__(
        self,
        api: ProviderApi,
        heard: Callable[[list[Any]], Work[Any]],
        failed: Callable[[BaseException], Work[None]],
        shown: Callable[[Any], bool],
        holds_calls: bool,
    ) -> None:
        self._api, self._heard, self._failed, self._shown, self._holds_calls = api, heard, failed, shown, holds_calls
        self._chunks: list[Any] = []  # of the reply that is being read
        self._held: list[Any] = []
        self._passed: list[Any] = []
        self._earlier: list[Any] | None = None  # what was passed before this reply, if it is not the first
        self._reading = self._over = False

    def follow(self, stream: Any) -> None:
        self._source, self._close = stream._iterator, stream.response.close

        def read() -> Any:
            return next(self._source, None)

        def close() -> None:
            callbacks.run(self._leave())

        def chunks() -> Iterator[Any]:
            try:
                while not self._over:
                    yield from callbacks.run(self._next(read, asynchronous=False))
            finally:
                close()

        stream._iterator, stream.response.close = chunks(), close

    def follow_async(self, stream: Any) -> None:
        self._source, self._close = stream._iterator, stream.response.aclose

        async def read() -> Any:
            return await anext(self._source, None)

        async def close() -> None:
            await callbacks.arun(self._leave())

        async def chunks() -> AsyncIterator[Any]:
            try:
                while not self._over:
                    for chunk in await callbacks.arun(self._next(read, asynchronous=True)):
                        yield chunk
            finally:
                await close()

        stream._iterator, stream.response.aclose = chunks(), close

    def _next(self, read: Callable[[], Any], asynchronous: bool) -> Work[list[Any]]:
        self._reading = True
        try:
            chunk = yield read
            if chunk is not None:
                self._chunks.append(chunk)
                if not (self._held or _ends_reply(chunk) or (self._holds_calls and self._api.starts_call(chunk))):
                    return self._pass([chunk])
                self._held.append(chunk)
                return []
            another = yield from self._heard(self._chunks)
            if another is None:
                self._over = True
                return self._pass(self._held)
            self._source = another._iterator
            self._close = another.response.aclose if asynchronous else another.response.close
            self._chunks, self._held, self._earlier = [], [], self._passed.copy()
            return []
        except BaseException as error:
            self._over = True
            yield from self._failed(error)
            raise
        finally:
            self._reading = False

    def _pass(self, chunks: list[Any]) -> list[Any]:
        chunks = [chunk for chunk in chunks if self._shown(chunk)]
        if self._earlier is not None:  # copies, since the reply is still to be read as the provider sent it
            moved = (self._api.continuing(chunk.model_copy(deep=True), self._earlier) for chunk in chunks)
            chunks = [chunk for chunk in moved if chunk is not None]
        self._passed += chunks
        return chunks

    def _leave(self) -> Work[None]:
        if not (self._over or self._reading):  # the client itself closes a response that it has read to its end
            self._over = True
            yield from self._failed(Abandoned())
        yield self._close


def read_ahead(stream: Any, shown: Callable[[Any], bool]) -> list[Any]:
    """All the chunks. The stream still gives them to the user, and its response their bytes."""
    stream.response.read()
    chunks = list(stream)
    stream._iterator = iter([*filter(shown, chunks)])
    return chunks


async def read_ahead_async(stream: Any, shown: Callable[[Any], bool]) -> list[Any]:
    await stream.response.aread()
    chunks = [chunk async for chunk in stream]
    kept = [*filter(shown, chunks)]

    async def again() -> AsyncIterator[Any]:
        for chunk in kept:
            yield chunk

    stream._iterator = again()
    return chunks


def _ends_reply(chunk: Any) -> bool:
    """Many users stop reading here, so the counts that follow are read before they get this chunk."""
    choices = getattr(chunk, "choices", None) or ()
    return getattr(chunk, "type", None) in _LAST_TYPES or any(choice.finish_reason for choice in choices)
