"""What every part of a server shares."""

import threading
from collections.abc import Callable
from typing import Literal

from offrail.engine.engine import Engine
from offrail.server.service.clock import SteadyClock
from offrail.server.service.directive_cache import DirectiveCache
from offrail.server.service.engines import Engines
from offrail.server.service.notify import Notifier
from offrail.server.service.panel import Panel
from offrail.server.service.security import Access
from offrail.server.service.watermark import Watermark
from offrail.store.db.database import Database
from offrail.store.log.event_log import Log
from offrail.store.log.partitions import latest_time

Role = Literal["all", "ingest", "worker", "web"]

_CATCH_UP_S = 0.5
_CATCH_UP_ITEMS = 1000


class Service:
    """Routes get it as ``service``. ``host`` and ``port`` are where it listens."""

    def __init__(
        self,
        engine: Engine,
        database: Database,
        log: Log,
        host: str,
        port: int,
        role: Role = "all",
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.config = engine.config
        self.settings = engine.config.file.server
        self.database = database
        self.log = log
        self.role = role
        with database.read() as connection:
            self.clock = clock or SteadyClock(latest_time(connection) or 0.0)
        self.started_at = self.clock()
        self.engines = Engines(engine, database)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.access = Access(self.settings.access, host)
        self.notifier = Notifier(self.settings.alerts, self.url)
        self.directive_cache = DirectiveCache(database, self.settings.breaker)
        self.watermark = Watermark(database, log)
        self.stopping = threading.Event()  # for long jobs, whose threads cannot be cancelled
        self.backlog = 0  # as last counted, by a server that receives
        self.trouble: str | None = None  # why its last tick could not be stored
        self.panel: Panel | None = None

    async def caught_up(self) -> None:
        """Wait a moment for what this process has acknowledged to be checked, so that a read shows what was sent."""
        if self.backlog <= _CATCH_UP_ITEMS:
            await self.watermark.reach(dict(self.watermark.appended), _CATCH_UP_S)
