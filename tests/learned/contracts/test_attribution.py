from functools import cache
from random import Random

import pytest

from offrail.engine.fitting import fit
from tests.script import ScriptedRun

STATES = {"alpha": "up", "beta": "down", "gamma": "up"}


def report(states, answer, name="run"):
    story = ScriptedRun("Check alpha, beta and gamma.", id=name)
    for host, state in states.items():
        story.call("get_state", {"host": host}, state)
    return story.say(answer)


@cache
def profile():
    runs = []
    for seed in range(40):
        rng = Random(seed)
        states = {host: rng.choice(["up", "down"]) for host in STATES}
        answer = ", and ".join(f"{host} is {state}" for host, state in states.items())
        runs.append(report(states, f"I checked them all: {answer}.", f"{seed}").recording())
    return fit(runs).profile


@pytest.mark.parametrize(
    ("answer", "wrong"),
    [
        ("Alpha and gamma are up, and beta is down.", False),
        ("Alpha, beta and gamma are up, down and up respectively.", False),
        ("Alpha, beta and gamma are variously down, up and up.", False),
        ("Alpha is fine, beta is down.", False),
        ("Alpha is not down.", False),
        ("Alpha and beta are up, and gamma is down.", True),
        ("It is up on alpha and beta.", True),
        ("Alpha, beta and gamma are up, up and down respectively.", True),
    ],
)
def test_an_answer_gives_each_name_its_own_word(answer, wrong):
    findings = report(STATES, answer).verdict(profile=profile()).findings
    said = [(f.severity, f.message.partition("; ")[2]) for f in findings if f.rule == "learned.provenance"]
    assert said == [("warning", "here it says up for beta, not down")] * wrong
