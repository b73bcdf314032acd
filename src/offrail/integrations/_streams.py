"""The streams of the plain clients: followed as the user reads them, or read first and handed on."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from offrail.integrations._conversation import Abandoned

_LAST_TYPES = ("message_delta", "response.completed", "response.incomplete")


class StreamObserver:
    """Passes each chunk on as it comes. Calls ``done`` once, with the chunks and with what cut the stream short."""

    def __init__(self, done: Callable[[list[Any], BaseException | None], None]) -> None:
        self._done = done
        self._chunks: list[Any] = []
        self._last: list[Any] = []  # from the end of the reply on
        self._over = False

    def follow(self, stream: Any) -> None:
        chunks: Any = self._pass_on(stream._iterator)
        close = stream.response.close

        def closing() -> None:
            if not chunks.gi_running:  # otherwise the client closes a response that it has read to its end
                self._finish(Abandoned())
            close()

        stream._iterator, stream.response.close = chunks, closing

    def follow_async(self, stream: Any) -> None:
        chunks: Any = self._pass_on_async(stream._iterator)
        close = stream.response.aclose

        async def closing() -> None:
            if not chunks.ag_running:
                self._finish(Abandoned())
            await close()

        stream._iterator, stream.response.aclose = chunks, closing

    def _pass_on(self, source: Iterator[Any]) -> Iterator[Any]:
        with self._finishing():
            for chunk in source:
                if _ends_reply(chunk):
                    self._last = [chunk, *source]
                    break
                self._chunks.append(chunk)
                yield chunk
        yield from self._last

    async def _pass_on_async(self, source: AsyncIterator[Any]) -> AsyncIterator[Any]:
        with self._finishing():
            async for chunk in source:
                if _ends_reply(chunk):
                    self._last = [chunk, *await _drain(source)]
                    break
                self._chunks.append(chunk)
                yield chunk
        for chunk in self._last:
            yield chunk

    @contextmanager
    def _finishing(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._finish(error)
            raise
        self._finish(None)

    def _finish(self, error: BaseException | None) -> None:
        if not self._over:
            self._over = True
            self._done(self._chunks + self._last, Abandoned() if isinstance(error, GeneratorExit) else error)


def read_ahead(stream: Any) -> list[Any]:
    """All the chunks. The stream still gives them to the user, and its response their bytes."""
    stream.response.read()
    chunks = list(stream)
    stream._iterator = iter(chunks)
    return chunks


async def read_ahead_async(stream: Any) -> list[Any]:
    await stream.response.aread()
    chunks = await _drain(stream)

    async def again() -> AsyncIterator[Any]:
        for chunk in chunks:
            yield chunk

    stream._iterator = again()
    return chunks


def _ends_reply(chunk: Any) -> bool:
    """Many users stop reading here, so the counts that follow are read before they get this chunk."""
    choices = getattr(chunk, "choices", None) or ()
    return getattr(chunk, "type", None) in _LAST_TYPES or any(choice.finish_reason for choice in choices)


async def _drain(stream: Any) -> list[Any]:
    return [chunk async for chunk in stream]
