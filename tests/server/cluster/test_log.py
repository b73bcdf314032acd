"""Both logs keep the same promises, and one can follow the other."""

import asyncio
import json
from contextlib import closing

import pytest
from sqlalchemy import select

from offrail.model.config.server import ClusterSettings
from offrail.store.db.database import StoreUnavailable
from offrail.store.db.schema import records
from offrail.store.log.database_log import DatabaseLog
from offrail.store.log.event_log import LogRecord
from offrail.store.log.jetstream_log import JetStreamLog
from offrail.store.log.partitions import Partition, advance, read_partitions
from offrail.store.migrations import open_database
from tests import spans
from tests.outside import ROOT, offrail
from tests.served import Served
from tests.servers import Nats

pytestmark = pytest.mark.cluster


@pytest.fixture
def nats(tmp_path):
    with Nats(tmp_path, nodes=1) as server:
        yield server


def record(content):
    return LogRecord(0, "run", 1.0, 1, 1, content)


@pytest.mark.parametrize("kind", ["database", "jetstream"])
def test_a_batch_comes_again_until_it_is_done_and_outlasts_a_trim(kind, postgres, nats):
    async def story(database):
        settings = ClusterSettings(partitions=1)
        log = DatabaseLog(database) if kind == "database" else JetStreamLog(nats.urls, database, settings)
        await log.open()
        await log.append([record(b"zero")])
        for content in (b"zero", b"one"):
            batch = await log.take()
            await log.settle(batch, done=False)
            assert await log.take() == batch
            assert [each.content for each in batch.records] == [content]
            with database.write() as connection:
                (before,) = read_partitions(connection, log.partitions)
                advance(connection, before, Partition(before.name, batch.position))
            await log.settle(batch, done=True)
            receipt = await log.append([record(b"one")])
            assert receipt[0] > batch.position
            await log.trim(10**10)
            assert (await log.backlog()).items >= 1
        await log.close()

    with closing(open_database(postgres.new_database())) as database:
        asyncio.run(story(database))


def test_waiting_messages_share_a_batch_and_ticks_of_two_receivers_count_once(postgres, nats):
    async def story(database):
        log = JetStreamLog(nats.urls, database, ClusterSettings(partitions=2))
        await log.open()
        for content in (b"one", b"two"):
            await log.append([record(content)])
            await log.tick([record(b"tick")], period=7)
        assert [each.content for each in (await log.take()).records] == [b"one", b"tick", b"two"]
        await log.close()

    with closing(open_database(postgres.new_database())) as database:
        asyncio.run(story(database))


def test_a_full_stream_refuses_and_drops_nothing(postgres, nats):
    async def story(database):
        log = JetStreamLog(nats.urls, database, ClusterSettings(partitions=1, log_mb=1))
        await log.open()
        await log.append([record(b"a" * 600_000)])
        with pytest.raises(StoreUnavailable):
            await log.append([record(b"b" * 600_000)])
        assert (await log.take()).records[0].content.startswith(b"a")
        await log.close()

    with closing(open_database(postgres.new_database())) as database:
        asyncio.run(story(database))


def test_a_run_goes_on_from_postgresql_alone_to_nats_and_back(tmp_path, postgres, nats):
    db, whole = postgres.new_database(), spans.looping(1)
    for arguments, part in [((), whole[:4]), (("--log", nats.urls), whole[4:8]), ((), whole[8:])]:
        with Served(tmp_path, *arguments, db=db) as server:
            assert server.traces(spans.request(part), spans.JSON).status_code == 200
            stored = server.drained()["spans_stored"]
            verdict = server.get(f"/api/v1/runs/{spans.trace_id(1)}")
    assert (stored, verdict["steps"], verdict["outcome"]) == (len(whole), 7, "completed")


def test_messages_are_stored_once_through_either_log_and_kill_9(tmp_path, postgres, nats):
    db, run_id = postgres.new_database(), spans.trace_id(1)
    whole = spans.trace(run_id, [("read", {"page": page}, f"page {page} " + "word " * 600) for page in range(6)])
    for arguments, part in [((), whole[:6]), (("--log", nats.urls), whole[6:])]:
        with Served(tmp_path, *arguments, db=db) as server:
            for span in part:
                assert server.traces(spans.request([span]), spans.JSON).status_code == 200
            server.kill()
            server.start().drained()
            download = server.client.get("/download", params={"run": run_id}).text
    assert [download.count(f"page {page} word") for page in range(6)] == [1] * 6
    with closing(open_database(db)) as database, database.read() as connection:
        assert b"".join(connection.scalars(select(records.c.content))).count(b"page 0 word") == 1


def test_runs_are_imported_through_a_receiver(tmp_path, postgres, nats):
    db, runs = postgres.new_database(), ROOT / "examples" / "runs.jsonl"
    config = "[server.storage]\nkeep_days = 9999\n"
    receiver, worker, web = (
        Served(tmp_path, "--role", role, "--log", nats.urls, db=db, config=config)
        for role in ("ingest", "worker", "web")
    )
    with receiver, worker, web:
        assert "name a receiver" in offrail("import", runs, "--server", web.url).stderr
        assert "the cluster's dashboard" in offrail("import", runs, "--server", receiver.url).stdout
        web.drained()
        checked = list(map(json.loads, offrail("check", runs, "--format", "jsonl").stdout.splitlines()))
        assert checked
        assert [web.get(f"/api/v1/runs/{verdict['id']}") for verdict in checked] == checked
        assert f"Already there: {len(checked)}." in offrail("import", runs, "--server", receiver.url).stdout
