"""How well `offrail check` ranks and flags ungrounded answers, with no model.

The weights were set by hand while looking at one half of each suite, so the other half is the fair figure.
"""

import json
import statistics
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from bench import SHARED
from offrail.engine.engine import Engine
from offrail.formats.files import read_paths
from offrail.model.events import Recording, ToolResult
from offrail.quality.grounding.grounder import Grounder

SUITES = ("grounding-answers", "grounding-records", "grounding-summaries")


class Labelled(NamedTuple):
    recording: Recording
    failed: bool
    held_out: bool


def labelled(suite: str) -> Iterator[Labelled]:
    """The halves are split by evidence, since several answers share each text."""
    folder = SHARED / "data" / "runs" / suite
    failed = {
        line["id"]: line["failed"] for line in map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    }
    for recording in read_paths([str(folder / "test.jsonl.gz")]):
        evidence = "".join(event.text or "" for event in recording.events if isinstance(event, ToolResult))
        yield Labelled(recording, failed[recording.info.id], zlib.crc32(evidence.encode()) % 2 == 1)


def auroc(runs: list[Labelled], scores: list[float]) -> float:
    failed = [score for run, score in zip(runs, scores, strict=True) if run.failed]
    healthy = [score for run, score in zip(runs, scores, strict=True) if not run.failed]
    return statistics.fmean((bad > good) + 0.5 * (bad == good) for bad in failed for good in healthy)


def tally(runs: list[Labelled], hits: list[bool]) -> str:
    """How many of the ungrounded runs were hit, and how many of the faithful ones."""
    caught = [hit for run, hit in zip(runs, hits, strict=True) if run.failed]
    wrong = [hit for run, hit in zip(runs, hits, strict=True) if not run.failed]
    return f"{sum(caught)}/{len(caught)} at {sum(wrong)}/{len(wrong)}"


def main() -> None:
    engine, grounder = Engine(), Grounder()
    suites = {suite: list(labelled(suite)) for suite in SUITES}
    for title, halves in (("Both halves", (False, True)), ("Held-out half", (True,))):
        print(title)
        figures = []
        for suite, everything in suites.items():
            runs = [run for run in everything if run.held_out in halves]
            verdicts = [engine.check(run.recording) for run in runs]
            rulings = [grounder.check_run(run.recording).verdict for run in runs]
            figures.append(auroc(runs, [verdict.score for verdict in verdicts]))
            print(
                f"  {suite:<20} AUROC {figures[-1]:.3f}"
                f"  alarms {tally(runs, [verdict.alarm for verdict in verdicts])}"
                f"  flag or block {tally(runs, [ruling != 'serve' for ruling in rulings])}"
                f"  block {tally(runs, [ruling == 'block' for ruling in rulings])}"
            )
        print(f"  mean AUROC {statistics.fmean(figures):.3f}")


if __name__ == "__main__":
    main()
