import json
import os
import subprocess
import sys
from random import Random

import pytest
from msgspec.structs import replace

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.fitting import fit as fitting
from offrail.engine.fitting.fit import TooFewRuns, fit
from offrail.formats.readers.chat import write_run
from offrail.learned.difference import difference
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from offrail.model.events import Generation, Recording, ToolResult
from tests.learned.trips import OUTAGE, healthy, trip, trips_profile
from tests.outside import data, offrail
from tests.script import ScriptedRun


def sentences(profile):
    return [sentence.text for sentence in profile.scopes[0].sentences()]


def write(path, recordings):
    path.write_text("".join(json.dumps(write_run(recording)) + "\n" for recording in recordings))
    return path


def looping(name):
    story = ScriptedRun("Book it.", id=name)
    for _ in range(5):
        story.call("get_flight", {"origin": "Lisbon", "to": "Osaka"}, "$100")
    return story.recording()


@pytest.mark.parametrize(
    "expected",
    [
        "get_flight was called twice, in all 60 healthy runs.",
        "get_hotel succeeded before book_trip was called, in all 60 healthy runs.",
        "the answer stated get_flight + 2 x get_hotel.rate (each summed over its calls), in all 60 healthy runs.",
        "the argument `to` of get_flight came from a prompt, in all 60 healthy runs.",
        'the result of get_flight looked like "$<number>", in all 60 healthy runs.',
        'the result of get_weather was "rainy" or "sunny", in all 60 healthy runs.',
        "the result of get_hotel had the fields name, rate, state, in all 60 healthy runs.",
        "the result of search_guide shared a word with its query, in all 60 healthy runs.",
        "working time: median 13.0 s, p95 13.0 s, limit 26.0 s, from 60 healthy runs.",
    ],
)
def test_contracts_read_as_sentences(expected):
    assert expected in sentences(trips_profile())


def test_a_finding_says_what_was_expected_and_how_often_it_held():
    findings = trip(100, skip=["weather"]).verdict(profile=trips_profile()).findings
    (finding,) = [finding for finding in findings if finding.rule == "learned.coverage"]
    assert finding.message == "get_weather was called once in all 60 healthy runs; here 0"
    assert finding.basis == "statistical"


def test_baselines():
    baselines = trips_profile().scopes[0].baselines
    assert (baselines.duration_s.median, baselines.duration_s.limit) == (13, 26)
    assert (baselines.step_s["get_hotel"].median, baselines.step_s["get_hotel"].limit) == (1, 5)
    assert baselines.tokens.median < baselines.tokens.p95 < baselines.tokens.limit
    assert baselines.confidence.limit < baselines.confidence.p95 < baselines.confidence.median
    assert baselines.usd is None


def test_the_same_runs_give_the_same_bytes_in_any_process_and_order(tmp_path):
    runs = healthy(30)
    for seed, ordered in enumerate((runs, runs[::-1])):
        path = write(tmp_path / "runs.jsonl", ordered)
        done = offrail("fit", path, "--out", tmp_path / f"{seed}", env=os.environ | {"PYTHONHASHSEED": f"{seed}"})
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()
    assert Profile.load(tmp_path / "0").models == ("small-1",)


def test_a_profile_survives_reformatting_and_refuses_edits():
    profile = trips_profile()
    content = profile.to_bytes()
    assert Profile.from_bytes(b"\xef\xbb\xbf" + content.replace(b',"runs"', b',\r\n  "runs"')) == profile
    for damaged, cause in [
        (content.replace(b'"least":2', b'"least":1'), "changed since"),
        (content[:-50], "not a profile"),
        (content.replace(b'"format_version":1', b'"format_version":3'), "newer offrail"),
        (content.replace(b'"weights":"', b'"weights":"AAAA'), "damaged"),
        (b"\x80\x04K\x01.", "not a profile"),
        (b"[" * 100_000, "not a profile"),
    ]:
        with pytest.raises(InputError, match=cause):
            Profile.from_bytes(damaged)


@pytest.mark.parametrize(("budget", "runs", "needed"), [(0.05, 18, 19), (0.01, 30, 99), (0.2, 0, 10)])
def test_says_how_many_runs_the_budget_needs(budget, runs, needed):
    with pytest.raises(TooFewRuns, match=f"needs {needed} healthy runs"):
        fit(healthy(runs), false_alarms=budget)


