"""The entailment tier with its real model."""

import pytest

from offrail.model.errors import ConfigError
from offrail.quality.grounding.grounder import Grounder

pytestmark = pytest.mark.nli

EVIDENCE = "Mara Lind founded the bakery. Her brother Tom repairs bicycles. The bakery shuts its doors on Sundays."


@pytest.fixture(scope="module")
def grounder():
    return Grounder(tier="nli")


def test_it_sees_a_false_claim_made_of_true_words(grounder):
    answer = "Tom founded the bakery."
    result = grounder.check(answer, EVIDENCE)
    assert Grounder().check(answer, EVIDENCE).verdict == "serve"
    assert (result.tier, [doubt.status for doubt in result.doubts]) == ("nli", ["contradicted"])


def test_it_accepts_a_paraphrase(grounder):
    answer = "A sibling fixes bikes."
    assert Grounder().check(answer, EVIDENCE).verdict == "flag"
    assert grounder.check(answer, EVIDENCE).verdict == "serve"


def test_it_finds_support_at_the_end_of_long_evidence(grounder):
    evidence = " ".join(f"Shelf {number} holds flour." for number in range(5000)) + f" {EVIDENCE}"
    assert grounder.check("Mara Lind started the bakery.", evidence).verdict == "serve"


def test_an_answer_with_no_claim_or_no_evidence(grounder):
    assert grounder.check("Anything else?", EVIDENCE).verdict == "serve"
    assert grounder.check("Mara Lind founded the bakery.", []).verdict != "serve"


def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(ConfigError, match="cannot load the entailment model"):
        Grounder({"grounding": {"entailment_model": str(tmp_path)}}, "nli")
