import json

from offrail.engine.engine import Engine
from tests.outside import offrail
from tests.rules import reference


def test_the_reference_is_current():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.current(), "run: python -m tests.rules.reference"


def test_lists_every_rule():
    done = offrail("rules")
    assert done.returncode == 0
    assert set(Engine().checks) <= set(done.stdout.split())


def test_explains_one_rule_as_it_is_configured(tmp_path):
    (tmp_path / "offrail.toml").write_text('[rules."loop.repeat"]\nmute = true\nthresholds = { warn_calls = 7 }\n')
    shown = offrail("rules", "loop.repeat", cwd=tmp_path).stdout
    assert "warn_calls = 7" in shown
    assert "muted" in shown


def test_lists_a_family_as_json():
    lines = offrail("rules", "spiral", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["spiral.errors", "spiral.stuck"]


def test_names_the_nearest_rule():
    done = offrail("rules", "loop.repaet")
    assert done.returncode == 2
    assert "did you mean `loop.repeat`" in done.stderr
