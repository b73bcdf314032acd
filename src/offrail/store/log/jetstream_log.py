"""The log as a NATS JetStream stream, with a subject and a durable consumer for each partition.

Every worker pulls from every consumer, and a consumer allows one unacknowledged message. So JetStream alone shares
out the work, keeps each partition in order, and hands a dead or paused worker's message to another.
"""

import asyncio
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import msgspec
import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from offrail.model.config.server import ClusterSettings
from offrail.model.errors import InputError
from offrail.store.db.database import Database, StoreUnavailable
from offrail.store.log.database_log import runs_are_queued
from offrail.store.log.event_log import Backlog, Batch, LogRecord, Receipt
from offrail.store.log.group_commit import GroupCommit
from offrail.store.log.partitions import add_partitions, read_partitions, spans_kept

log = logging.getLogger("offrail")

ACK_WAIT_S = 5.0  # a worker that is silent this long loses its message
_REQUEST_S = 3.0
_PULL_S = 2.0
_RETRY_S = 0.5
# Each message costs a worker one transaction, so small appends wait this long for company.
_MESSAGE_GAP_S = 0.05
_READ_AHEAD_BYTES = 2 * 2**20
_READ_AHEAD_MESSAGES = 100
_READ_AHEAD_S = 1.0
_FRAME_BYTES = 2048  # room for what surrounds a record's content
_NOT_CLUSTERED = 10074  # JetStream's error for replicas on a single server

_decode = msgspec.msgpack.Decoder(list[LogRecord]).decode


