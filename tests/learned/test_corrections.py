from functools import cache

import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.fitting.fit import fit
from offrail.learned.difference import difference
from offrail.learned.export import export_toml
from offrail.learned.listing import listing
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from tests.learned.tickets import ticket
from tests.learned.trips import healthy, trips_profile


def orders(count, toasters=0):
    return [ticket(seed, False, item="toaster" if seed < toasters else None).recording() for seed in range(count)]


@cache
def shop():
    return fit(orders(200)).profile


def listed(profile, config=None):
    plan = Engine(Config(config), profile).ruleset(None, None).plan
    return [each for kind in listing(profile.scopes[0], plan).values() for each in kind]


def contract(profile, words):
    return next(each.id for each in listed(profile) if words in each.sentence.text)


def found(profile, item, failed=False):
    return {finding.rule for finding in ticket(900, failed, item=item).verdict(profile=profile).findings}


def test_an_allowed_value_is_fine_and_the_rest_is_still_checked():
    loose = Profile.from_bytes(shop().correct(contract(shop(), "was blender or"), "toaster").to_bytes())
    assert loose.version != shop().version
    assert (found(shop(), "toaster"), found(loose, "toaster")) == ({"learned.shape"}, set())
    assert found(loose, "anvil") == {"learned.shape"}
    assert '"toaster"' in export_toml(loose)
    (change,) = difference(shop(), loose)
    assert change.after.endswith("a person allowed toaster.")


def test_a_dropped_contract_stays_dropped_through_a_refit_and_can_be_restored():
    name = contract(shop(), "was blender or")
    refitted = fit(orders(150), corrections=shop().correct(name).corrections).profile
    assert (found(refitted, "anvil"), found(refitted, "anvil", failed=True)) == (set(), {"learned.shape"})
    assert refitted.restore(name) == fit(orders(150)).profile


def test_every_contract_can_be_dropped_and_no_other_goes_with_it():
    profile = trips_profile()
    names = [each.id for each in listed(profile)]
    assert len(set(names)) == len(names)
    for name in names:
        assert [each.id for each in listed(profile.correct(name))] == [other for other in names if other != name]


def test_the_values_of_kept_runs_are_fine():
    runs = orders(500, toasters=21)
    plain, vouched = fit(runs).profile, fit(runs, keep={f"ticket-{seed}" for seed in range(21)}).profile
    assert (found(plain, "toaster"), found(vouched, "toaster")) == ({"learned.shape"}, set())
    assert [str(made).partition(":")[0] for made in vouched.corrections] == ['allowed "toaster", from the run ticket-0']


def test_a_limit_is_worded_as_one_and_can_only_be_raised():
    name = contract(shop(), "the limit on steps is 6, which held in all 200")
    (change,) = difference(shop(), shop().correct(name, limit=7))
    assert change.after.startswith("the limit on steps is 7")
    for wrong, cause in (({"limit": 3}, "above 6"), ({"limit": float("nan")}, "above 6"), ({"value": "x"}, "limit")):
        with pytest.raises(InputError, match=cause):
            shop().correct(name, **wrong)
    with pytest.raises(InputError, match="no contract has the id"):
        shop().correct("nothing")


def test_a_contract_that_a_refit_loosened_is_a_change_and_more_runs_are_none():
    changes = difference(shop(), fit(orders(200, toasters=8)).profile)
    assert [change.after for change in changes if "1 rare exception counts for less" in (change.after or "")]
    assert difference(fit(healthy(80)).profile, fit(healthy(90)).profile) == []


def test_muted_contracts_are_listed_as_muted():
    config = {"rules": {"learned.shape": {"tools": {"get_order": {"mute": True}}}}}
    assert {(each.sentence.kind, each.sentence.tool) for each in listed(shop(), config) if each.muted} == {
        ("shape", "get_order")
    }
