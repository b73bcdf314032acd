"""The whole server in this process, on a clock that moves only when a test says so."""

import asyncio
import itertools
import json
from collections import defaultdict
from unittest import mock

import httpx
import msgspec
from litestar import Litestar

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.model.events import RunInfo
from offrail.model.wire import Entry, Shipment
from offrail.server.app import create_app
from offrail.server.ingest.receiver import Receiver
from offrail.server.jobs.background import expect_agents
from offrail.server.service.service import Service
from offrail.server.worker.worker import Worker
from offrail.store.log.database_log import DatabaseLog
from offrail.store.migrations import open_database
from tests import spans

TICK_S = 5


class BorrowedApp:
    """Registering the routes is most of a rig's cost, so one that was given back gets the new service instead."""

    _spare = defaultdict(list)

    def __init__(self, service):
        self._pool = self._spare[service.role]
        with mock.patch("offrail.server.app.Litestar", self._take):
            self.asgi = create_app(service)

    def give_back(self):
        if self._app:
            self._pool.append(self._app)
        self._app = None

    def _take(self, routes, *, dependencies, state, **options):
        self._app = (
            self._pool.pop() if self._pool else Litestar(routes, dependencies=dependencies, state=state, **options)
        )
        self._app.state.update(state)
        for name, provider in dependencies.items():
            self._app.dependencies[name].dependency = provider.dependency
        return self._app


class Rig:
    """Every request is checked before it returns, unless the worker is `paused`."""

    def __init__(self, db, server=None, rules=(), **config):
        self.db = db
        self.now = 1_800_000_000.0
        self.paused = False
        self._engine = Engine(Config(config | {"server": {"tick_s": TICK_S} | (server or {})}), rules=rules)
        self._loop = asyncio.new_event_loop()
        self._seqs = itertools.count()
        self._start()

    def restart(self, down_s=0):
        self._stop()
        self.now += down_s
        self._start()

    def close(self):
        self._stop()
        self._loop.run_until_complete(self._loop.shutdown_default_executor())
        self._loop.close()

    def run(self, coroutine):
        return self._loop.run_until_complete(coroutine)

    def advance(self, seconds):
        """Let time pass with the server up."""
        end, ticks = self.now + seconds, []
        while self.now < end:
            self.now = min(self.now + TICK_S, end)
            ticks += self._receiver.ticks(self.now, first=False)
        self.run(self._receiver.store(ticks))
        self.drain()

    def drain(self):
        self.run(self._drain())

    def request(self, method, path, **options):
        async def checked():
            reply = asyncio.ensure_future(self._client.request(method, path, **options))
            while not (await asyncio.wait([reply], timeout=0.01))[0]:
                await self._drain()
            await self._drain()
            return reply.result()

        self.service.directive_cache.forget()
        return self.run(checked())

    def get(self, path, **params):
        return self.request("GET", f"/api/v1{path}", params=params).raise_for_status().json()

    def items(self, path, **params):
        return self.get(path, **params)["items"]

    def post(self, path, **body):
        reply = self.request("POST", f"/api/v1{path}", json=body).raise_for_status()
        return reply.json() if reply.content else None

    def send(self, path, body):
        return self.request("POST", f"/v1{path}", content=msgspec.json.encode(body)).raise_for_status().json()

    def traces(self, some, **resource):
        body = spans.request(some, **resource)
        return self.request("POST", "/v1/traces", content=body, headers={"Content-Type": spans.JSON}).raise_for_status()

    def beat(self, agent="shop", instance="one", interval_s=10, **more):
        beat = {"agent": agent, "instance": instance, "interval_s": interval_s, **more}
        return self.send("/heartbeats", beat)["directives"]

    def shipment(self, run, *records, instance="one", **envelope):
        info = RunInfo(run, "shop") if isinstance(run, str) else run
        entries = [Entry(next(self._seqs), record, info) for record in records]
        return Shipment(info.agent, instance, "stream", entries, **envelope)

    def ship(self, run, *records, **options):
        """``run`` is an id or a RunInfo. Returns the directives in the reply."""
        return self.send("/events", self.shipment(run, *records, **options))["directives"]

    def hook(self, name, session="session", **fields):
        return self.send("/hooks/claude-code", {"session_id": session, "hook_event_name": name, **fields})

    def summary(self, run_id):
        return self.get(f"/runs/{run_id}/detail")["run"]

    def states(self):
        return {item["instance"]: item["state"] for item in self.items("/agents")}

    def incidents(self, stage="open"):
        return sorted(item["kind"] for item in self.items("/incidents", stage=stage))

    def _start(self):
        database = open_database(self.db)
        self.service = Service(self._engine, database, DatabaseLog(database), "127.0.0.1", 4318, clock=lambda: self.now)
        self.run(self.service.log.open())
        self.worker, self._receiver = Worker(self.service), Receiver(self.service)
        self._app = BorrowedApp(self.service)
        transport = httpx.ASGITransport(self._app.asgi)
        self._client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", trust_env=False)
        self.run(self._receiver.store(self._receiver.ticks(self.now, first=True)))
        expect_agents(self.service)
        self.drain()

    def _stop(self):
        self._app.give_back()
        self.run(self.service.log.close())
        self.service.database.close()

    async def _drain(self):
        watermark = self.service.watermark
        while not self.paused and not watermark.covers(watermark.appended):
            await self.worker.step()


def plain(value):
    return json.loads(msgspec.json.encode(value))
