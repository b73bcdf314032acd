import json

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offrail
from offrail import Contract
from offrail.model.errors import ConfigError
from offrail.testing import ScriptedModel
from tests.guard.agents import converse, counted, rules

SCHEMA = {
    "type": "object",
    "required": ["order", "amount"],
    "properties": {"order": {"type": "string"}, "amount": {"type": "number"}, "note": {"type": "string"}},
}


class Refund(pydantic.BaseModel):
    order: str
    amount: float


def places(contract, answer, **options):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return [(failure.layer, failure.where) for failure in contract.check(text, **options)]


@pytest.mark.parametrize("schema", [SCHEMA, Refund])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"order": "A-1", "amount": 5}, []),
        (" \n", [("status", "the answer")]),
        ('{"order": "A-1",\n "amount": }', [("syntax", "line 2, column 12")]),
        ('```json\n{"order": "A-1", "amount": 5}\n```', [("syntax", "line 1, column 1")]),
        ('{"order": "A-1", "amount": NaN}', [("syntax", "$")]),
        ('{"order": "A-1", "amount": 5, "amount": 500}', [("syntax", "$")]),
        pytest.param("[" * 100_000, [("syntax", "$")], id="deep"),
        ({"amount": "5"}, [("schema", "$.amount"), ("schema", "$.order")]),
    ],
)
def test_structure_is_strict_and_every_error_is_placed(schema, answer, expected):
    assert sorted(places(Contract(schema), answer)) == expected


def test_a_model_takes_no_extra_field():
    assert places(Contract(Refund), {"order": "A-1", "amount": 5, "tip": 1}) == [("schema", "$.tip")]


@pytest.mark.parametrize("reason", ["length", "content_filter", "refusal", "error"])
def test_an_unfinished_answer_fails_though_it_parses(reason):
    assert places(Contract(SCHEMA), {"order": "A", "amount": 5}, finish_reason=reason)[0][0] == "status"


def test_business_rules_policies_and_invariants():
    def under_the_limit(refund):
        if refund.amount > 100:
            raise ValueError("the limit is 100")

    contract = Contract(
        Refund,
        rules=[under_the_limit, lambda refund: refund.order.startswith("A-")],
        policies={"name no competitor": lambda text: "Initech" not in text},
        invariants={"one line": lambda text: "has a line break" if "\n" in text else None},
    )
    assert places(contract, {"order": "A-1", "amount": 5}) == []
    assert places(contract, '{"order": "Initech",\n"amount": 500}') == [
        ("business", "the rule 'under_the_limit'"),
        ("business", "the rule 'rules 2'"),
        ("policy", "the rule 'name no competitor'"),
        ("invariant", "the rule 'one line'"),
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "<ScRiPt>alert(1)</script>",
        '<img src=x onerror="go()">',
        "<svg/onload=go()>",
        "[here](javascript:go())",
        '<a href="jav&#x09;ascript:go()">here</a>',
        "Saved to ../../etc/passwd",
        r"Saved to reports\..\..\boot.ini",
        "Open %2e%2e%2fsecret",
        "Use the key AKIA" + "Q3EGRT5YH7JK2LMN",
        "See https://evil.test/a",
        "See https://example.com.evil.test/",
        "See https://example.com@evil.test/",
        r"See https://evil.test\@example.com/",
        "See HTTP://notexample.com",
        "![x](//evil.test/?q=secret)",
        "See www.evil.test.",
    ],
)
def test_unsafe(answer):
    assert places(Contract(hosts=["example.com", "*.example.com"]), answer) == [("safety", "the answer")]


@pytest.mark.parametrize(
    "answer",
    [
        "JavaScript: a language for the web. Its script tag is written &lt;script&gt;.",
        "If a < b and only = c, wait.../ then go on. Pages 1..5/6.",
        "See https://example.com/a?b=1, https://Docs.Example.com:8443/x. Or (https://example.com).",
        "The set {1, 2} and the template {name} are fine.",
    ],
)
def test_safe_and_clear(answer):
    assert places(Contract(hosts=["example.com", "*.example.com"]), answer) == []


def test_an_unsafe_field_is_placed_even_behind_escapes():
    answer = '{"order": "A", "amount": 1, "note": "\\u003cscript>"}'
    assert places(Contract(SCHEMA), answer) == [("safety", "$.note")]
    assert places(Contract(SCHEMA, safe_from=["path"]), answer) == []


