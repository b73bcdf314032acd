import pytest
from msgspec.structs import replace

from bench._history import DAY_S, History, sliding_daily, steady
from offrail.fleet.drift.levels import level_alerts
from offrail.fleet.drift.slide import find_slide
from offrail.fleet.drift.survey import survey
from offrail.fleet.drift.versions import list_releases
from offrail.fleet.drift.watch import first_baseline, review, review_due
from offrail.fleet.drift.weeks import HOUR_S, WEEK_S, release_marks, snapshot, week_of
from offrail.model.config.quality import AlertRules, DriftSettings, HallucinationRule, MeaningRule, RefusalRule
from offrail.model.drift import Baselines, Snapshot, Tally
from offrail.model.summary import DriftSummary

SETTINGS = DriftSettings()


def weeks_of(*rates, runs=1400):
    tallies = [{"outcome": Tally(round(rate * runs), runs)} for rate in rates]
    return [Snapshot(week_of(0, n * WEEK_S), runs, tally, {"": tally}, {}) for n, tally in enumerate(tallies)]


def test_the_slide_is_reported_by_the_end_of_week_three_and_an_unchanged_agent_is_not():
    assert sum(History(seed, sliding_daily, 3).slides() for seed in range(100)) >= 90
    assert sum(History(seed, steady, 6).slides() for seed in range(20)) <= 1


def test_all_looks_together():
    assert 2 * WEEK_S < History(0, sliding_daily, 3).first_alert() <= 3 * WEEK_S


def test_a_sudden_fall_is_reported_within_days():
    assert History(0, lambda day: 0.95 if day < 10 else 0.7, 2).first_alert() <= 12 * DAY_S


@pytest.mark.parametrize(
    ("rates", "severity"),
    [
        ((0.95, 0.934, 0.918), "low"),
        ((0.95, 0.934, 0.918, 0.902, 0.886, 0.87), "high"),
        ((0.95,) * 20 + (0.934, 0.918), "low"),
        ((0.95, 0.95, 0.95, 0.92, 0.89, 0.86, 0.95), None),
        ((0.87, 0.91, 0.95), None),
    ],
)
def test_slides_start_late_and_end(rates, severity):
    assert find_slide(weeks_of(*rates), SETTINGS).severity == severity


def test_the_first_baseline_waits_for_a_week_and_for_enough_runs():
    assert first_baseline(WEEK_S - 1, weeks_of(0.9), SETTINGS) is None
    assert first_baseline(9 * WEEK_S, weeks_of(0.9, 0.9, 0.9, 0.9, runs=15), SETTINGS).active.end == 3 * WEEK_S


def test_promoting_each_week_does_not_hide_a_decay():
    history = History(0, lambda day: 0.95 if day < 7 else 0.86, 3)
    baselines = Baselines(history.weeks[0].period, history.weeks[1].period)
    found = review(history.end, baselines, history.weeks, history.read, SETTINGS, MeaningRule())
    assert [alert.rule for alert in found.alerts] == ["drift.original"]
    assert review_due(found.at + HOUR_S, found, history.weeks, SETTINGS)
    calm = replace(found, alerts=[])
    assert [review_due(found.at + hours * HOUR_S, calm, history.weeks, SETTINGS) for hours in (1, 24)] == [False, True]


def test_releases_are_marked_when_first_seen():
    runs = [DriftSummary(str(n), at=n * DAY_S / 10, release={"model": "b" if n >= 100 else "a"}) for n in range(140)]
    [mark] = release_marks([snapshot(week_of(0, 0), runs[:70]), snapshot(week_of(0, WEEK_S), runs[70:])])
    assert (mark.part, mark.value, mark.at) == ("model", "b", 10 * DAY_S)


@pytest.mark.parametrize(
    ("hits", "runs", "rule", "severity"),
    [
        (2, 20, HallucinationRule(), None),
        (40, 1000, HallucinationRule(), None),
        (80, 1000, HallucinationRule(), "warning"),
        (200, 1000, HallucinationRule(), "critical"),
        (200, 1000, HallucinationRule(critical=0.5), "warning"),
        (200, 1000, HallucinationRule(enabled=False), None),
    ],
)
def test_the_hallucination_rule(hits, runs, rule, severity):
    recent = [DriftSummary(str(n), at=0, flags={"hallucination": n < hits}) for n in range(runs)]
    alerts = level_alerts(1, recent, AlertRules(hallucination=rule), 20)
    assert [alert.severity for alert in alerts] == ([severity] if severity else [])


def test_the_refusal_and_quality_rules():
    recent = [
        DriftSummary(str(n), at=0, flags={"refusals": n % 5 == 0}, numbers={"judge": 2 + n % 2}) for n in range(300)
    ]
    alerts = {alert.rule: alert.severity for alert in level_alerts(1, recent, AlertRules(), 20)}
    assert alerts == {"quality.refusals": "warning", "quality.judge": "critical"}


def test_one_look_at_dated_files_finds_the_slide_and_the_levels():
    history = History(0, sliding_daily, 3)
    rules = AlertRules(refusals=RefusalRule(warning=0.005))
    report = survey(history.runs[:1400], history.runs[1400:], SETTINGS, rules)
    assert (report.drifted, report.slide.sliding, len(report.slide.rates)) == (True, True, 3)
    assert [alert.rule for alert in report.alerts] == ["quality.refusals"]


@pytest.mark.parametrize(
    ("part", "values", "names"),
    [
        ("release", "a" * 40 + "b" * 30 + "a" * 70, ["a", "b", "a"]),
        ("release", "a" * 40 + "ab" * 5 + "a" * 90, ["a", "b", "a"]),
        ("model", "a" * 30 + "b" * 110, ["R1", "R2"]),
        ("model", "ab" * 70, ["R1"]),
    ],
    ids=["rollback as the week turns", "withdrawn canary", "change in the first week", "two models side by side"],
)
def test_the_releases_in_order(part, values, names):
    runs = [DriftSummary(str(n), at=n * DAY_S / 10, release={part: value}) for n, value in enumerate(values)]
    weeks = [snapshot(week_of(0, 0), runs[:70]), snapshot(week_of(0, WEEK_S), runs[70:])]
    assert [release.name for release in list_releases(weeks)] == names
