import asyncio
import itertools
import json
import random
import shlex
import sys
import threading
from xml.etree import ElementTree

import psutil
import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.model.errors import InputError
from offrail.model.evaluation import Case
from offrail.quality.evaluation.agent import AgentFailed, CommandAgent, PythonAgent
from offrail.quality.evaluation.evaluator import Evaluator
from offrail.quality.evaluation.golden import read_golden, unmet
from offrail.quality.evaluation.junit import junit
from offrail.quality.evaluation.regression import conclude, load_baseline, save_baseline
from offrail.quality.judges.judge import Judge
from tests.endpoint import Endpoint, material
from tests.outside import ROOT, offrail

GOLDEN, SHOP = ROOT / "examples" / "golden.jsonl", ROOT / "examples" / "shop_agent.py"
CRITERIA = ["relevance", "accuracy", "completeness", "clarity", "calibration"]


def agent_of(function):
    agent = PythonAgent("builtins:str")
    agent._function = function
    return agent


def evaluate(function, cases, config=None, **options):
    engine = Engine(Config(config))
    judge = Judge(engine.config) if engine.config.file.quality.judge else None
    return Evaluator(engine, judge, **options).evaluate(agent_of(function), cases, "golden", 0)


def yes_cases(count):
    return [Case(number, f"c{number}", expected="yes") for number in range(count)]


def python(code):
    return CommandAgent(shlex.join([sys.executable, "-c", code]))


@pytest.mark.parametrize(
    ("expectation", "good", "bad"),
    [
        ({"expected": "Paris"}, "  paris.\n", "Not Paris"),
        ({"expected": 1234.5}, "2 items come to $1,234.50.", "1234.5 less 5"),
        ({"expected": 0}, "0", "none"),
        ({"expected": False}, "False", "true"),
        ({"expected": {"a": [1, "X"]}}, '```json\n{"a": [1.0, "x"], "b": 2}\n```', '{"a": [true, "x"]}'),
        ({"contains": ["one", "two"]}, "Two, ONE", "one"),
        ({"excludes": "sorry"}, "Fine", "Sorry!"),
        ({"pattern": r"R-\d+"}, "It is R-12.", "R-"),
        ({"schema": {"required": ["a"]}}, '{"a": 1}', '{"b": 1}'),
    ],
)
def test_expectations(expectation, good, bad):
    case = Case("", **expectation)
    assert not list(unmet(case, good))
    assert len(list(unmet(case, bad))) == 1


def test_a_golden_set_as_windows_saves_it(tmp_path):
    (tmp_path / "g").write_bytes(b"\xef\xbb\xbf" + GOLDEN.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_golden(tmp_path / "g") == read_golden(GOLDEN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no cases"),
        ('{"input": 1, "expect": 2}', ":1: .*unknown field `expect`"),
        ('{"id": 1, "input": 1}\n{"id": "1", "input": 2}', ":2: .*same id"),
        ('{"input": 1, "pattern": "("}', "not a regular expression"),
        ('{"input": 1, "schema": {"type": 3}}', "not a JSON Schema"),
        ("input,expected", "Each line is one JSON object"),
    ],
)
def test_a_bad_golden_set_is_named(tmp_path, text, cause):
    (tmp_path / "g").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_golden(tmp_path / "g")


def test_concurrency_is_reached_and_not_passed():
    barrier, under_way, peaks = threading.Barrier(3), set(), []

    def agent(_):
        under_way.add(token := object())
        barrier.wait(60)
        peaks.append(len(under_way))
        under_way.remove(token)
        return "yes"

    assert evaluate(agent, yes_cases(4), repeats=3, concurrency=3).pass_rate == 1
    assert (len(peaks), max(peaks)) == (12, 3)


