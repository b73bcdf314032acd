import json
import random

from bench._history import invent_run
from tests.endpoint import Endpoint, material
from tests.outside import ROOT, data, offrail

HEALTHY, DRIFTED = ROOT / "examples" / "healthy.jsonl", ROOT / "examples" / "drifted.jsonl"


def drift(*arguments):
    done = offrail("drift", *arguments, "--format", "json")
    report = json.loads(done.stdout)
    return done, report, {result["metric"] for result in report["results"] if result["status"] == "drifted"}


def test_the_table_says_what_changed_and_what_to_do():
    done = offrail("drift", HEALTHY, DRIFTED)
    assert done.returncode == 1
    for text in (
        "Refusals: 0% → 42.5%",
        "current run later-",
        "the system prompt changed",
        "Shadow, gate or roll back",
    ):
        assert text in done.stdout


def test_no_drift_exits_0_and_too_little_data_2():
    assert drift(HEALTHY, HEALTHY)[0].returncode == 0
    done, report, _ = drift(HEALTHY, ROOT / "examples" / "runs.jsonl")
    assert (done.returncode, report["drifted"], report["conclusive"]) == (2, False, False)
    assert "too little data" in done.stderr


def test_outcomes_and_a_sampled_window(tmp_path):
    dice = random.Random(0)
    for name in ("old", "new"):
        (tmp_path / name).write_text("".join(json.dumps(invent_run(f"{name}{n}", dice)) + "\n" for n in range(150)))
    lines = [{"id": f"{name}{n}", "success": name == "old" or n % 3 > 0} for name in ("old", "new") for n in range(150)]
    (tmp_path / "outcomes").write_text("\r\n\r\n".join(map(json.dumps, lines)), "utf-8-sig")
    (tmp_path / "offrail.toml").write_text("quality.drift.max_runs = 100")
    options = ["--outcomes", tmp_path / "outcomes", "--config", tmp_path / "offrail.toml"]
    _, report, metrics = drift(tmp_path / "old", tmp_path / "new", *options)
    assert (metrics, report["current_runs"]) == ({"outcome"}, 100)


def test_judge_marks_are_compared(tmp_path):
    def marks(request):
        mark = 1 if "cannot" in material(request)["final_answer"] else 5
        return {"reason": ""} | dict.fromkeys(["relevance", "accuracy", "completeness", "clarity", "calibration"], mark)

    with Endpoint(marks) as endpoint:
        (tmp_path / "c.toml").write_text(f'quality.judge = {{model = "scripted", base_url = "{endpoint.url}"}}')
        assert "judge" in drift(HEALTHY, DRIFTED, "--judge", 35, "--config", tmp_path / "c.toml")[2]
    assert len(endpoint.requests) == 70


def test_a_real_change_of_model_version():
    pair = data("drift", "survey-gpt35")
    assert "format" in drift(pair / "before.jsonl.gz", pair / "after.jsonl.gz")[2]


def test_two_releases_in_one_file(tmp_path):
    runs = [
        json.loads(line) | {"release": release}
        for release, path in (("v1", DRIFTED), ("v2", HEALTHY))
        for line in path.read_text().splitlines()
    ]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    done, report, _ = drift("v1", "v2", "--in", tmp_path)
    assert (done.returncode, report["headline"].count("refusals fell from 42.5% to 0%")) == (1, 1)
    assert "-When in doubt, decline." in report["prompt_diff"]
    assert (report["overall"], "roll back" in done.stdout) == ("better", False)
    done = offrail("drift", "v1", "v3", "--in", tmp_path)
    assert (done.returncode, "there are: v1, v2" in done.stderr) == (2, True)


def test_two_periods_in_one_file():
    starts = sorted(json.loads(line)["messages"][0]["timestamp"] for line in HEALTHY.read_text().splitlines())
    _, report, _ = drift(f"..{starts[20]}", f"{starts[20]}..", "--in", HEALTHY)
    assert (report["reference_runs"], report["current_runs"], report["overall"]) == (20, 20, "same")