def test_the_fewest_runs_are_enough_for_a_contract_to_alarm():
    assert "learned.coverage" in trip(100, skip=["weather"]).alarms(profile=fit(healthy(19)).profile)


@pytest.mark.parametrize("budget", [0, -1, 5, float("nan")])
def test_refuses_a_budget_that_is_no_share(budget):
    with pytest.raises(InputError, match=r"0\.05 for 5%"):
        fit([], false_alarms=budget)


def test_leaves_out_unhealthy_runs_unless_a_person_vouched_for_them():
    runs = [*healthy(25), looping("loop"), trip(90).recording("halted"), ScriptedRun(id="idle").recording()]
    reasons = {run.id: run.reason for run in fit(runs).left_out}
    assert reasons == {
        "loop": "critical finding: loop.repeat",
        "trip-90": "it ended as halted",
        "idle": "it has no steps",
    }
    kept = fit(runs, keep={"loop", "trip-90"})
    assert ([run.id for run in kept.left_out], kept.profile.runs) == (["idle"], 27)


@pytest.mark.parametrize("fault", [{"skip": ["weather"]}, {"off_by": 40}, {"results": {"flight": "?", "book": "?"}}])
def test_a_contract_survives_a_few_bad_runs(fault):
    fitted = fit([*healthy(56), *healthy(4, 200, **fault)])
    assert {run.id for run in fitted.left_out} == {f"trip-{seed}" for seed in range(200, 204)}
    assert trip(100, **fault).verdict(profile=fitted.profile).alarm
    assert not trip(100).verdict(profile=fitted.profile).alarm


def varied(seed):
    """Healthy runs with several oddities, each of which a few runs in a hundred have."""
    rng = Random(-seed)
    results = {
        name: rng.choice([OUTAGE, "none", f"see {seed}"]) for name in ("guide", "weather") if rng.random() < 0.06
    }
    skip = ["guide"] * (rng.random() < 0.05)
    return trip(seed, results=results, skip=skip, pause=rng.lognormvariate(1, 1), doubt=rng.lognormvariate(0, 0.3))


def test_the_threshold_honours_the_budget():
    history = [varied(seed).recording() for seed in range(150)]
    later = [varied(seed).recording() for seed in range(1000, 1400)]
    flagged = {}
    for budget in (0.02, 0.05, 0.3):
        engine = Engine(profile=fit(history, false_alarms=budget).profile)
        flagged[budget] = sum(engine.check(run).alarm for run in later) / len(later)
        assert flagged[budget] <= budget
    assert flagged[0.3] > flagged[0.05] >= flagged[0.02]


def test_more_odd_runs_than_the_budget_allows_are_named_and_kept():
    fitted = fit([*healthy(103), *healthy(7, 200, results={"flight": "?", "book": "?"})])
    assert (len(fitted.left_out), len(fitted.doubtful), fitted.profile.runs) == (0, 7, 110)


def test_each_agent_and_task_type_has_its_own_part():
    fitted = fit(
        [
            *healthy(20, agent="a", task="full"),
            *healthy(20, 20, agent="a", task="quick", skip=["weather"]),
            *healthy(3, 40, agent="a", task="rare"),
            *healthy(3, 50, agent="b"),
        ]
    )
    assert [(short.agent, short.task, short.runs) for short in fitted.too_few] == [("a", "rare", 3), ("b", None, 3)]
    for task, alarms in (("full", True), ("quick", False), ("rare", False)):
        assert trip(100, agent="a", task=task, skip=["weather"]).verdict(profile=fitted.profile).alarm is alarms
    assert "learned.shape" in trip(100, agent="a", task="rare", results={"flight": "?"}).alarms(profile=fitted.profile)
    stranger = trip(100, agent="b", off_by=40).verdict(profile=fitted.profile)
    assert "learned.*" in {entry.rule for entry in stranger.not_checked}
    assert not [finding for finding in stranger.findings if finding.rule.startswith("learned")]


def test_only_a_sample_of_many_runs_is_held_whole(monkeypatch):
    monkeypatch.setattr(fitting, "REPLAYS_KEPT", 40)
    profile = fit(healthy(100), false_alarms=0.1).profile
    assert "get_flight was called twice, in all 100 healthy runs." in sentences(profile)