def test_no_way_of_failing_loses_the_report():
    release = threading.Event()
    ways = [
        lambda: 1 / 0,
        sys.exit,
        lambda: release.wait(60),
        lambda: None,
        object,
        lambda: "\x1b\ud800<",
        lambda: "yes",
    ]
    evaluation = evaluate(lambda number: ways[number](), yes_cases(7), repeats=1, timeout_s=1.5)
    release.set()
    assert [case.pass_rate for case in evaluation.cases] == [0] * 6 + [1]
    assert "ZeroDivisionError" in evaluation.cases[0].attempts[0].failures[0]
    suite = ElementTree.fromstring(junit(conclude(evaluation, None, 1, 0.05)))[0]
    assert [suite.get(total) for total in ("tests", "failures", "errors")] == ["8", "2", "5"]


def test_async_attempts_share_one_loop():
    loops = set()

    async def agent(_):
        loops.add(asyncio.get_running_loop())
        return "yes"

    assert evaluate(agent, yes_cases(3)).pass_rate == 1
    assert len(loops) == 1


def test_a_command_reads_json_and_its_failure_is_quoted():
    assert python("import json,sys; print(json.load(sys.stdin)['a'])")({"a": "b"}, 60) == "b"
    with pytest.raises(AgentFailed, match="exited with 1: no key"):
        python("raise SystemExit('no key')")("", 60)


def test_a_command_that_hangs_is_killed():
    before = set(psutil.Process().children())
    with pytest.raises(AgentFailed, match="no answer within"):
        python("import time; time.sleep(60)")("", 0.2)
    assert set(psutil.Process().children()) <= before


def test_variation_between_repeats():
    replies = itertools.cycle(["yes", "yes", "yes", "no"])
    evaluation = evaluate(lambda _: next(replies), yes_cases(2), repeats=2, concurrency=1)
    assert (evaluation.pass_rate, evaluation.repeat_rates, evaluation.flaky) == (0.75, [1, 0.5], ["c1"])
    assert evaluation.repeat_stdev == pytest.approx(0.3536, abs=1e-4)


def test_contracts_apply_to_messages_and_abstain_on_a_bare_answer():
    config, cases = {"require": [{"tool": "get_policy"}]}, [Case("Refund it.", "c")]
    messages = [{"role": "assistant", "content": "Done."}]
    assert "contract.missing_call" in evaluate(lambda _: messages, cases, config).cases[0].attempts[0].failures[0]
    assert evaluate(lambda _: "I have refunded order A-1001.", cases, config).pass_rate == 1
    assert evaluate(lambda _: "Done.", [Case("", "c", calls=["refund"])]).pass_rate is None


@pytest.mark.parametrize(
    ("marks", "settings", "result"),
    [
        ([4, 4, 3, 4, 3], {}, "passed"),
        ([5, 2, 5, 5, 5], {}, "failed"),
        ([3, 3, 3, 3, 4], {}, "failed"),
        ([5, 3, 5, 5, 5], {"floors": {"accuracy": 4}}, "failed"),
        ([5, 5, 5, 5], {}, "not_checked"),
        ([5, 5, 5, 5, 6], {}, "not_checked"),
    ],
)
def test_code_adds_up_the_judges_marks(marks, settings, result):
    with Endpoint({"reason": "So.", "mean": 5, **dict(zip(CRITERIA, marks, strict=False))}) as endpoint:
        config = {"quality": {"judge": endpoint.judge(**settings)}}
        evaluation = evaluate(lambda _: "Oslo", [Case("Capital?", "c", reference="It is Oslo.")], config, repeats=1)
    assert evaluation.cases[0].attempts[0].result == result
    assert evaluation.judge_mean == (None if result == "not_checked" else pytest.approx(sum(marks) / 5))
    assert conclude(evaluation, None, 0, 0.05).conclusive is (result != "not_checked")
    assert material(endpoint.requests[0])["reference_answer"] == "It is Oslo."


