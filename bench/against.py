"""``python -m bench against COMMIT``: the verdicts that differ from that commit's, and the speed side by side.

Both trees run from source in this environment, so the older one must work with today's libraries.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import SHARED

ROOT = Path(__file__).parent.parent
DATA = SHARED / "data"
TIMED = ("sessions/real", "runs/wild-support/test.jsonl.gz", "runs/injected-research/test.jsonl.gz")
START_UPS = {
    "import offrail": "import offrail",
    "a first Guard": "import offrail; offrail.Guard('agent')",
    "offrail check --help": "import sys, runpy; sys.argv[1:] = ['check', '--help']; runpy.run_module('offrail')",
}
SHOWN = 5  # differing verdicts for each input, unless --all


class Tree:
    def __init__(self, source: Path, scratch: Path) -> None:
        self.environment = os.environ | {"PYTHONPATH": str(source), "OPENBLAS_NUM_THREADS": "1"}
        self.scratch = scratch

    def python(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, cwd=DATA, capture_output=True, text=True)

    def check(self, path: str, fit_on: str | None) -> subprocess.CompletedProcess[str]:
        """Each tree fits its own profile."""
        if fit_on is None:
            return self.python("-m", "offrail", "check", path, "--format", "jsonl")
        self.scratch.unlink(missing_ok=True)
        self.python("-m", "offrail", "fit", fit_on, "--out", self.scratch)
        return self.python("-m", "offrail", "check", path, "--format", "jsonl", "--profile", self.scratch)

    def cpu_seconds(self, *arguments: object) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.python(*arguments)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def inputs() -> Iterator[tuple[str, str | None]]:
    """Every folder of data with no profile, and again with one where it comes with runs to fit on."""
    for folder in sorted(DATA.glob("*/*/")):
        name = str(folder.relative_to(DATA))
        yield name, None
        if (folder / "fit.jsonl.gz").exists():
            yield f"{name}/test.jsonl.gz", f"{name}/fit.jsonl.gz"
    yield "sessions/real", "sessions/real"


def verdicts(output: str) -> dict[tuple[str, int], dict[str, Any]]:
    """By id and occurrence, since ids repeat across the files of a folder."""
    seen: Counter[str] = Counter()
    found = {}
    for verdict in map(json.loads, output.splitlines()):
        seen[verdict["id"]] += 1
        found[verdict["id"], seen[verdict["id"]]] = verdict
    return found


def difference(old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    if old is None or new is None:
        return "read only now" if old is None else "no longer read"
    was, now = ({f"{f['rule']}@{f['step']} {f['severity']}" for f in each["findings"]} for each in (old, new))
    changes = [*(f"-{finding}" for finding in sorted(was - now)), *(f"+{finding}" for finding in sorted(now - was))]
    return ", ".join(changes or sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)))


def compare_verdicts(old: Tree, new: Tree, only: str, shown: int | None) -> int:
    total = differing = 0
    for path, fit_on in inputs():
        if only not in path:
            continue
        before, after = old.check(path, fit_on), new.check(path, fit_on)
        was, now = verdicts(before.stdout), verdicts(after.stdout)
        keys = list(was | now)
        changes = [f"{k[0]}: {difference(was.get(k), now.get(k))}" for k in keys if was.get(k) != now.get(k)]
        if not changes and (before.stdout, before.returncode) != (after.stdout, after.returncode):
            changes = [f"the order or the exit code: {before.returncode} then, {after.returncode} now"]
        total, differing = total + len(keys), differing + len(changes)
        if changes:
            print(f"{path}{', with a profile' if fit_on else ''}: {len(changes)} of {len(keys)} differ")
            print(*(f"    {change}" for change in changes[:shown]), sep="\n", flush=True)
    print(f"{differing:,} of {total:,} verdicts differ")
    return differing


def compare_speed(old: Tree, new: Tree, rounds: int) -> None:
    print(f"\nCPU seconds, the best of {rounds} alternating rounds:\n{'':<46}{'then':>7}{'now':>7}  speed")
    work = {f"check {path}": ("-m", "offrail", "check", path, "--format", "jsonl") for path in TIMED}
    for name, arguments in (work | {name: ("-c", code) for name, code in START_UPS.items()}).items():
        times = [(old.cpu_seconds(*arguments), new.cpu_seconds(*arguments)) for _ in range(rounds)]
        then, now = map(min, zip(*times, strict=True))
        print(f"{name:<46}{then:7.2f}{now:7.2f}  {then / now:.2f} x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench against", description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--only", default="", metavar="TEXT", help="compare only the data whose path holds this")
    parser.add_argument("--all", action="store_true", help="list every verdict that differs")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 skips it")
    options = parser.parse_args()
    archive = subprocess.run(["git", "archive", options.commit, "src"], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(2)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        profile = Path(folder, "fitted.profile")
        old, new = Tree(Path(folder, "src"), profile), Tree(ROOT / "src", profile)
        differing = compare_verdicts(old, new, options.only, None if options.all else SHOWN)
        if options.rounds:
            compare_speed(old, new, options.rounds)
    sys.exit(int(differing > 0))


if __name__ == "__main__":
    main()