@pytest.mark.parametrize(("fitted_with", "checked_with"), [(True, False), (False, True), (False, False)])
def test_log_probabilities_are_not_needed(fitted_with, checked_with):
    def bare(recording, keep):
        events = [replace(e, logprobs=None) if isinstance(e, Generation) and not keep else e for e in recording.events]
        return Recording(recording.info, events)

    engine = Engine(profile=fit(bare(run, fitted_with) for run in healthy(30)).profile)
    assert not engine.check(bare(trip(100).recording(), checked_with)).alarm
    assert engine.check(bare(trip(100, off_by=40).recording(), checked_with)).alarm


def test_calls_of_sub_agents_count():
    recording = trip(100).recording()
    lanes = {}
    events = []
    for event in recording.events:
        if isinstance(event, Generation) and event.calls and event.calls[0].tool == "get_weather":
            lanes[event.calls[0].id] = "helper"
            event = replace(event, lane="helper")
        elif isinstance(event, ToolResult):
            event = replace(event, lane=lanes.get(event.call_id, ""))
        events.append(event)
    engine = Engine(profile=trips_profile())
    monitor = engine.monitor(recording.info)
    for event in events:
        monitor.observe(event)
        monitor = engine.restore(monitor.snapshot())
    assert not monitor.verdict().alarm
    assert monitor.verdict() == engine.check(Recording(recording.info, events))


def test_a_run_that_was_cut_short_owes_no_calls():
    recording = trip(100).recording()
    assert (
        not Engine(profile=trips_profile())
        .check(Recording(recording.info, [*recording.events[:5], recording.events[-1]]))
        .alarm
    )


def test_warnings_that_healthy_runs_often_raise_become_info_unless_configured():
    again = [("get_weather", {"city": "Lisbon"}, "sunny")] * 3
    profile = fit([*healthy(25), *healthy(15, 30, extra=again)]).profile
    assert [habit.rule for habit in profile.scopes[0].habits] == ["loop.repeat"]
    story = trip(100, extra=again)
    assert "loop.repeat" in story.alarms()
    assert "loop.repeat" not in story.alarms(profile=profile)
    assert "loop.repeat" in story.alarms({"rules": {"loop.repeat": {"severity": "warning"}}}, profile)
    assert "loop.repeat" in trip(100, extra=again * 2).alarms(profile=profile)


def test_a_check_can_be_muted_for_one_tool_or_weighted():
    story = trip(100, results={"weather": "purple"})
    assert story.verdict(profile=trips_profile()).alarm
    for tuning in ({"tools": {"get_weather": {"mute": True}}}, {"thresholds": {"weight_factor": 0.2}}):
        assert not story.verdict({"rules": {"learned.shape": tuning}}, trips_profile()).alarm


def test_another_model_is_logged_once(caplog):
    engine = Engine(profile=trips_profile())
    for seed in (100, 101):
        assert not engine.check(trip(seed, model="large-2").recording()).alarm
    assert caplog.text.count("fitted on small-1, not large-2") == 1


def test_secrets_stay_out_of_the_profile():
    config = Config({"redact": {"patterns": ["[Mm]orning", "sunny"]}})
    content = fit(healthy(25), config).profile.to_bytes()
    assert b"morning" in trips_profile().to_bytes()
    assert not [word for word in (b"morning", b"sunny", b"TR-") if word in content]


def test_difference_names_what_was_lost_and_ignores_counts():
    changes = difference(trips_profile(), fit(healthy(40, skip=["guide"])).profile)
    assert any(c.before.startswith("search_guide was called once") for c in changes if c.after is None)
    assert not [c for c in changes if (c.before or "").startswith("get_flight was called twice")]
    assert difference(trips_profile(), trips_profile()) == []
    assert all(change.before is None for change in difference(None, trips_profile()))


def test_numpy_loads_only_with_a_profile():
    code = "import sys, offrail.engine.engine; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_finds_organic_failures_with_no_configuration(tmp_path):
    suite = data("runs", "organic-booking")
    assert offrail("fit", suite / "fit.jsonl.gz", "--out", tmp_path / "p").returncode == 0
    arguments = (suite / "test.jsonl.gz", "--labels", suite / "labels.jsonl", "--profile", tmp_path / "p")
    overall = json.loads(offrail("backtest", *arguments, "--format", "json").stdout)["overall"]
    assert overall["caught"]["count"] >= 55
    assert overall["false_alarms"]["count"] <= 1