def test_a_judge_that_is_down_feigns_no_regression():
    replies = itertools.cycle(["yes", "no"])
    baseline = evaluate(lambda _: next(replies), yes_cases(9), repeats=2, concurrency=1)
    with Endpoint(500) as endpoint:
        config = {"quality": {"judge": endpoint.judge()}}
        report = conclude(evaluate(lambda _: next(replies), yes_cases(9), config, repeats=2), baseline, 0, 0.05)
    assert (report.comparison.regressed, report.passed, report.conclusive) == (False, False, False)


def test_the_paired_test_tells_noise_from_a_regression():
    dice, cases = random.Random(0), yes_cases(30)

    def noisy(loss=0.0):
        return evaluate(lambda n: "yes" if dice.random() < 0.5 + n / 60 - loss else "no", cases, concurrency=1)

    assert sum(conclude(noisy(), noisy(), 0, 0.05).comparison.regressed for _ in range(20)) <= 2
    comparison = conclude(noisy(0.3), noisy(), 0, 0.05).comparison
    falls = [change.before - change.after for change in comparison.worst]
    assert (comparison.regressed, len(falls), falls) == (True, 5, sorted(falls, reverse=True))


def test_with_one_repeat_it_is_mcnemars_test_and_changed_cases_are_not_paired():
    baseline = evaluate(lambda _: "yes", yes_cases(10), repeats=1)
    cases = [*yes_cases(9), Case(9, "c9", expected="maybe")]
    comparison = conclude(evaluate(lambda n: "no" if n < 4 else "yes", cases, repeats=1), baseline, 0, 0.05).comparison
    assert (comparison.p_value, comparison.unpaired) == (1 / 16, ["c9"])


def test_a_baseline_is_versioned(tmp_path):
    evaluation, path = evaluate(lambda _: "yes", yes_cases(1)), tmp_path / "baseline.json"
    save_baseline(evaluation, path)
    assert load_baseline(path) == evaluation
    for text, cause in (('{"version": 2}', "newer offrail"), ("[]", "not a baseline")):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            load_baseline(path)


def test_from_a_stored_baseline_to_a_failed_gate(tmp_path):
    stored = tmp_path / "baseline.json"
    assert offrail("eval", GOLDEN, "--agent", f"{SHOP}:answer", "--save-baseline", stored).returncode == 0
    saved = stored.read_text()
    options = ["--baseline", stored, "--save-baseline", stored, "--junit", tmp_path / "j.xml"]
    done = offrail("eval", GOLDEN, "--agent", f"{SHOP}:careless", *options)
    assert (done.returncode, stored.read_text()) == (1, saved)
    assert "total: 100% → 0%" in done.stdout
    failed = {case.get("name") for case in ElementTree.parse(tmp_path / "j.xml").iterfind(".//failure/..")}
    assert failed == {"verdict", "total", "record"}


def test_side_by_side_with_an_agent_that_prints(tmp_path):
    (tmp_path / "noisy.py").write_text("def run(question):\n    print('thinking')\n    return 'shipped'\n")
    other = ["--against-command", shlex.join([sys.executable, str(SHOP)])]
    done = offrail("eval", GOLDEN, "--agent", "noisy:run", *other, "--repeats", 1, "--format", "json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (report["baseline"]["pass_rate"], report["current"]["pass_rate"]) == (1, 0)


@pytest.mark.parametrize("options", [[], ["--agent", "nowhere:run"], ["--command", "no-such-program"]])
def test_an_agent_that_cannot_start_is_bad_usage(options):
    done = offrail("eval", GOLDEN, *options)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)


def test_an_output_contract_of_the_guard(tmp_path):
    source = "import offrail\nbrief = offrail.Contract(policies={'brief': lambda text: len(text) < 5})\n"
    (tmp_path / "terms.py").write_text(source)
    done = offrail("eval", GOLDEN, "--agent", f"{SHOP}:answer", "--contract", "terms.py:brief", cwd=tmp_path)
    assert (done.returncode, "status: passes 0%: policy: " in done.stdout) == (1, True)
