"""How long each page takes with 1,000 stored runs and with 100,000.

A fleet's five weeks of history go through the server's own code. Its runs, with their findings, records, words,
problems and resolved incidents, are then copied in the database. Two real servers are asked in turn, so that other load
hits both alike.
"""

import shutil
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from offrail.fleet.drift.weeks import WEEK_S
from tests.served import Served
from tests.server.dashboard import fleet
from tests.server.rig import Rig

SIZES = (1_000, 100_000)
REQUESTS = 15
# Nothing may work in the background or be deleted meanwhile.
CONFIG = "[server.storage]\nkeep_days = 999\n[server.profiles]\nevery_hours = 0\n[quality.drift]\nenabled = false\n"
OF_COPIED = "run_id || '-1' IN (SELECT id FROM runs)"
COPIED = {
    "runs": ({"id": "id || '-' || n", "started_at": "started_at - n"}, "outcome != 'open' AND parent IS NULL"),
    "findings": ({"run_id": "run_id || '-' || n", "run_started_at": "run_started_at - n"}, "run_id != 'loop'"),
    "records": ({"id": "NULL", "run_id": "run_id || '-' || n", "queued": "0"}, "run_id IS NOT NULL"),
    "run_words": ({"number": "NULL", "run_id": "run_id || '-' || n", "started_at": "started_at - n"}, OF_COPIED),
    "occurrences": ({"run_id": "run_id || '-' || n"}, OF_COPIED),
    "incidents": ({"id": "id || '-' || n", "opened_at": "opened_at - n"}, "NOT open"),
}


class Backdated(Rig):
    def _start(self):
        self.now = time.time() - 4.5 * WEEK_S - 300
        super()._start()


def copy_rows(connection, table, changed, where, times):
    columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
    connection.execute(
        f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {times}) "
        f"INSERT INTO {table} SELECT {values} FROM copies, {table} WHERE {where}"
    )


def grow(path, size):
    """Returns how many runs it then holds."""
    with closing(sqlite3.connect(path)) as connection, connection:
        [seeded] = connection.execute(f"SELECT count(*) FROM runs WHERE {COPIED['runs'][1]}").fetchone()
        for table, (changed, where) in COPIED.items():
            copy_rows(connection, table, changed, where, size // seeded)
        connection.execute("INSERT INTO search_index(search_index) VALUES ('rebuild')")
        connection.execute("UPDATE partitions SET position = (SELECT max(id) FROM records)")
        # A candidate for each request, as the page keeps a trial for a while.
        copy_rows(connection, "profiles", {"version": "NULL"}, "state = 'candidate'", REQUESTS + 1)
        return connection.execute("SELECT count(*) FROM runs").fetchone()[0]


def pages(incident):
    agent = f"agent={fleet.SUPPORT}"
    return {
        "Fleet": "/",
        "Run": "/runs/false-success",
        "Runs": "/runs",
        "Runs by agent": f"/runs?{agent}",
        "Runs by task": "/runs?task=invoice",
        "Runs by rule": "/runs?rule=learned.coverage",
        "Runs by outcome": "/runs?outcome=failed",
        "Runs by time": "/runs?within=24h&alarm=no",
        "Runs by id": "/runs?search=loop",
        "Runs, no match for two filters": f"/runs?{agent}&outcome=failed",
        "Runs, no match for a rule and an agent": "/runs?agent=billing-agent&rule=learned.coverage",
        "Runs, no match for a task and an agent": "/runs?agent=billing-agent&task=refund",
        "Incidents": "/incidents",
        "Incident": f"/incidents/{incident}",
        "Drift and quality": "/quality",
        "Drift and quality of an agent": f"/quality?{agent}",
        "Evaluation": "/evaluations/5",
        "Profiles": "/profiles",
        "A candidate, with its trial": f"/profiles?{agent}&version={{version}}",
    }


def medians(servers, path):
    """In ms. The first request compiles templates, and is left out."""
    times = [[] for _ in servers]
    for turn in range(REQUESTS + 1):
        for server, taken in zip(servers, times, strict=True):
            began = time.perf_counter()
            server.client.get(path.format(version=2 + turn)).raise_for_status()
            taken.append(1000 * (time.perf_counter() - began))
    return [statistics.median(taken[1:]) for taken in times]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rig = Backdated(str(folder / "seed.db"))
        fleet.seed(rig)
        incident = next(item["id"] for item in rig.items("/incidents") if item["kind"] == "claim.false_success")
        rig.close()
        files = [shutil.copy(folder / "seed.db", folder / f"{size}.db") for size in SIZES]
        counts = [grow(file, size) for file, size in zip(files, SIZES, strict=True)]
        with Served(folder, config=CONFIG, db=files[0]) as few, Served(folder, config=CONFIG, db=files[1]) as many:
            print(f"{'median ms, with runs stored:':<42}{counts[0]:>9,}{counts[1]:>9,}    ratio")
            ratios = []
            for title, path in pages(incident).items():
                small, large = medians([few, many], path)
                ratios.append(large / small)
                print(f"{title:<42}{small:>9.1f}{large:>9.1f}{large / small:>9.2f}", flush=True)
            print(f"The largest ratio is {max(ratios):.2f}; it must be at most 2.")


if __name__ == "__main__":
    main()
