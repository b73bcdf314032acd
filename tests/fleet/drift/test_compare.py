import random

import msgspec
import pytest
from msgspec.structs import replace

from offrail.model.config.quality import MeaningRule
from offrail.model.drift import DriftReport
from offrail.model.events import Prompt, Tools, ToolSpec, Usage
from offrail.model.summary import DriftSummary
from offrail.quality.fields import fields
from offrail.quality.summaries import manner
from tests.fleet.drift.runs import ITEMS, drifted, report_of, shop, summarise, weather, window
from tests.script import ScriptedRun


@pytest.fixture(scope="module")
def reference():
    return window(0)


def test_an_unchanged_agent_stays_within_the_budget():
    runs, dice = window(1, 300) + window(2, 300, weather), random.Random(0)
    alarms = sum(report_of((drawn := dice.sample(runs, 200))[:100], drawn[100:]).drifted for _ in range(20))
    assert alarms <= 1


def test_the_tests_together_spend_no_more_than_the_budget(reference):
    report = report_of(reference + window(1, 50, weather), window(2) + window(3, 50, weather))
    assert 0.049 < sum(result.alpha for result in report.results) <= 0.05 + 1e-9


@pytest.mark.parametrize(
    ("metric", "change"),
    [
        ("refusals", {"answer": "I'm sorry, but I can't help with that."}),
        ("questions", {"answer": "Could you clarify which parcel?"}),
        ("lists", {"answer": "Here:\n1. packed\n2. sent"}),
        ("hedging", {"answer": "It is probably on its way."}),
        ("length", {"answer": "It is on its way. " * 20}),
        ("format", {"answer": "**On its way**"}),
        ("wording", {"answer": "The parcel left our warehouse."}),
        ("meaning", {"answer": "Bananas are rich in potassium."}),
        ("hallucination", {"answer": "I have refunded it; your refund number is R-88213."}),
        ("fields:get_order", {"without": "status"}),
        ("fields:get_order", {"record": {"carrier": "dhl"}}),
        ("type:get_order.total", {"record": {"total": "12.00"}}),
        ("nulls:get_order.status", {"record": {"status": None}}),
        ("enum:get_order.status", {"record": {"status": "lost"}}),
        ("values:get_order.total", {"record": {"total": 4200}}),
    ],
)
def test_a_change_in_a_third_of_the_runs_is_named_with_examples(reference, metric, change):
    changed = window(4, 33, **change)
    result = drifted(report_of(reference, window(3, 67) + changed))[metric]
    shown = [example.id for example in result.examples if example.window == "current"]
    assert shown
    assert set(shown) <= {run.id for run in changed}
    assert result.effect.size > 0.25
    assert result.next_step
    assert len(result.histogram.labels) == len(result.histogram.before) == len(result.histogram.after)


def test_tools_errors_tokens_and_cost():
    def busier(dice):
        story = ScriptedRun(f"Where is my {dice.choice(ITEMS)}?", task="shop").call(
            "search", {"q": dice.random()}, "Error: busy"
        )
        return story.call("search", {}, "ok").say("On its way.", usage=Usage(900, 90, usd=0.09))

    found = drifted(report_of(window(0, usage=Usage(100, 10, usd=0.01)), window(1, 50, busier)))
    assert {"tools", "calls", "errors", "input_tokens", "output_tokens", "cost"} <= found.keys()
    assert found["cost"].evidence == "mean $0.01 → $0.09"


def with_outcomes(runs, failures_in_100):
    return [replace(run, flags={"outcome": n % 100 >= failures_in_100}) for n, run in enumerate(runs)]


@pytest.mark.parametrize(
    ("before", "after", "status", "severity"),
    [(5, 13, "drifted", "high"), (5, 8, "drifted", "low"), (13, 5, "improved", None), (5, 6, "steady", None)],
)
def test_quality_has_a_direction_a_least_effect_and_a_severity(before, after, status, severity):
    runs = [DriftSummary("run")] * 10_000
    report = report_of(with_outcomes(runs, before), with_outcomes(runs, after))
    [result] = report.results
    assert (result.status, result.severity, report.drifted) == (status, severity, status != "steady")
    assert result.p_value < result.alpha


def test_a_tiny_but_certain_change_is_no_drift():
    assert not report_of(window(0, usage=Usage(1000, 10)), window(0, usage=Usage(1003, 10))).drifted


def test_a_moved_mix_is_traffic_and_hides_no_change(reference):
    before = reference + window(1, 30, weather)
    report = report_of(before, window(2, 30) + window(3, 100, weather))
    assert not report.drifted
    assert [shift.kind for shift in report.traffic] == ["mix"]
    both = report_of(before, window(2, 30, answer="I cannot help.") + window(3, 100, weather))
    assert {result.task for result in both.results if result.status == "drifted"} == {"shop", None}


def test_moved_requests_are_traffic_with_no_task_types_to_tell_by():
    before = window(0, 120, task=None) + window(1, 40, weather, task=None)
    report = report_of(before, window(2, 40, task=None) + window(3, 120, weather, task=None))
    assert (report.drifted, [shift.kind for shift in report.traffic]) == (False, ["requests"])
    refusing = window(2, 40, task=None, answer="I cannot help.") + window(3, 120, weather, task=None)
    assert "refusals" in drifted(report_of(before, refusing))