class JetStreamLog:
    """``urls`` is one or more ``nats://`` addresses with commas between."""

    def __init__(self, urls: str, database: Database, settings: ClusterSettings) -> None:
        self.partitions: list[str] = []
        self.largest_bytes = 0
        self._urls = [url.strip() for url in urls.split(",")]
        self._database = database
        self._settings = settings
        self._client = Client()
        self._stream = self._client.jetstream(timeout=_REQUEST_S)
        self._groups: list[GroupCommit] = []
        self._pullers: list[asyncio.Task[None]] = []
        self._pulled: asyncio.Queue[Batch] = asyncio.Queue()
        self._checked: dict[int, int] = defaultdict(int)
        self._settled: dict[int, asyncio.Future[bool]] = {}

    async def open(self) -> None:
        with _failures():
            if not self._client.is_connected:
                await self._connect()
            config = await self._ensure_stream()
            numbers = range(len(config.subjects or ()))
            await asyncio.gather(*(self._ensure_consumer(number) for number in numbers))
        # The description is random, so positions in a stream that was deleted and made anew are never reused.
        names = [f"{config.description}/{number}" for number in numbers]
        with self._database.write() as connection:
            if runs_are_queued(connection):
                raise InputError("the database holds unchecked runs; serve it without --log until its backlog is 0")
            add_partitions(connection, names)
        self.partitions = names
        self.largest_bytes = self._client.max_payload - _FRAME_BYTES
        self._groups = [GroupCommit(partial(self._publish, number), _MESSAGE_GAP_S) for number in numbers]

    async def append(self, records: Sequence[LogRecord]) -> Receipt:
        shares: dict[int, list[LogRecord]] = defaultdict(list)
        for record in records:
            shares[record.slot % len(self.partitions)].append(record)
        positions = await asyncio.gather(*(self._groups[number].append(share) for number, share in shares.items()))
        return dict(zip(shares, positions, strict=True))

    async def tick(self, records: Sequence[LogRecord], period: int) -> None:
        """JetStream drops a message whose id it has just seen, so more receivers make no more ticks."""
        with _failures():
            await asyncio.gather(
                *(
                    self._stream.publish(
                        self._subject(record.slot),
                        msgspec.msgpack.encode([record]),
                        headers={api.Header.MSG_ID.value: f"tick-{record.slot}-{period}"},
                    )
                    for record in records
                )
            )

    async def take(self) -> Batch:
        if not self._pullers:
            self._pullers = [asyncio.create_task(self._pull(number)) for number in range(len(self.partitions))]
        return await self._pulled.get()

    async def settle(self, batch: Batch, done: bool) -> None:
        self._settled.pop(batch.partition).set_result(done)

    async def backlog(self) -> Backlog:
        """The stream does not know what its messages hold, so here an item is a whole message."""
        with _failures():
            consumers = await asyncio.gather(
                *(self._stream.consumer_info(self._settings.stream, _consumer(n)) for n in range(len(self.partitions)))
            )
        waiting = sum((info.num_pending or 0) + (info.num_ack_pending or 0) for info in consumers)
        return Backlog((await asyncio.to_thread(self._progress))[0], waiting)

    async def trim(self, now: float) -> None:
        # PostgreSQL, and not an acknowledgement, says what is safe to forget.
        _, slowest = await asyncio.to_thread(self._progress)
        if slowest > 1:
            with _failures():
                await self._stream.purge_stream(self._settings.stream, seq=slowest)

    async def close(self) -> None:
        for puller in self._pullers:
            puller.cancel()
        await asyncio.gather(*self._pullers, *(group.finish() for group in self._groups), return_exceptions=True)
        if self._client.is_connected or self._client.is_reconnecting:
            with suppress(nats.errors.Error, OSError):
                await self._client.close()

    async def _connect(self) -> None:
        async def note(error: Exception) -> None:
            log.debug("NATS: %r", error)

        try:
            async with asyncio.timeout(_REQUEST_S):
                await self._client.connect(
                    self._urls,
                    error_cb=note,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=_RETRY_S,  # type: ignore[arg-type]
                    ping_interval=2,
                    name="offrail",
                )
        except TimeoutError:
            raise StoreUnavailable(f"NATS does not answer: {self._client.last_error or 'timed out'}") from None

    async def _ensure_stream(self) -> api.StreamConfig:
        settings = self._settings
        with suppress(NotFoundError):
            return (await self._stream.stream_info(settings.stream)).config
        config = api.StreamConfig(
            name=settings.stream,
            description=f"offrail-{secrets.token_hex(8)}",
            subjects=[self._subject(number) for number in range(settings.partitions)],
            storage=api.StorageType.FILE,
            max_bytes=settings.log_mb * 2**20,
            discard=api.DiscardPolicy.NEW,  # a full log refuses, and never drops what it has acknowledged
        )
        try:
            return (await self._stream.add_stream(config.evolve(num_replicas=settings.replicas))).config
        except APIError as error:
            if error.err_code != _NOT_CLUSTERED:
                raise
        log.warning("NATS is a single server, so the log is not replicated")
        return (await self._stream.add_stream(config)).config

    async def _ensure_consumer(self, number: int) -> None:
        try:
            await self._stream.consumer_info(self._settings.stream, _consumer(number))
        except NotFoundError:
            config = api.ConsumerConfig(
                durable_name=_consumer(number),
                filter_subject=self._subject(number),
                ack_policy=api.AckPolicy.EXPLICIT,
                ack_wait=ACK_WAIT_S,
                max_ack_pending=1,
            )
            await self._stream.add_consumer(self._settings.stream, config)

    async def _publish(self, number: int, records: list[LogRecord]) -> int:
        position = 0
        with _failures():
            for message in _messages(records, self._client.max_payload):
                position = (await self._stream.publish(self._subject(number), msgspec.msgpack.encode(message))).seq
        return position

    async def _pull(self, number: int) -> None:
        subscription = None
        while True:
            try:
                subscription = subscription or await self._stream.pull_subscribe_bind(
                    _consumer(number), self._settings.stream
                )
                (message,) = await subscription.fetch(1, _PULL_S)
                await self._hand_over(number, message)
            except TimeoutError:
                continue
            except Exception as error:  # whatever it is, or this worker would leave the partition unread for good
                expected = isinstance(error, nats.errors.Error | OSError | StoreUnavailable)
                log.log(logging.DEBUG if expected else logging.ERROR, "NATS: %r", error, exc_info=not expected)
                await asyncio.sleep(_RETRY_S)

    async def _hand_over(self, number: int, message: Msg) -> None:
        position = message.metadata.sequence.stream
        if position > self._checked[number]:
            self._checked[number] = await asyncio.to_thread(self._position, number)
        if position <= self._checked[number]:
            await message.ack()
            return
        batch = await self._gather(number, message)
        settled = self._settled[number] = asyncio.get_running_loop().create_future()
        self._pulled.put_nowait(batch)
        while not (await asyncio.wait([settled], timeout=ACK_WAIT_S / 4))[0]:
            with suppress(nats.errors.Error):
                await message.in_progress()
        if settled.result():
            self._checked[number] = batch.position
        await (message.ack() if settled.result() else message.nak())

    async def _gather(self, number: int, message: Msg) -> Batch:
        """Holding a partition's one open message is the right to read on behind it.

        Waiting messages so share one transaction, and a worker gets more efficient as it falls behind. They are still
        delivered later, and then skipped.
        """
        position, content = message.metadata.sequence.stream, message.data
        records, size = _records(content), len(content)
        deadline = time.monotonic() + _READ_AHEAD_S
        with suppress(nats.errors.Error):
            for _ in range(min(message.metadata.num_pending, _READ_AHEAD_MESSAGES)):
                if size > _READ_AHEAD_BYTES or time.monotonic() > deadline:
                    break
                found = await self._stream.get_msg(
                    self._settings.stream, position + 1, self._subject(number), next=True
                )
                position, content = found.seq or 0, found.data or b""
                records += _records(content)
                size += len(content)
        return Batch(number, position, records, self._checked[number])

    def _position(self, number: int) -> int:
        with self._database.read() as connection:
            return read_partitions(connection, [self.partitions[number]])[0].position

    def _progress(self) -> tuple[int, int]:
        with self._database.read() as connection:
            slowest = min(partition.position for partition in read_partitions(connection, self.partitions))
            return spans_kept(connection)[0], slowest

    def _subject(self, number: int) -> str:
        return f"{self._settings.stream}.{number}"


def _consumer(number: int) -> str:
    return f"workers-{number}"


def _records(content: bytes) -> list[LogRecord]:
    try:
        return _decode(content)
    except msgspec.DecodeError:
        log.error("skipping a message in the log that offrail did not write")
        return []


def _messages(records: list[LogRecord], most_bytes: int) -> Iterator[list[LogRecord]]:
    message: list[LogRecord] = []
    size = 0
    for record in records:
        size += len(record.content) + _FRAME_BYTES
        if message and size > most_bytes:
            yield message
            message, size = [], len(record.content) + _FRAME_BYTES
        message.append(record)
    yield message


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (nats.errors.Error, OSError) as error:
        raise StoreUnavailable(f"the log in NATS is unavailable: {error or 'timed out'}") from error
