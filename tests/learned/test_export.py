import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.fitting.fit import fit
from offrail.learned.export import export_toml
from offrail.learned.profile import Profile
from tests.learned.trips import healthy, trip, trips_profile
from tests.script import ScriptedRun

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=6), inner, max_size=3),
    max_leaves=6,
)


def pinned(profile):
    return tomllib.loads(export_toml(profile))


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ({"skip": ["weather"]}, "contract.missing_call"),
        ({"off_by": 40}, "contract.total"),
        ({"results": {"weather": "purple"}}, "contract.result"),
        ({"results": {"hotel": lambda usual: usual | {"state": 1}}}, "contract.result"),
        ({"order": ["book", "flight", "hotel", "guide", "weather"]}, "contract.order"),
    ],
)
def test_pinned_contracts_are_exact_and_need_no_profile(fault, rule):
    config = pinned(trips_profile())
    assert [f.basis for f in trip(100, **fault).verdict(config).findings if f.rule == rule][:1] == ["exact"]
    assert not trip(100).verdict(config).alarm


def test_a_contract_with_exceptions_is_commented_out():
    profile = fit([*healthy(59), trip(99, skip=["weather"]).recording()], keep={"trip-99"}).profile
    assert "get_weather" not in {required["tool"] for required in pinned(profile)["require"]}
    assert '# tool = "get_weather"' in export_toml(profile)


@given(st.text(min_size=1, max_size=8), JSON)
def test_any_names_and_results_give_a_profile_and_a_configuration_that_the_same_runs_pass(name, result):
    runs = [ScriptedRun(id=f"{n}", agent=name, task=name).call(name, {"n": n}, result).say("Done.") for n in range(10)]
    profile = fit([story.recording() for story in runs], false_alarms=0.1, keep={f"{n}" for n in range(10)}).profile
    engine = Engine(Config(pinned(profile)), Profile.from_bytes(profile.to_bytes()))
    verdict = engine.check(runs[0].recording())
    assert not [f for f in verdict.findings if f.rule.startswith(("contract.", "learned."))]
    assert not [entry for entry in verdict.not_checked if "failed" in entry.reason]
