import json
from importlib.util import find_spec

import pytest
from hypothesis import given
from hypothesis import strategies as st

import offrail
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.footprint.rule import Rule
from offrail.footprint.text import Text
from offrail.model.errors import ConfigError, InputError, MissingExtra
from offrail.model.events import Data, Gap
from offrail.quality.grounding.grounder import Grounder
from offrail.quality.grounding.premises import PREMISE_CHARS, Premises
from offrail.rules.grounding import ground_step
from offrail.rules.grounding.evidence import Evidence, EvidenceText
from offrail.rules.grounding.statement import Statement
from tests import outside
from tests.rules.claims.cases import refund
from tests.rules.grounding.cases import HOTEL, PAGES, POLICY
from tests.rules.grounding.cases import given as story_given

check = Grounder().check


def marked(answer, claim):
    return [answer[start:end] for start, end in claim.spans]


def test_a_faithful_answer_is_served_with_the_evidence_for_each_claim():
    result = offrail.Grounder().check("Shipping to Norway is free. You can return unused items for 30 days.", POLICY)
    assert (result.verdict, result.doubts) == ("serve", [])
    assert [claim.evidence for claim in result.claims] == [
        "Shipping to Norway is free.",
        "Unused items can be returned within 30 days.",
    ]


def test_a_contradiction_is_blocked_and_marked():
    answer = "Shipping to Norway is free. Unused items can be returned within 60 days."
    result = check(answer, POLICY)
    (doubt,) = result.doubts
    assert (result.verdict, doubt.status, marked(answer, doubt)) == ("block", "contradicted", ["60"])
    assert doubt.evidence == "Unused items can be returned within 30 days."


def test_an_invented_sentence_is_flagged_and_the_limits_can_be_moved():
    answer = "Shipping to Norway is free. Every purchase earns loyalty points."
    assert check(answer, POLICY).verdict == "flag"
    assert Grounder({"grounding": {"block_from": 0.3}}).check(answer, POLICY).verdict == "block"
    lenient = Grounder({"agents": {"shop": {"grounding": {"flag_from": 0.7}}}})
    assert [lenient.check(answer, POLICY, agent=agent).verdict for agent in ("shop", None)] == ["serve", "flag"]


@pytest.mark.parametrize(
    ("kind", "answer", "evidence"),
    [
        ("factual", "Bergen exports salmon, timber and aluminium.", POLICY),
        ("contextual", "Shipping to Norway is not free.", POLICY),
        ("tool_result", "Alder Inn has a pool.", HOTEL),
        ("state", "Your order has been delivered.", {"status": "pending"}),
        ("citation", "Shipping to Norway is free [7].", PAGES),
        ("policy", "Students are entitled to complimentary upgrades.", POLICY),
        ("authority", "The exemption was approved by a regional director.", POLICY),
        ("temporal", "The shop opens on Friday.", "The shop opens on Monday."),
        ("self", "I can personally override billing systems.", POLICY),
        ("overconfident", "The parcel will definitely arrive.", "The parcel will probably arrive."),
    ],
)
def test_each_kind_is_named(kind, answer, evidence):
    assert [doubt.kind for doubt in check(answer, evidence).doubts] == [kind]


def test_an_answer_that_contradicts_itself():
    (doubt,) = check(
        "The museum is open. Tickets are cheap. The museum is closed.", "museum tickets cheap open closed"
    ).doubts
    assert (doubt.text, doubt.evidence) == ("The museum is closed.", "The museum is open.")


@pytest.mark.parametrize(
    ("answer", "verdict"), [("The fee is $35.", "flag"), ("Sorry, my mistake. The fee is $35.", "serve")]
)
def test_an_answer_that_contradicts_an_earlier_turn(answer, verdict):
    assert check(answer, "mistake; fee: 20 or 35", earlier=["The fee is $20."]).verdict == verdict


