"""Starting and stopping one server process."""

import asyncio
import ctypes
import gc
import logging
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from offrail.engine.engine import Engine
from offrail.formats.parsing.limits import MIB
from offrail.model.errors import InputError, MissingExtra
from offrail.server.app import create_app
from offrail.server.ingest import grpc_bridge
from offrail.server.quality.evaluations import preflight
from offrail.server.service.child import YOUNG_OBJECTS
from offrail.server.service.panel import Panel
from offrail.server.service.security import Access
from offrail.server.service.service import Role, Service
from offrail.store.db.database import Database, StoreUnavailable
from offrail.store.log.database_log import DatabaseLog
from offrail.store.log.event_log import Log
from offrail.store.migrations import open_database

log = logging.getLogger("offrail")

_OPEN_TRIES = 15  # a NATS cluster that starts together with us needs some seconds to elect its leaders
_THREADS = 24
_KEEP_ALIVE_S = 75  # longer than exporters pause between batches, and than load balancers keep a connection
_SHUTDOWN_S = 3
# Python lets a busy thread keep the interpreter for 5 ms, and one reply changes threads several times.
_SWITCH_S = 0.001
_M_ARENA_MAX = -8  # from malloc.h


def serve(
    engine: Engine,
    host: str,
    port: int,
    db: str,
    log_urls: str | None = None,
    role: Role = "all",
    panel: Panel | None = None,
    grpc_port: int | None = None,
) -> None:
    """Runs until SIGINT or SIGTERM. The Fleet page shows the ``panel`` at its top."""
    Access(engine.config.file.server.access, host)  # refuse an open server before anything is bound or created
    with _bind(host, port) as listener:
        database = open_database(db)
        try:
            event_log = _log(engine, database, log_urls)
            service = Service(engine, database, event_log, host, listener.getsockname()[1], role)
            service.panel = panel
            preflight(service)
            _tune_runtime()
            asyncio.run(_run(service, listener, host, grpc_port))
        finally:
            database.close()


def _tune_runtime() -> None:
    sys.setswitchinterval(_SWITCH_S)
    gc.set_threshold(YOUNG_OBJECTS)
    # glibc gives each thread a heap of its own, and every one of them would in time grow to the size of a batch.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; choose another --host or --port") from None
    # Accepted connections inherit this. Without it a reply's headers and body wait 40 ms for each other.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _log(engine: Engine, database: Database, urls: str | None) -> Log:
    if urls is None:
        return DatabaseLog(database)
    if not all(url.strip().startswith(("nats://", "tls://")) for url in urls.split(",")):
        raise InputError("--log takes nats:// or tls:// addresses, with commas between")
    try:
        from offrail.store.log.jetstream_log import JetStreamLog
    except ImportError:
        raise MissingExtra("cluster", "--log") from None
    return JetStreamLog(urls, database, engine.config.file.server.cluster)


async def _run(service: Service, listener: socket.socket, host: str, grpc_port: int | None) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    try:
        await _open(service.log)
        application = create_app(service)
        config = uvicorn.Config(
            application,
            interface="asgi3",
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_SHUTDOWN_S,
        )
        # Uvicorn raises the signal again once it has shut down, which would skip the rest of our own shutdown.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        gc.freeze()  # what has been loaded stays, so the collector need not walk it again and again
        largest_bytes = int(service.settings.limits.body_mb * MIB)
        http_port = listener.getsockname()[1] if service.role in ("all", "ingest") else 0
        async with grpc_bridge.serving(application, host, http_port, grpc_port, largest_bytes) as port:
            log.info("serving %s as %s, storing in %s", service.url, service.role, service.database.name)
            log.info("OTLP over gRPC: %s", f"port {port}" if port else "off; see --grpc-port")
            await uvicorn.Server(config).serve([listener])
    finally:
        await service.log.close()


async def _open(event_log: Log) -> None:
    for tries in range(1, _OPEN_TRIES + 1):
        try:
            return await event_log.open()
        except StoreUnavailable as error:
            if tries == _OPEN_TRIES or isinstance(event_log, DatabaseLog):
                raise
            log.warning("waiting: %s", error)
            await asyncio.sleep(1)
