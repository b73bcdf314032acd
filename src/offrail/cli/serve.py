"""offrail serve"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer

from offrail.cli.options import ConfigOption, ProfileOption, load_engine
from offrail.model.errors import MissingExtra

DEFAULT_DB = "offrail.db"

DbOption = Annotated[
    str, typer.Option("--db", metavar="PATH_OR_URL", envvar="OFFRAIL_DB", help="A SQLite file or a postgresql:// URL.")
]


def command(
    host: Annotated[str, typer.Option(help="Any address but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 4318,
    db: DbOption = DEFAULT_DB,
    log: Annotated[
        str | None,
        typer.Option(metavar="URLS", envvar="OFFRAIL_LOG", help="NATS servers for a cluster: nats://a,nats://b"),
    ] = None,
    role: Annotated[
        Literal["all", "ingest", "worker", "web"], typer.Option(help="This process's part in a cluster.")
    ] = "all",
    config: ConfigOption = None,
    profile: ProfileOption = None,
    grpc_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="For OTLP over gRPC. Unset: 4317 if that is free and --port is 4318."),
    ] = None,
) -> None:
    """Watch a fleet: take OTLP, hooks and guard events, check every run, and alert."""
    with server_extra("offrail serve"):
        from offrail.server.process import serve

    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("offrail").setLevel(logging.INFO)
    serve(load_engine(config, profile), host, port, db, log, role, grpc_port=grpc_port)


@contextmanager
def server_extra(feature: str) -> Iterator[None]:
    """Around the imports of packages that the base install lacks."""
    try:
        yield
    except ModuleNotFoundError:
        raise MissingExtra("server", feature) from None