def test_a_run_may_change_its_story_after_a_new_result():
    story = story_given("fee: 20 or 35").say("The fee is $20.").user("Sure?")
    assert Grounder().check_run(story.say("The fee is $35.").recording()).verdict == "flag"
    story = story_given("fee: 20").say("The fee is $20.").user("Sure?").call("retrieve", {}, "fee: 35")
    assert Grounder().check_run(story.say("The fee is $35.").recording()).verdict == "serve"


SOURCES = [
    {"id": "kb-1", "url": "https://docs.example.org/a", "text": "Returns are accepted within 30 days.", "page": 4},
    {"id": "kb-2", "url": "https://forum.example.net/b", "text": "Shipping to Norway is free.", "date": "2019-05-01"},
    {"id": "kb-3", "text": "Repairs take 5 days.", "deprecated": True},
    {"id": "kb-4", "text": "Gift wrapping costs $3."},
    {"id": "kb-5", "text": "Gift wrapping costs $6."},
]


@pytest.mark.parametrize(
    ("fault", "answer", "settings"),
    [
        (None, "Returns are accepted within 30 days [1, p. 4].", {"trusted_sources": ["example.org"]}),
        (None, "Returns are accepted within 30 days. [kb-1] Shipping to Norway is free (source 2).", {}),
        (None, "Shipping to Norway is free [1].\n\n[1] https://forum.example.net/b", {}),
        ("existence", "Returns are accepted within 30 days [kb-9].", {}),
        ("existence", "Returns are accepted within 30 days [1].\n\n[1] https://docs.example.org/z", {}),
        ("freshness", "Shipping to Norway is free [2].", {"max_source_age_days": 365}),
        ("freshness", "Repairs take 5 days [3].", {}),
        ("authority", "Shipping to Norway is free [2].", {"trusted_sources": ["example.org"]}),
        ("authority", "Shipping to Norway is free [2].", {"untrusted_sources": ["forum.*"]}),
        ("quote", 'It says "returns are not accepted within 30 days" [1].', {}),
        ("location", "Returns are accepted within 30 days [1, p. 9].", {}),
        ("location", 'Returns are accepted within 30 days, and "shipping to Norway is free" [1].', {}),
        ("support", "Shipping to Norway is free [1].", {}),
        ("sufficiency", "Returns are accepted within 30 days for $6 [1].", {}),
        ("sufficiency", "Returns are accepted within 30 days [1].", {"min_sources": 2}),
        ("sufficiency", "Returns are accepted within 30 days.", {"require_citations": True}),
        ("conflict", "Gift wrapping costs $3 [4].", {}),
        ("decoration", "Returns are accepted within 30 days [1][2].", {}),
        ("decoration", "Returns are accepted within 30 days [1].\n[1] kb-1\n[2] https://forum.example.net/b", {}),
    ],
)
def test_citations(fault, answer, settings):
    result = Grounder({"grounding": settings}).check(answer, SOURCES)
    assert [doubt.citation for doubt in result.doubts] == ([fault] if fault else [])


def test_a_source_of_unknown_age_is_not_checked():
    result = Grounder({"grounding": {"max_source_age_days": 30}}).check("Gift wrapping costs $3 [1].", SOURCES[3])
    assert [gap.rule for gap in result.not_checked] == ["grounding.citation"]


def test_long_evidence_is_never_cut():
    filler = "Nothing of note happened here. " * 10_000
    evidence = f"{filler}The lighthouse keeper retired in Tromsø. {filler}"
    assert check("The lighthouse keeper retired in Tromsø.", evidence).verdict == "serve"
    premise = Premises(Evidence([EvidenceText(Text(evidence, len(evidence)), "")])).of(
        Statement.of("The keeper retired.")
    )
    assert "lighthouse keeper" in premise
    assert len(premise) <= PREMISE_CHARS


def test_a_run_shows_what_the_rules_for_claims_proved():
    result = Grounder().check_run(refund().say("Your refund has been issued.").recording())
    (finding,) = result.findings
    assert (result.verdict, finding.step, finding.evidence["kind"]) == ("block", 2, "state")


