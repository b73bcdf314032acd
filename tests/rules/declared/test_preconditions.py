import re
import tomllib

import pytest

import offrail
from offrail.engine.config import Config
from offrail.engine.fitting.fit import fit
from offrail.model.errors import ConfigError
from offrail.model.events import Data, Gap, Status
from offrail.model.labels import Label
from offrail.rules.declared import records
from tests.learned.tickets import ticket
from tests.rules.declared.cases import REFUNDS, refund
from tests.script import ScriptedRun

RULE = "contract.precondition"


def declared(condition, tool="act", **more):
    return {"preconditions": [{"tool": tool, "condition": condition, "message": "Not so", **more}]}


def outcome(story, config):
    verdict = story.verdict(config)
    if any(finding.rule == RULE for finding in verdict.findings):
        return "breach"
    return next((skipped.reason for skipped in verdict.not_checked if skipped.rule == RULE), "kept")


@pytest.mark.parametrize(
    ("condition", "arguments", "expected"),
    [
        (r"!args.command.matches(r'\brm\s+-rf\b')", {"command": "cd x && rm  -rf /"}, "breach"),
        ("args.amount <= 500", {"amount": 500.5}, "breach"),
        ("args.amount * 0.5 <= 10.0", {"amount": 30}, "breach"),
        ("args.amount * 2 <= 10", {"amount": 5}, "kept"),
        ("args.amount <= 500", {"amount": 10**30, "other": 10**400}, "breach"),
        ("double(args.amount) <= 500.0", {"amount": "900"}, "breach"),
        ("args.amount <= 500", {"sum": 900}, "act: `amount` is missing"),
        ("args.amount <= 500 || args.approved", {"approved": True}, "kept"),
        ("args.amount <= 500", None, "act: the arguments were not recorded"),
        ("args.flag", {"flag": "no"}, "act: the condition is neither true nor false"),
        ("!args.input.contains('DROP')", "DROP TABLE x", "breach"),
        ("time(args.day) > time('2024-05-15T23:00-02:00')", {"day": "2024-05-16"}, "breach"),
        ("time(args.day) > now", {"day": "2024-05-16"}, "act: the run has no timestamps"),
    ],
)
def test_conditions_on_arguments(condition, arguments, expected):
    assert outcome(ScriptedRun().call("act", arguments, "ok"), declared(condition)) == expected


def test_now_is_the_time_of_the_call():
    config = declared("now - time(args.made) < duration('24h')")
    calls = (ScriptedRun(clock=1_715_785_200).call("act", {"made": day}, "ok") for day in ("2024-05-15", "2024-05-14"))
    assert [outcome(story, config) for story in calls] == ["kept", "breach"]


def looked_up(*results):
    story = ScriptedRun()
    for arguments, result, *status in results:
        story.call("look", arguments, result, *status)
    return story.call("act", {"id": 7}, "ok")


@pytest.mark.parametrize(
    ("story", "optional", "required"),
    [
        (looked_up(({"id": "7"}, {"open": False})), "breach", "breach"),
        (looked_up(({}, {"orders": [{"id": 6, "open": False}, {"id": 7, "open": True}]})), "kept", "kept"),
        (looked_up(({"id": 7}, {"open": False}), ({"id": 7}, {"open": True})), "kept", "kept"),
        (looked_up(({"id": 7}, {"open": False}), ({"id": 7}, {"note": "added"})), "breach", "breach"),
        (
            looked_up(({"id": 7}, {"open": False}), ({"id": 7}, None)),
            "act: `open` is missing",
            "act: `open` is missing",
        ),
        (looked_up(({"id": 8}, {"open": False})), "act: no earlier result gave the order", "breach"),
        (looked_up(({"id": 7}, {"open": True}, Status.ERROR)), "act: no earlier result gave the order", "breach"),
    ],
)
def test_the_newest_fields_of_the_same_record_count(story, optional, required):
    configs = (declared("order.open", records={"order": {"key": "id", "required": each}}) for each in (False, True))
    assert [outcome(story, config) for config in configs] == [optional, required]


