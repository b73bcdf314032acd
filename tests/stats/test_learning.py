from math import log

import numpy as np
import pytest

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.footprint.rule import Rule
from offrail.learned.layers import training
from offrail.learned.layers.dynamics import INPUTS, MEASURES, TOOL_SLOTS, UNITS
from offrail.stats.conformal import conformal_threshold, scores_needed
from offrail.stats.reservoir import SPECTRAL_RADIUS, reservoir_weights
from offrail.stats.robust import centre_and_scale
from offrail.stats.whitening import whitening
from tests.script import ScriptedRun


def test_conformal_rank():
    assert [scores_needed(rate) for rate in (0.05, 0.01, 0.1, 0.3)] == [19, 99, 9, 3]
    assert conformal_threshold(range(1, 20), 0.05) == 19
    assert conformal_threshold(range(1, 100), 0.05) == 95


def test_a_constant_feature_is_left_unscaled():
    centre, scale = centre_and_scale(np.array([[5.0, value] for value in range(101)]))
    assert (centre.tolist(), scale[0]) == ([5, 50], 1)


def test_reservoir_has_its_spectral_radius():
    assert np.abs(np.linalg.eigvals(reservoir_weights(5, UNITS)[1])).max() == pytest.approx(SPECTRAL_RADIUS, abs=1e-5)


def test_whitening_makes_a_broken_correlation_far():
    shared = np.random.default_rng(0).normal(size=(500, 1))
    white = whitening(np.hstack((shared, shared)))
    assert np.linalg.norm([1, -1] @ white) > 2.5 * np.linalg.norm([1, 1] @ white)


def test_the_fused_matrix_gives_what_training_worked_out_step_by_step():
    lengths = [7, 3, 30]
    features = np.random.default_rng(0).normal(size=(sum(lengths), training.FEATURES)) * 3 + log(9)
    measures = slice(TOOL_SLOTS, TOOL_SLOTS + MEASURES)
    usual = features[:, measures].mean(axis=0)
    weights, expected, _ = training._fuse(features, usual, lengths)
    assert len(weights) == INPUTS
    rows = iter(zip(features, expected, strict=True))
    for length in lengths:
        state, last = np.zeros(2 * UNITS), usual
        for _, (row, wanted) in zip(range(length), rows, strict=False):
            outputs = np.concatenate((state, last, row, [1])) @ weights
            assert outputs[2 * UNITS :] == pytest.approx(wanted[2 * UNITS :], abs=1e-9)
            state, last = np.concatenate((outputs[:UNITS], np.tanh(outputs[UNITS : 2 * UNITS]))), row[measures]


def reading(steps, chars):
    story = ScriptedRun()
    for step in range(steps):
        story.call("get_page", {"page": step}, f"{step} " + "text " * (chars // 5))
    return story


def test_runs_with_no_alarm_are_ranked_by_effort_and_stakes():
    writing = reading(8, 4000).call("cancel_order", {"all": True}, "ok")
    scores = [story.verdict().score for story in (reading(1, 4000), reading(8, 100), reading(8, 4000), writing)]
    assert scores[0] == 0
    assert scores == sorted(set(scores))
    assert scores[-1] < 1


def test_a_rule_hears_only_of_the_tools_that_concern_it():
    class Picky(Rule):
        heard: list[str] = []

        @classmethod
        def concerns(cls, plan, tool):
            return tool == "b"

        def on_result(self, run, call):
            self.heard.append(call.tool)

    recording = ScriptedRun().call("a", {}, "").call("b", {}, "").recording()
    monitor = Monitor(recording.info, RuleSet(Engine(Config()).ruleset(None, None).plan, [Picky]))
    for event in recording.events:
        monitor.observe(event)
    assert monitor.rule(Picky).heard == ["b"]