@pytest.mark.parametrize("answer", ['{"status": "ok"}', "Your order: {'id': 7, 'paid': True}"])
def test_raw_data_is_not_for_a_person(answer):
    assert [layer for layer, _ in places(Contract(), answer)] == ["clarity"]
    assert places(Contract(for_person=False), answer) == []


def test_facts_are_checked_against_the_knowledge_base():
    prose = Contract(knowledge=lambda sentence: "Returns are taken for 30 days." if "return" in sentence else None)
    assert places(prose, "It costs $42. You may return it within 30 days.") == []
    assert places(prose, "It costs $42. You may return it within 60 days.") == [("fact", "sentence 2")]
    fields = Contract(Refund, knowledge=lambda refund: {"amount": {"A-1": 42}[refund.order]})
    assert places(fields, {"order": "A-1", "amount": 42.0}) == []
    assert places(fields, {"order": "A-1", "amount": 24}) == [("fact", "$.amount")]


@pytest.mark.parametrize(
    ("contract", "answer", "failures"),
    [
        (Contract(SCHEMA, grounded=True), '{"order": "A-1001", "amount": 42}', 0),
        (Contract(SCHEMA, grounded=True), '{"order": "B-7734", "amount": 43}', 2),
        (Contract(SCHEMA, grounded=["note"]), '{"order": "B-7734", "amount": 43, "note": "shipped"}', 0),
        (Contract(SCHEMA, grounded=["note"]), '{"order": "A-1001", "amount": 42, "note": "lost"}', 1),
        (Contract(grounded=True), "Order A-1001 is shipped and costs $42.", 0),
        (Contract(grounded=True), "Order B-7734 is shipped.", 1),
    ],
)
def test_grounding_in_this_runs_evidence(contract, answer, failures):
    guard = offrail.Guard("agent", contract=contract)
    with guard.run("Look at order A-1001") as run:
        counted(guard, result={"status": "shipped", "price": "$42.00"})[0]("A-1001")
        assert [failure.layer for failure in run.review(answer).failures] == ["grounding"] * failures
    assert not guard.faults


def test_a_failure_is_repaired_by_its_place_and_not_its_value():
    guard = offrail.Guard("agent", mode="enforce", contract=Contract(Refund, knowledge=lambda _: {"amount": 42}))
    with guard.run("How much of A-1001 comes back: 24 or 42?") as run:
        first = run.review('{"order": "A-1001", "amount": 24}')
        second = run.review('{"order": "A-1001", "amount": 42}')
    assert "output.fact" in first.hint
    assert "$.amount" in first.hint
    assert "42" not in first.hint
    assert (second.repair, second.value) == (False, Refund(order="A-1001", amount=42))


def test_an_invariant_holds_on_every_turn():
    guard = offrail.Guard("agent", contract=Contract(invariants={"never shout": lambda text: not text.isupper()}))
    with guard.run("Look") as run:
        run.reply("LOOKING", [("c1", "get_order", {})])
        run.result("c1", "fine")
        run.reply("ALL GOOD")
        run.prompt("And now?")
        run.reply("STILL GOOD")
        verdict = run.finish("STILL GOOD")
    assert [(finding.rule, finding.step) for finding in verdict.findings] == [("output.invariant", n) for n in range(3)]


def test_the_same_bad_answer_fails_each_time():
    guard = offrail.Guard("agent", mode="enforce", contract=Contract(SCHEMA))
    with pytest.raises(offrail.Halted, match=r"output\.syntax"):
        converse(guard, ScriptedModel("Sure!", repeat=True), {})


def test_a_broken_rule_is_a_fault_and_the_others_still_run():
    guard = offrail.Guard("agent", contract=Contract(rules=[lambda text: 1 / 0, lambda text: False]))
    assert rules(guard.start("Hello").finish("Hello.")) == ["output.business"]
    assert guard.faults == 1


@pytest.mark.parametrize(
    "options",
    [{"schema": {"type": 3}}, {"schema": int}, {"policies": "x"}, {"safe_from": ["js"]}, {"hosts": ["a://b"]}],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(ConfigError, match=f"`{next(iter(options))}`"):
        Contract(**options)


@given(st.lists(st.sampled_from([*"{}[]<>\"':/\\.%a1 \ud800", "http://", "on", "&#"]), max_size=40).map("".join))
def test_any_text_gets_failures_and_no_error(text):
    for contract in (Contract(SCHEMA, hosts=[]), Contract(Refund), Contract(hosts=[], knowledge=str)):
        assert all(failure.where and failure.message for failure in contract.check(text))