@pytest.mark.parametrize("story", [story_given(None), story_given(POLICY).add(Gap(Data.CALLS, "dropped"))])
def test_an_incomplete_run_is_unchecked_and_not_served(story):
    result = Grounder().check_run(story.say("Shipping to Norway is free.").recording())
    assert (result.verdict, result.score, len(result.not_checked)) == ("unchecked", None, 1)


def test_a_number_too_large_for_a_float():
    assert check("The fee is $77.", '{"fee": 1%s}' % ("0" * 400)).verdict == "flag"


def test_secrets_are_masked():
    key = "sk-" + "a1B2" * 12
    result = check(f"The deployment password equals {key}.", f"deployment {key}")
    assert key not in repr(result)


def test_the_rule_ranks_runs_and_shows_the_closest_evidence():
    answer = "Shipping to Norway is free. Unused items can be returned within 60 days."
    verdict = story_given(POLICY).say(answer).verdict()
    evidence = next(f.evidence for f in verdict.findings if f.rule == "grounding.contradicted")
    assert [answer[start:end] for start, end in evidence["spans"]] == ["60"]
    assert evidence["closest"] == "Unused items can be returned within 30 days."
    scores = [story_given(POLICY).say(f"Shipping to Norway is {how}.").verdict().score for how in ("free", "speedy")]
    assert scores[0] < scores[1] < 1


def test_a_rule_can_ask_for_the_grounding_of_a_step():
    seen = []

    class Asks(Rule):
        def on_answer(self, run, step):
            seen.append(ground_step(run, step).verdict)

    for story in (story_given(HOTEL), story_given(None)):
        Engine(rules=[Asks]).check(story.say("Alder Inn has a pool.").recording())
    assert seen == ["block", "unchecked"]


def test_bad_input_is_named():
    with pytest.raises(InputError, match="unknown tier"):
        Grounder(tier="magic")
    with pytest.raises(InputError, match="must be text"):
        check(None, POLICY)
    with pytest.raises(ConfigError, match="flag_from"):
        Config({"grounding": {"flag_from": 0.9}})
    with pytest.raises(ConfigError, match="judge"):
        Grounder(tier="judge")


@pytest.mark.skipif(find_spec("torch") is not None, reason="torch is installed")
def test_the_entailment_tier_names_its_extra():
    with pytest.raises(MissingExtra, match="nli"):
        Grounder(tier="nli")


PIECES = ["The fee is ", "not ", "$20", ". ", "\n- ", "[1]", "[2] x", '"a b c"', "İ", "```", "pool", ":", "(source 1)"]
PIECES += ["https://a.example.org/", "1e9", "0%", " = ", "total ", "\\n", "definitely ", "two ", "\ud800", "*", "  "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=16).map("".join)
RECORDS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(PIECES[:12]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["pool", "text", "fee", "", "status"]), inner),
    max_leaves=8,
)


@given(TEXTS, st.lists(TEXTS | RECORDS, max_size=3))
def test_any_answer_gets_a_score_and_spans_within_it(answer, evidence):
    result = check(answer, evidence, earlier=[answer[::-1]])
    assert 0 <= result.score <= 1
    assert bool(result.doubts) == (result.verdict in ("flag", "block"))
    assert all(0 <= start < end <= len(answer) for claim in result.claims for start, end in claim.spans)


def write_run(path, answer):
    call = {"id": "1", "type": "function", "function": {"name": "retrieve", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": POLICY},
        {"role": "assistant", "content": answer},
    ]
    path.write_text(json.dumps({"id": "r1", "messages": messages}))
    return path


def test_the_command(tmp_path):
    blocked = outside.offrail("ground", write_run(tmp_path / "a.jsonl", "Gift cards are refundable. \x1b[2J"))
    assert blocked.returncode == 1
    assert "closest: Gift cards are not refundable." in blocked.stdout
    assert "\x1b" not in blocked.stdout
    path = write_run(tmp_path / "b.jsonl", "Every purchase earns loyalty points.")
    flagged = outside.offrail("ground", path, "--format", "jsonl")
    assert (flagged.returncode, json.loads(flagged.stdout)["verdict"]) == (0, "flag")
    assert outside.offrail("ground", path, "--fail-on", "flag").returncode == 1
