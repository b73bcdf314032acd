"""The judge tier's plumbing, against a scripted endpoint."""

import pytest

from offrail.quality.grounding.grounder import Grounder
from tests.endpoint import Endpoint, material
from tests.rules.grounding.cases import PAGES, POLICY, given

ANSWER = "Delivery to Oslo carries zero charge. Gift cards can be cashed in."
SUPPORTED = {"claim": 1, "status": "supported"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")


def grounder(endpoint, **settings):
    return Grounder({"grounding": {"tier": "judge"}, "quality": {"judge": endpoint.judge(**settings)}})


def test_the_judge_overrules_the_wording_and_marks_its_own_span():
    wrong = {"claim": 2, "status": "contradicted", "kind": "policy", "span": "cashed in", "reason": "They cannot be."}
    with Endpoint({"rulings": [SUPPORTED, wrong | {"evidence": "words that the evidence never had"}]}) as endpoint:
        result = grounder(endpoint).check_run(given(POLICY).say(ANSWER).recording())
    (doubt,) = result.answers[0].doubts
    ((start, end),) = doubt.spans
    assert (result.verdict, doubt.kind, ANSWER[start:end]) == ("block", "policy", "cashed in")
    assert doubt.evidence == "Gift cards are not refundable."
    assert [(finding.basis, finding.severity) for finding in result.findings] == [("judged", "warning")]
    assert ANSWER not in endpoint.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize("reply", [400, "no verdict", {"rulings": []}, {"rulings": [SUPPORTED, SUPPORTED]}])
def test_a_failed_judge_passes_nothing(reply):
    with Endpoint(reply) as endpoint:
        faithful = grounder(endpoint).check("Shipping to Norway is free.", POLICY)
        false = grounder(endpoint).check("Gift cards are refundable.", POLICY)
    assert (faithful.verdict, faithful.tier, len(faithful.not_checked)) == ("unchecked", "rules", 1)
    assert false.verdict == "block"


def test_the_judge_cannot_excuse_a_source_that_does_not_exist():
    with Endpoint({"rulings": [SUPPORTED]}) as endpoint:
        assert grounder(endpoint).check("Shipping to Norway is free [9].", PAGES).verdict == "block"


def test_long_evidence_is_judged_in_parts_and_one_is_enough():
    def rule(request):
        found = any("lighthouse" in source["text"] for source in material(request)["evidence"])
        return {"rulings": [{"claim": 1, "status": "supported" if found else "unsupported"}]}

    with Endpoint(rule) as endpoint:
        judged = grounder(endpoint, max_input_chars=4000)
        assert judged.check("There is a beacon.", "Sand. " * 900 + "A lighthouse.").verdict == "serve"
        assert len(endpoint.requests) > 2
        assert judged.check("There is sand.", "Sand. " * 9000).verdict == "unchecked"
