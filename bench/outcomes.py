"""Learning from outcomes, and preconditions. Every figure is from five folds that share no task."""

import gzip
import json
import os
import random
import subprocess
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import mean

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from msgspec.structs import replace

from bench import OFFRAIL, SHARED
from offrail.engine.backtest import Backtest, Rate, backtest
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.fitting.fit import fit
from offrail.formats.files import read_paths
from offrail.formats.labels import read_labels
from offrail.model.events import Generation, Prompt, Recording

SUITES = SHARED / "data" / "outcomes"
FOLDS = 5
MANY_RUNS = 10_000
PRECONDITION = "contract.precondition"


def load(suite: Path):
    runs = [run for run in read_paths([suite / "runs.jsonl.gz"]) if isinstance(run, Recording)]
    return runs, read_labels(suite / "labels.jsonl")


def first_half(run: Recording) -> Recording:
    """Still open, as a guard sees it after half of its steps."""
    starts = [index for index, event in enumerate(run.events) if isinstance(event, Generation)]
    return replace(run, events=run.events[: starts[len(starts) // 2]] if starts else [])


def without_last_user_turn(run: Recording) -> Recording:
    turns = [index for index, event in enumerate(run.events) if isinstance(event, Prompt) and event.role == "user"]
    return replace(run, events=[event for index, event in enumerate(run.events) if index not in turns[1:][-1:]])


def breaches(config: Config, runs: list[Recording]) -> set[str]:
    verdicts = map(Engine(config).check, runs)
    return {verdict.id for verdict in verdicts if any(found.rule == PRECONDITION for found in verdict.findings)}


def print_breaches(title: str, flagged: set[str], labels) -> None:
    caught, wrong = (
        Rate.of(len(flagged & own), len(own))
        for own in ({name for name, label in labels.items() if label.failed is kind} for kind in (True, False))
    )
    print(f"  {title:32} caught {caught}, false alarms {wrong}")


def cross_validate(suite: Path) -> dict[str, list[Backtest]]:
    runs, labels = load(suite)
    groups = sorted({label.group for label in labels.values()})
    random.Random(0).shuffle(groups)
    results, proposed = defaultdict(list), set()
    for fold in range(FOLDS):
        held = set(groups[fold::FOLDS])
        train, test = ([run for run in runs if (labels[run.info.id].group in held) is kind] for kind in (False, True))
        fitted = fit(train, labels=labels)
        engine = Engine(profile=fitted.profile)
        results["whole runs"].append(backtest(map(engine.check, test), labels))
        results["at half of each run"].append(backtest(map(engine.check, map(first_half, test)), labels))
        engine = Engine(profile=fit(map(without_last_user_turn, train), labels=labels).profile)
        verdicts = map(engine.check, map(without_last_user_turn, test))
        results["without the last user turn"].append(backtest(verdicts, labels))
        if fitted.proposed.proposals:
            proposed |= breaches(Config(tomllib.loads(fitted.proposed.toml())), test)
    print_results(suite.name, results)
    print_breaches("proposed preconditions, unreviewed", proposed, labels)
    if (written := Path(__file__).with_name(f"{suite.name}.toml")).exists():
        print_breaches(f"bench/{written.name}", breaches(Config.load(written), runs), labels)
    return results


def print_results(title: str, results: dict[str, list[Backtest]]) -> None:
    print(title)
    for name, folds in results.items():
        caught, wrong = (
            Rate.of(sum(rate.count for rate in rates), sum(rate.total for rate in rates))
            for rates in zip(*((fold.overall.caught, fold.overall.false_alarms) for fold in folds), strict=True)
        )
        print(f"  {name:32} AUROC {mean(fold.auroc for fold in folds):.3f}, caught {caught}, false alarms {wrong}")


def fit_many(suite: Path) -> None:
    """Copies of the suite's runs under new ids, each copy with groups of its own."""
    with gzip.open(suite / "runs.jsonl.gz") as file:
        runs = [json.loads(line) for line in file]
    labels = read_labels(suite / "labels.jsonl")
    with tempfile.TemporaryDirectory() as scratch:
        many, known, profile = (Path(scratch) / name for name in ("runs.jsonl", "labels.jsonl", "profile"))
        with many.open("w") as run_file, known.open("w") as label_file:
            for number in range(MANY_RUNS):
                copy, run = number // len(runs), runs[number % len(runs)]
                label = labels[run["id"]]
                print(json.dumps(run | {"id": f"{number}"}), file=run_file)
                row = {"id": f"{number}", "failed": label.failed, "group": f"{copy} {label.group}"}
                print(json.dumps(row), file=label_file)
        command = [OFFRAIL, "fit", many, "--labels", known, "--out", profile]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit("offrail fit failed")
        cost = f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 2**10:.0f} MiB"
        print(f"fit on {MANY_RUNS} copies of {suite.name} runs ({many.stat().st_size / 2**20:.0f} MiB): {cost}")


def main() -> None:
    pooled = defaultdict(list)
    for each in sorted(SUITES.iterdir()):
        for measure, found in cross_validate(each).items():
            pooled[measure] += found
    print_results("all", pooled)
    for each in sorted(SUITES.iterdir()):
        fit_many(each)


if __name__ == "__main__":
    main()
