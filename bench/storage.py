"""The database for one long run whose spans each repeat the history, and the server's CPU time for it."""

import random
import sqlite3
import string
import tempfile
from contextlib import closing
from pathlib import Path

from bench._load import cpu_s
from tests import spans
from tests.served import Served

STEPS = 150
RESULT_CHARS = 3000


def long_run():
    choose = random.Random(0)
    words = ["".join(choose.choices(string.ascii_lowercase, k=choose.randint(3, 9))) for _ in range(5000)]
    results = (" ".join(choose.choices(words, k=RESULT_CHARS))[:RESULT_CHARS] for _ in range(STEPS))
    return spans.trace(spans.trace_id(1), [("read", {"page": page}, text) for page, text in enumerate(results)])


def measure(requests):
    with tempfile.TemporaryDirectory() as folder:
        with Served(Path(folder), config="server.limits.body_mb = 64") as server:
            before = cpu_s(server.process)
            for some in requests:
                server.traces(spans.request(some), spans.JSON).raise_for_status()
            server.drained()
            assert server.get(f"/api/v1/runs/{spans.trace_id(1)}")["tool_calls"] == STEPS
            used_s = cpu_s(server.process) - before
        with closing(sqlite3.connect(server.db)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return Path(server.db).stat().st_size, used_s


if __name__ == "__main__":
    run = long_run()
    for name, requests in (("in one request", [run]), ("in a request each", [[span] for span in run])):
        size, used_s = measure(requests)
        print(f"{STEPS} steps with results of 3 kB, spans {name}: {size / 1e6:.2f} MB, {used_s:.1f} s of CPU")