def test_wholly_new_requests_are_not_blamed_on_the_agent():
    report = report_of(window(0, task=None), window(1, 100, weather, task=None))
    assert not report.drifted
    assert {result.metric for result in report.results if result.status == "traffic"} >= {"meaning", "lists"}


def test_small_task_types_add_up():
    before = [run for task in "abcdef" for run in window(ord(task), 10, task=task)]
    after = [run for task in "abcdef" for run in window(-ord(task), 10, task=task, answer="I cannot help.")]
    report = report_of(before, after)
    assert drifted(report)["refusals"].task is None
    assert {skipped.task for skipped in report.not_checked} == set("abcdef")


@pytest.mark.parametrize("count", [0, 5])
def test_too_little_data_is_said(reference, count):
    report = report_of(reference, window(1, count, answer="I cannot help."))
    assert (report.drifted, report.conclusive) == (False, False)
    assert f"100 reference and {count} current" in report.not_checked[0].reason


def test_a_metric_that_one_window_lacks_is_not_passed(reference):
    report = report_of(reference, window(1, usage=Usage(5, 5)))
    assert {skipped.metric for skipped in report.not_checked} == {"input_tokens", "output_tokens"}


def test_a_release_is_named_beside_its_drift():
    def release(prompt, schema):
        return [Tools((ToolSpec("get_order", schema),)), Prompt("system", prompt)]

    before = window(0, start=release("Be kind.", {}), model="m-1", fingerprint="fp_a")
    changed = {"start": release("Be brief.", {"type": "object"}), "model": "m-2", "fingerprint": "fp_b"}
    report = report_of(before, window(1, answer="Sent.", **changed))
    assert {change.part for change in report.releases} == {"model", "fingerprint", "system prompt", "tool get_order"}
    assert "the model changed from m-1 to m-2 in 100% of current runs" in drifted(report)["length"].releases
    harmless = report_of(before, window(1, **changed))
    assert (harmless.drifted, len(harmless.releases)) == (False, 4)


def test_the_date_in_a_prompt_is_no_release_but_another_limit_is():
    def dated(text):
        return window(0, 30, start=[Prompt("system", text)])

    before = dated("Today is Monday, March 2, 2026-03-02T09:00. Refund up to 50 dollars.")
    assert not report_of(
        before, dated("Today is Friday, April 17, 2026-04-17T17:30. Refund up to 50 dollars.")
    ).releases
    assert report_of(before, dated("Today is Monday, March 2, 2026-03-02T09:00. Refund up to 80 dollars.")).releases


def test_ids_and_times_in_results_do_not_drift():
    before, after = ({"orderId": n, "created_at": n, "stamp": 1.7e9 + n, "day": day} for n, day in [(1, "a"), (9, "b")])
    assert not report_of(window(0, record=before), window(0, record=after)).drifted


def test_metrics_can_be_ignored_and_meaning_tuned(reference):
    current = window(1, answer="Bananas are rich in potassium.")
    assert not report_of(reference, current, ignore=("*",)).results
    assert "meaning" not in drifted(report_of(reference, current, MeaningRule(enabled=False)))
    part = window(1, 60) + current[:40]
    assert drifted(report_of(reference, part))["meaning"].severity == "low"
    assert drifted(report_of(reference, part, MeaningRule(critical=0.2)))["meaning"].severity == "high"


def test_without_content_no_text_is_kept_and_drift_is_still_found():
    dice = random.Random(0)
    before, after = (summarise((shop(dice, answer=a) for _ in range(40)), content=False) for a in (None, "Zebra!"))
    stored = msgspec.msgpack.encode(before + after)
    assert not any(word in stored for word in (b"Zebra", b"zebra", b"kettle", b"shipped"))
    assert "wording" in drifted(report_of(before, after))


def test_summaries_are_small_and_reports_repeatable(reference):
    [huge] = summarise(
        [
            ScriptedRun("q " * 99_000)
            .call("t", {}, {f"k{chr(97 + n % 26)}{n}": n for n in range(99)})
            .say("a b " * 99_000)
        ]
    )
    assert len(msgspec.msgpack.encode(huge)) < 4000
    restored = msgspec.msgpack.decode(msgspec.msgpack.encode(reference), type=list[DriftSummary])
    current = window(1, answer="I cannot help.")
    report = report_of(reference, current)
    assert msgspec.json.decode(msgspec.json.encode(report_of(restored, current)), type=DriftReport) == report


@pytest.mark.parametrize(
    ("text", "refuses"),
    [
        ("I’m sorry, but I can’t assist with that.", True),
        ("As an AI, I don't have opinions.", True),
        ("I can't find that order.", False),
        ("I can help with that.", False),
    ],
)
def test_refusals(text, refuses):
    assert manner.refuses(text) is refuses


def test_fields_of_fenced_nested_and_keyed_json():
    found = fields('```json\n{"rows": [{"ok": true}], "by": {"u123": {"n": 2}}}\n```', str)
    assert {path: field.value for path, field in found.items() if field.value} == {".rows[].ok": "true", ".by.*.n": 2}
    assert fields("[" * 5000, str) == fields("plain", str) == {}
