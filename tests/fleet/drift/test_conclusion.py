import random

import msgspec
import pytest

from offrail.model.drift import DriftReport
from offrail.model.summary import DriftSummary
from tests.fleet.drift.runs import report_of


def runs(seed, count=200, cost=1.0, latency=1.0, tokens=1.0, length=1.0, crashes=0.1, slow=0.0):
    """A run that crashes takes a tenth of the time and money."""
    dice = random.Random(seed)
    for number in range(count):
        crashed = dice.random() < crashes
        spent = {"cost": cost, "latency": latency * (20 if dice.random() < slow else 1), "output_tokens": 100 * tokens}
        numbers = {name: size * dice.lognormvariate(0, 0.2) * (0.1 if crashed else 1) for name, size in spent.items()}
        numbers["length"] = 100 * length * dice.lognormvariate(0, 0.2)
        yield DriftSummary(str(number), flags={"crashes": crashed, "success": not crashed}, numbers=numbers)


@pytest.mark.parametrize(
    ("change", "overall", "headline", "rollback"),
    [
        ({}, "same", "No drift in", False),
        ({"latency": 1.15}, "same", "No drift in", False),
        ({"cost": 4, "tokens": 4, "length": 4}, "worse", "Worse: cost per run rose from", True),
        ({"cost": 1.25}, "worse", "Worse: cost per run rose from", False),
        ({"latency": 20}, "worse", "Worse: median latency rose from", True),
        ({"slow": 0.2}, "worse", "Worse: latency (p95) rose from", True),
        ({"crashes": 0.6}, "worse", "Worse: crash rate rose from", True),
        ({"crashes": 0}, "better", "Better: crash rate fell from", False),
        ({"cost": 0.3, "tokens": 2}, "better", "Better: cost per run fell from", False),
        ({"cost": 0.3, "latency": 3}, "mixed", "Mixed: median latency rose from", False),
        ({"cost": 0.3, "crashes": 0.4}, "mixed", "Mixed: crash rate rose from", False),
        ({"length": 2}, "changed", "Changed: characters in the answer rose from", False),
    ],
)
def test_overall_and_its_advice(change, overall, headline, rollback):
    report = report_of(list(runs(0)), list(runs(1, **change)))
    assert (report.overall, report.drifted, report.headline[: len(headline)]) == (overall, overall != "same", headline)
    assert (b"roll back" in msgspec.json.encode(report)) == rollback
    assert sum(result.alpha for result in report.results) <= 0.05 + 1e-9


def test_intervals_hold_the_truth_and_an_unchanged_agent_stays_within_the_budget():
    reports = [report_of(list(runs(seed, 100)), list(runs(-seed, 100))) for seed in range(1, 61)]
    assert sum(report.drifted for report in reports) <= 3
    for metric in ("failures", "cost", "latency", "latency_p95"):
        intervals = [measure.interval for report in reports for measure in report.measures if measure.metric == metric]
        assert sum(low <= 0 <= high for low, high in intervals) >= 53, metric


def test_drift_that_was_stored_with_no_direction_is_not_called_the_same():
    stored = msgspec.to_builtins(report_of(list(runs(0)), list(runs(1, cost=4))))
    del stored["overall"]
    assert msgspec.convert(stored, DriftReport).overall == "changed"