def test_a_lookup_that_may_have_been_made_out_of_sight_is_no_breach(monkeypatch):
    config = declared("order.open", records={"order": {"key": "id", "required": True}})
    monkeypatch.setattr(records, "RECORDS_KEPT", 1)
    forgotten = looked_up(({"id": 7}, {"open": True}), ({"id": 8}, {"open": True}))
    resumed = ScriptedRun().add(Gap(Data.EARLIER_CALLS, "resumed")).call("act", {"id": 7}, "ok")
    assert outcome(forgotten, config) == outcome(resumed, config) == "act: no earlier result gave the order"


def test_one_record_leads_to_another_and_when_narrows_the_rule():
    lookups = {"order": {"key": "id"}, "buyer": {"tool": "get_user", "key": "user", "equals": "order.buyer"}}
    config = declared("buyer.tier == 'gold'", "a*", records=lookups, when="args.amount > 100")

    def story(amount):
        known = ScriptedRun().call("get_user", {"user": "ann"}, {"tier": "basic"})
        known.call("get_user", {"user": "bob"}, {"tier": "gold"}).call("look", {"id": 7}, {"buyer": "ann"})
        return known.call("act", {"id": 7, "amount": amount}, "ok")

    assert [outcome(story(amount), config) for amount in (100, 101)] == ["kept", "breach"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (declared("args.a >"), "preconditions[0].condition`: line 1, column 9: Syntax error"),
        ({"agents": {"a": declared("ordr.open")}}, "`agents.a.preconditions[0].condition`: line 1, column 5: undecl"),
        (declared("true", when="1 + 1"), "when`: it gives a value of type int"),
        (declared("args.c.matches('(')"), "invalid regular expression"),
        (declared("now - time(args.t) < duration('1d')"), "duration('1d')"),
        (declared("true", records={"args": {}}), "records.args`"),
        (declared("true", records={"a": {"key": "k", "equals": "b.id"}}), "records.a.equals`"),
        (declared("(" * 3000 + "true" + ")" * 3000), "limit"),
    ],
)
def test_a_bad_expression_is_refused_with_its_place(config, cause):
    with pytest.raises(ConfigError, match=re.escape(cause)):
        Config(config)


def test_a_finding_names_the_record_and_the_policy():
    (finding,) = refund(41).verdict(REFUNDS).findings
    assert (finding.step, finding.basis) == (1, "exact")
    assert finding.message.startswith("refund on the order A1 breaks a precondition: Only delivered orders")


def test_a_guard_denies_the_call_each_time_and_tells_the_model_the_policy():
    guard, made = offrail.Guard("shop", mode="enforce", config=Config(REFUNDS)), []

    @guard.tool
    def get_order(order_id):
        return {"state": "delivered", "total": 40}

    @guard.tool
    def refund(order_id, amount):
        made.append(amount)

    with guard.run("Refund A1"):
        get_order("A1")
        for amount in (41, 42):
            with pytest.raises(offrail.Denied, match="Only delivered orders"):
                refund("A1", amount)
        refund("A1", 40)
    assert made == [40]


def test_a_guard_denies_a_call_that_is_out_of_order():
    config = Config({"require": [{"tool": "refund", "min": 0, "after": ["get_order"]}]})
    guard = offrail.Guard("shop", mode="enforce", config=config)
    with guard.run("Refund A1"), pytest.raises(offrail.Denied):
        guard.tool(refund_nothing, name="refund")()


def refund_nothing():
    pytest.fail("the call ran")


def test_fit_proposes_a_precondition_that_loads_and_does_what_it_says():
    runs = [ticket(seed, seed % 3 == 0).recording() for seed in range(60)]
    proposed = fit(runs, labels={f"ticket-{seed}": Label(seed % 3 == 0) for seed in range(60)}).proposed
    config = tomllib.loads(proposed.toml())
    assert [each["condition"] for each in config["preconditions"]] == ["record.sale != 'final'"]
    assert (proposed.caught, proposed.false_alarms) == (20, 0)
    assert [outcome(ticket(900, failed), config) for failed in (True, False)] == ["breach", "kept"]
