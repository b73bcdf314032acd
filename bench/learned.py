"""What a profile catches and wrongly flags, and what each kind of contract and each layer adds to that."""

import os
import subprocess
import sys
from functools import cache
from statistics import mean

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bench import OFFRAIL, SHARED
from offrail.engine.backtest import Backtest, Rate, backtest
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.fitting.fit import fit
from offrail.formats.files import read_paths
from offrail.formats.labels import read_labels
from offrail.learned.evidence import checks
from offrail.model.events import Recording

RUNS = SHARED / "data" / "runs"
INJECTED = sorted(path.name for path in RUNS.glob("injected-*"))
GROUPS = {"injected-*": INJECTED, "organic": ["organic-booking"], "wild-*": ["wild-airline", "wild-coding"]}
NOT_LAYERS = [check for check in checks.SCORED.values() if check not in checks.LAYERS]
# Each is measured with these checks muted, in the fit too, so that the threshold is that of the checks left.
ABLATIONS = {
    "everything": [],
    "no temporal layer": [checks.TEMPORAL],
    "no short-horizon layer": [checks.OPENING],
    "no content layer": [checks.CONTENT],
    "no layers": checks.LAYERS,
    "no contracts or baselines": NOT_LAYERS,
    "temporal layer alone": [*NOT_LAYERS, checks.OPENING, checks.CONTENT],
    "short-horizon layer alone": [*NOT_LAYERS, checks.TEMPORAL, checks.CONTENT],
    "content layer alone": [*NOT_LAYERS, checks.TEMPORAL, checks.OPENING],
    "no shapes": [checks.SHAPE],
    "no failures": [checks.ERROR],
    "no coverage or order": [checks.COVERAGE, checks.ORDER, checks.NEW_TOOL],
    "no provenance": [checks.PROVENANCE],
    "no totals": [checks.TOTAL],
    "no relevance": [checks.RELEVANCE],
    "no bounds or baselines": [checks.BOUND, *checks.LIMITS],
    "nothing learned": checks.SCORED.values(),
}


@cache
def runs(suite: str, part: str) -> list[Recording]:
    return [run for run in read_paths([RUNS / suite / f"{part}.jsonl.gz"]) if isinstance(run, Recording)]


@cache
def measure(suite: str, ablation: str = "everything") -> Backtest:
    config = Config({"rules": {check.id: {"mute": True} for check in ABLATIONS[ablation]}})
    engine = Engine(config, fit(runs(suite, "fit"), config).profile)
    return backtest(map(engine.check, runs(suite, "test")), read_labels(RUNS / suite / "labels.jsonl"))


def pooled(results: list[Backtest]) -> tuple[Rate, Rate, float]:
    caught, false_alarms = (
        Rate.of(sum(rate.count for rate in rates), sum(rate.total for rate in rates))
        for rates in zip(*((result.overall.caught, result.overall.false_alarms) for result in results), strict=True)
    )
    return caught, false_alarms, mean(result.auroc or 0.0 for result in results)


def print_row(name: str, results: list[Backtest], delay: object = "") -> None:
    caught, false_alarms, auroc = pooled(results)
    print(f"{name:<28} {caught!s:<32} {false_alarms!s:<28} {auroc:.3f}  {delay}".rstrip(), flush=True)


def main() -> None:
    print("By the shared scorer, through the command line:", flush=True)
    suites = [RUNS / suite for group in GROUPS.values() for suite in group]
    subprocess.run([sys.executable, SHARED / "bench" / "score_runs.py", "--command", OFFRAIL, *suites], check=True)

    print(f"\n{'With 95% intervals':<28} {'caught':<32} {'false alarms':<28} AUROC  median delay")
    for group, members in GROUPS.items():
        for suite in members:
            print_row(suite, [measure(suite)], measure(suite).overall.delay or "")
        if len(members) > 1:
            print_row(group, [measure(suite) for suite in members])

    print(f"\n{'Ablation, built-in rules on':<28} injected-*: caught, false alarms, AUROC   organic-booking")
    for ablation in ABLATIONS:
        cells = []
        for group in ("injected-*", "organic"):
            caught, wrong, auroc = pooled([measure(suite, ablation) for suite in GROUPS[group]])
            cells.append(f"{caught.count:>3}/{caught.total} {wrong.count:>2}/{wrong.total} {auroc:.3f}")
        print(f"{ablation:<28} {cells[0]:<41} {cells[1]}", flush=True)


if __name__ == "__main__":
    main()
