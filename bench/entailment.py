"""What the entailment tier adds, and what it costs, on the first runs of each held-out half. It needs `[nli]`."""

import statistics
import sys
import time
from importlib.util import find_spec
from itertools import islice

from bench.grounding import SUITES, auroc, labelled, tally
from offrail.quality.grounding.grounder import Grounder

RUNS_PER_SUITE = 15  # which keeps `make bench` short; give a larger number as the argument


def main(runs_per_suite: int = RUNS_PER_SUITE) -> None:
    if find_spec("torch") is None:
        print("Skipped: after `make test-nli`, run `.venv-nli/bin/python -m bench.entailment 70`")
        return
    import torch

    torch.set_num_threads(1)
    grounders = (Grounder(tier="rules"), Grounder(tier="nli"))
    figures: dict[str, list[float]] = {grounder.tier: [] for grounder in grounders}
    for suite in SUITES:
        runs = list(islice((run for run in labelled(suite) if run.held_out), runs_per_suite))
        for grounder in grounders:
            start = time.process_time()
            results = [grounder.check_run(run.recording) for run in runs]
            cost_ms = (time.process_time() - start) / len(runs) * 1000
            figures[grounder.tier].append(auroc(runs, [result.score or 0.0 for result in results]))
            print(
                f"{suite:<20} {grounder.tier:<5} AUROC {figures[grounder.tier][-1]:.3f}"
                f"  flag or block {tally(runs, [result.verdict != 'serve' for result in results])}"
                f"  block {tally(runs, [result.verdict == 'block' for result in results])}"
                f"  {cost_ms:.0f} ms of CPU an answer",
                flush=True,
            )
    for tier, values in figures.items():
        print(f"mean AUROC, {tier}: {statistics.fmean(values):.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
