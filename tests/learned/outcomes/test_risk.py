from random import Random

import pytest
from msgspec.structs import replace

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.fitting import fit as fitting
from offrail.engine.fitting.fit import fit
from offrail.learned.outcomes.model import NoModel
from offrail.learned.profile import Profile
from offrail.model.errors import InputError
from offrail.model.labels import Label
from tests.learned.tickets import labelled, ticket, tickets_profile


def risk_findings(verdict):
    return [finding for finding in verdict.findings if finding.rule == "learned.risk"]


def test_a_finding_is_statistical_and_names_its_signs():
    (finding,) = risk_findings(ticket(900, True).verdict(profile=tickets_profile()))
    assert finding.basis == "statistical"
    assert "get_order returned sale = final" in finding.message


def test_a_telling_sign_raises_the_score_before_the_run_is_over():
    recording = ticket(900, True).recording()
    monitor = Engine(profile=tickets_profile()).monitor(recording.info)
    for event in recording.events[:-2]:
        monitor.observe(event)
    assert monitor.score > 2 * ticket(901, False).verdict(profile=tickets_profile()).score


def test_the_strongest_signs_show_a_leaked_label():
    (model,) = tickets_profile().outcomes
    texts = [sentence.text for sentence in model.sentences() if sentence.kind == "risk"]
    assert 'the user\'s last message held "wrong", in 30 of 30 failed runs and 0 of 60 healthy ones.' in texts
    assert model.quality.auroc.low > 0.95


def test_contracts_come_from_the_healthy_runs_alone():
    (scope,) = tickets_profile().scopes
    assert scope.runs == 60


@pytest.mark.parametrize("sampled", [False, True])
def test_the_same_runs_give_the_same_bytes_in_any_order(monkeypatch, sampled):
    if sampled:
        monkeypatch.setattr(fitting, "REPLAYS_KEPT", 1)
    runs, labels = labelled(160)
    first = fit(runs, labels=labels)
    Random(0).shuffle(runs)
    assert fit(runs, labels=labels).profile.to_bytes() == first.profile.to_bytes()
    assert Profile.from_bytes(first.profile.to_bytes()) == first.profile
    (model,) = first.profile.outcomes
    assert (model.failed, model.healthy, first.checked < 160) == (54, 106, sampled)


def test_too_few_failures_leave_the_model_out():
    runs, labels = labelled(40, lambda seed: seed < 4)
    (outcome,) = fit(runs, labels=labels).profile.outcomes
    assert outcome == NoModel(None, "too few failed runs are labelled: 4, and 10 are needed")


def test_labels_that_follow_only_the_task_leave_the_model_out():
    """Each task has a word of its own, which would give its label away if its tries fell into different folds."""
    rng = Random(1)
    failing = [rng.random() < 0.4 for _ in range(30)]
    words = ["".join(rng.choices("abcdefgh", k=8)) for _ in failing]
    runs = [ticket(seed, False, reaction=words[seed // 5]).recording() for seed in range(150)]
    labels = {f"ticket-{seed}": Label(failing[seed // 5], group=str(seed // 5)) for seed in range(150)}
    profile = fit(runs, labels=labels).profile
    assert "no gain" in profile.outcomes[0].reason
    assert profile.scopes[0].risk is None


def test_one_model_serves_all_of_an_agents_tasks_and_no_other_agent():
    runs, labels = labelled(120, agent="shop")
    runs = [replace(run, info=replace(run.info, task="ab"[index % 2])) for index, run in enumerate(runs)]
    runs += [ticket(seed, False, agent="other").recording() for seed in range(200, 230)]
    profile = fit(runs, labels=labels).profile
    assert [scope.risk is not None for scope in profile.scopes] == [False, True, True, True]
    assert risk_findings(ticket(900, True, agent="shop", task="new").verdict(profile=profile))


def test_masked_text_is_not_stored():
    runs, labels = labelled()
    profile = fit(runs, Config({"redact": {"patterns": ["wrong", "final"]}}), labels=labels).profile
    assert b"thanks" in profile.to_bytes()
    assert b"wrong" not in profile.to_bytes()
    assert b"final" not in profile.to_bytes()


def test_labels_of_other_runs_are_refused():
    with pytest.raises(InputError, match="no label has the id of a run"):
        fit(labelled(30)[0], labels={"other": Label(True)})
