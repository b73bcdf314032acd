"""One server on SQLite: time to ready, idle memory, and spans stored and checked against the bare rate.

``python -m bench.server --against COMMIT`` gives the rate side by side with that commit's instead. It runs from source
in this environment, so it must work with today's libraries.
"""

import argparse
import compileall
import json
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench._load import SPANS, cpu_s, memory_mb, otlp_load, renumbered, send, wait_until_checked
from tests.served import Served

ROOT = Path(__file__).parent.parent
ROUNDS = 10
IDLE_S = 3


def bare(bodies, path):
    """Parse each request, and commit its spans with their attributes as JSON. No HTTP and no checks."""
    wall, cpu = time.perf_counter(), time.process_time()
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE spans (trace, id, parent, name, start, end, attributes, "
            "PRIMARY KEY (trace, id))"
        )
        for body, _ in bodies:
            rows = []
            for span in ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans:
                values = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}
                ids = span.trace_id, span.span_id, span.parent_span_id
                rows.append((*ids, span.name, span.start_time_unix_nano, span.end_time_unix_nano, json.dumps(values)))
            with database:
                database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return time.perf_counter() - wall, time.process_time() - cpu


def serve(server, bodies, stored):
    wall, cpu = time.perf_counter(), cpu_s(server.process)
    send(server, bodies)
    wait_until_checked(server, stored)
    return time.perf_counter() - wall, cpu_s(server.process) - cpu


def against(commit, spans, rounds):
    """Each round starts both servers anew on empty databases, one after the other."""
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    bodies, speeds = otlp_load.build(spans), []
    with tempfile.TemporaryDirectory() as name:
        subprocess.run(["tar", "-x", "-C", name], input=archive.stdout, check=True)
        trees = {commit: Path(name, "src"), "now": ROOT / "src"}
        for source in trees.values():  # as an installed package is
            compileall.compile_dir(source, quiet=1)
        for _ in range(rounds):
            walls = []
            for tree, source in trees.items():
                with (
                    tempfile.TemporaryDirectory() as folder,
                    Served(Path(folder), env={"PYTHONPATH": str(source)}) as server,
                ):
                    wall_s, used_s = serve(server, bodies, spans)
                    print(
                        f"{tree:>10}: {spans / wall_s:,.0f} spans/s, {used_s / spans * 1e6:.0f} µs of CPU a span, "
                        f"{memory_mb(server.process):.0f} MB",
                        flush=True,
                    )
                walls.append(wall_s)
            speeds.append(walls[0] / walls[1])
    print(f"{spans:,} spans: {statistics.median(speeds):.2f} x the rate ({min(speeds):.2f} to {max(speeds):.2f})")


def growing(rounds):
    bodies = otlp_load.build(SPANS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        server = Served(folder)
        started = time.perf_counter()
        with server:
            print(
                f"ready on a new database: {time.perf_counter() - started:.2f} s, {cpu_s(server.process):.2f} s of CPU"
            )
            before = cpu_s(server.process)
            time.sleep(IDLE_S)
            print(
                f"idle: {memory_mb(server.process):.0f} MB, {(cpu_s(server.process) - before) / IDLE_S:.1%} of a core"
            )
            for number in range(1, rounds + 1):
                # A machine's speed wanders, so the bare rate is taken anew, on an empty file, before each round.
                bare_s, bare_cpu_s = bare(bodies, folder / f"bare-{number}.db")
                wall_s, used_s = serve(server, list(renumbered(bodies, number)), number * SPANS)
                print(
                    f"to {number * SPANS:>7,} spans: {SPANS / wall_s:,.0f} spans/s "
                    f"({bare_s / wall_s:.0%} of the bare {SPANS / bare_s:,.0f}), "
                    f"{used_s / SPANS * 1e6:.0f} µs of CPU a span ({bare_cpu_s / used_s:.0%} of bare by CPU), "
                    f"{memory_mb(server.process):.0f} MB",
                    flush=True,
                )
            on_disk = sum(path.stat().st_size for path in folder.glob("offrail.db*"))
            sent = sum(len(body) for body, _ in bodies)
            print(f"on disk: {on_disk / rounds / SPANS:,.0f} bytes a span, of {sent / SPANS:,.0f} sent")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", nargs="?", type=int, help=f"{ROUNDS}, or 3 against a commit")
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--spans", type=int, default=SPANS, help="in a round against a commit")
    options = parser.parse_args()
    if options.against:
        against(options.against, options.spans, options.rounds or 3)
    else:
        growing(options.rounds or ROUNDS)
