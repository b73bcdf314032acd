"""That `offrail problems` needs no more memory for more runs, and how long search takes among 100,000 stored runs.

The stored runs are written by the store's own functions, without being checked. A real server answers.
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

from bench import OFFRAIL
from offrail.fleet.problems.grouping import failure_cause
from offrail.fleet.problems.occurrences import Occurrence
from offrail.model.findings import Verdict
from offrail.store.db.state import RunProgress
from offrail.store.migrations import open_database
from offrail.store.runs import problems, run_rows, search
from tests.served import Served
from tests.servers import Postgres

STORED = 100_000
REQUESTS = 7
CONFIG = "[server.profiles]\nevery_hours = 0\n[quality.drift]\nenabled = false\n"
# A child's peak starts from its parent's size, so a small process is the parent.
PEAK = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)
LETTERS = str.maketrans("0123456789", "bcdfghklmn")
VOCABULARY = [f"w{number}".translate(LETTERS) for number in range(30_000)]
ZIPF = list(accumulate(1 / (rank + 1) for rank in range(len(VOCABULARY))))
SEARCHES = {
    "a word in one run": "order77777",
    "a word in none": "absent",
    "a word in every run": "refund",
    "six words in every run": "please refund my order for the",
    "two words in some": f"{VOCABULARY[20]} {VOCABULARY[40]}",
    "a word in the oldest 29,000": "antique",
    "a word in the oldest 31,000": "vintage",
    "a common word that begins ids too": "a",
    "a common word and an absent one": "refund absent",
}


def error(number):
    """One run in three fails: most in one of 40 ways, and one in ten of those in a way of its own."""
    if number % 3 == 0:
        kind = number if number % 30 == 0 else number % 40
        return f"Error: the {str(kind).translate(LETTERS)} ledger has no order A-{number}"
    return None


def run_line(number, runs):
    at = datetime.fromtimestamp(1_780_000_000 + number * 90 * 86_400 // runs, UTC).isoformat()
    call = {"id": "c", "function": {"name": "get_order", "arguments": json.dumps({"id": f"A-{number}"})}}
    messages = [
        {"role": "user", "content": f"Where is order A-{number}?", "timestamp": at},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": error(number) or "shipped"},
    ]
    return json.dumps({"id": f"r{number}", "messages": messages}) + "\n"


def peak_megabytes(path, runs):
    with path.open("w") as file:
        file.writelines(run_line(number, runs) for number in range(runs))
    peak = subprocess.check_output([sys.executable, "-c", PEAK, OFFRAIL, "problems", path])
    return int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


def seed(db):
    dice, start = random.Random(0), time.time() - 20 * 86_400
    with closing(open_database(db)) as database:
        for first in range(0, STORED, 1000):
            rows, words, failed = [], {}, {}
            for number in range(first, first + 1000):
                name, at = f"{dice.getrandbits(128):032x}", start + number * 15
                times = {"started_at": at, "received_at": at, "seen_at": at, "progress": RunProgress(at, at)}
                verdict = Verdict(name, False, 0.0, None, 2, 1, 0, 0, (), ())
                rows.append(run_rows.RunRow(id=name, slot=0, verdict=verdict, agent="shop", listed=True, **times))
                words[name] = {*dice.choices(VOCABULARY, cum_weights=ZIPF, k=100), f"order{number}", "a"}
                words[name].update(SEARCHES["six words in every run"].split())
                words[name].update(word for word, most in (("antique", 29_000), ("vintage", 31_000)) if number < most)
                if line := error(number):
                    found = Occurrence(failure_cause("get_order", {}, line), "get_order", 0, line)
                    failed[name] = problems.RunOccurrences([found], at, False)
            with database.write() as connection:
                run_rows.save_rows(connection, rows)
                search.add_words(connection, words)
                problems.save_occurrences(connection, failed, alarms=False)
        if database.path is None:
            with database.read() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")  # as autovacuum would have by then


def median_ms(server, path, **params):
    taken = []
    for _ in range(REQUESTS):
        began = time.perf_counter()
        server.client.get(path, params=params).raise_for_status()
        taken.append(1000 * (time.perf_counter() - began))
    return statistics.median(taken)


def measure(name, folder, db):
    seed(db)
    print(f"{name}, {STORED:,} runs, median ms; a search must take under 300:")
    with Served(folder, config=CONFIG, db=db) as server:
        for title, words in SEARCHES.items():
            print(f"  {title:<36}{median_ms(server, '/api/v1/runs', search=words):>7.0f}", flush=True)
        print(f"  {'the Problems page':<36}{median_ms(server, '/problems'):>7.0f}", flush=True)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for runs in (10_000, 100_000):
            print(f"offrail problems, {runs:>7,} runs: {peak_megabytes(folder / 'runs.jsonl', runs):.0f} MB at most")
        measure("SQLite", folder, str(folder / "offrail.db"))
        if shutil.which("pg_config") or Path("/usr/lib/postgresql").exists():
            with Postgres() as postgres:
                measure("PostgreSQL", folder, postgres.new_database())


if __name__ == "__main__":
    main()
