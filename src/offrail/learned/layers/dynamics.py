"""The temporal and short-horizon layers, folded into one matrix so that an action costs one product.

An echo-state network predicts each action from those before it. Its residuals feed a one-sided CUSUM for each of
three channels: text, uncertainty and action. For a run's first actions, when the network knows little, the
Mahalanobis distance of the action and of its change from the last one stands in.

All of that but the network's tanh is linear in

    [last state, last activation, last action's measures, this action's tool, uncertainty, measures and text, 1]

and the product gives [state, activation before its tanh, scaled residuals by channel, whitened action].
"""

from collections.abc import Callable
from functools import partial
from math import hypot, log, tanh
from struct import Struct as Packer
from struct import calcsize

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.footprint.text import lazy
from offrail.learned.evidence.actions import ACTION_MEASURES, TEXT_BUCKETS, UNCERTAINTY_MEASURES, Features
from offrail.learned.evidence.checks import OPENING, TEMPORAL
from offrail.learned.evidence.score import LearnedScore

UNITS = 12
OPENING_ACTIONS = 4

_ALLOWANCE = 0.5  # standard deviations that the CUSUM forgives each action
_MOST_DEVIATIONS = 3.0  # so that one wild action cannot pass for a trend
TOOL_SLOTS = 8  # the commonest tools have one each, and the rest share the last
STORED = "<e"  # 16-bit floats: coarse, so that the last bits of a machine's arithmetic do not reach the file

MEASURES = UNCERTAINTY_MEASURES + ACTION_MEASURES
FEATURES = TOOL_SLOTS + MEASURES + TEXT_BUCKETS
INPUTS = 2 * UNITS + MEASURES + FEATURES + 1
_OUTPUTS = 2 * UNITS + FEATURES + 2 * MEASURES
_CHANNELS = ("actions", "token uncertainty", "text")
ACTING = slice(2 * UNITS, 2 * UNITS + TOOL_SLOTS + ACTION_MEASURES)
DOUBTING = slice(ACTING.stop, ACTING.stop + UNCERTAINTY_MEASURES)
SAYING = slice(DOUBTING.stop, DOUBTING.stop + TEXT_BUCKETS)
WHITENED = slice(SAYING.stop, _OUTPUTS)
_pack = Packer(f"<{INPUTS}f").pack


class TemporalState(Struct, omit_defaults=True):
    """The layers' state within one run."""

    reservoir: Features = (0.0,) * (2 * UNITS)
    last: Features = ()
    actions: int = 0
    sums: tuple[float, float, float] = (0.0, 0.0, 0.0)


class Dynamics(Struct, frozen=True, dict=True):
    weights: bytes
    slots: dict[str, int]  # the tools that were seen often enough; "" is an answer
    usual: Features  # the median measures, which stand in for those that a run lacks
    uncertain: bool  # whether the fitted runs had log-probabilities
    centres: Features  # of each channel's log distance, and of the opening's
    scales: Features
    runs: int

    def __post_init__(self) -> None:
        sizes = (len(self.weights), len(self.usual), len(self.centres), len(self.scales))
        slots_fit = all(0 <= slot < TOOL_SLOTS for slot in self.slots.values())
        if sizes != (INPUTS * _OUTPUTS * calcsize(STORED), MEASURES, 4, 4) or not slots_fit:
            raise ValueError("the temporal model has the wrong size")
        self._multiply  # noqa: B018 - numpy loads with the profile, not in the middle of an agent's first step

    @lazy
    def _multiply(self) -> Callable[[bytes], list[float]]:
        import numpy as np

        single = np.dtype("<f4")
        matrix = np.frombuffer(self.weights, STORED).reshape(INPUTS, _OUTPUTS).astype(single)
        return lambda inputs: np.frombuffer(inputs, single).dot(matrix).tolist()

    @lazy
    def _flags(self) -> dict[str, list[float]]:
        return {tool: [float(slot == own) for slot in range(TOOL_SLOTS)] for tool, own in self.slots.items()}

    def advance(
        self,
        run: RunView,
        evidence: LearnedScore,
        state: TemporalState,
        tool: str,
        features: Features,
        uncertainty: Features | None,
    ) -> None:
        action = (uncertainty or self.usual[:UNCERTAINTY_MEASURES]) + features
        inputs = _pack(*state.reservoir, *(state.last or self.usual), *self._flags[tool], *action, 1.0)
        # At this size a call into numpy costs more than its arithmetic, so all but the product is done without it.
        outputs = self._multiply(inputs)
        state.reservoir = (*outputs[:UNITS], *map(tanh, outputs[UNITS : 2 * UNITS]))
        state.last = action[:MEASURES]
        state.actions += 1

        centres, scales = self.centres, self.scales
        acting, doubting, saying = state.sums
        acting = _cusum(acting, (log(hypot(1.0, *outputs[ACTING])) - centres[0]) / scales[0])
        if uncertainty:
            doubting = _cusum(doubting, (log(hypot(1.0, *outputs[DOUBTING])) - centres[1]) / scales[1])
        saying = _cusum(saying, (log(hypot(1.0, *outputs[SAYING])) - centres[2]) / scales[2])
        sums = state.sums = (acting, doubting, saying)
        quiet = run.plan.profile.quiet_levels
        if max(sums) > quiet[TEMPORAL.id]:
            evidence.level(run, TEMPORAL, tool or None, max(sums), partial(self._explain_trend, sums))
        if state.actions <= OPENING_ACTIONS:
            opening = (log(hypot(1.0, *outputs[WHITENED])) - centres[3]) / scales[3]
            if opening > quiet[OPENING.id]:
                evidence.level(run, OPENING, tool or None, opening, partial(self._explain_opening, tool, opening))

    def _explain_trend(self, sums: tuple[float, ...]) -> str:
        channel = _CHANNELS[sums.index(max(sums))]
        expected = f"the {channel} of each step followed from the steps before it in {self.runs} healthy runs"
        return f"{expected}; here the departures add up to {max(sums):.1f} standard deviations"

    def _explain_opening(self, tool: str, deviations: float) -> str:
        expected = (
            f"sizes, failures and repeats in the first {OPENING_ACTIONS} steps were alike in {self.runs} healthy runs"
        )
        return f"{expected}; here {tool or 'the answer'} is {deviations:.1f} standard deviations further out than usual"


def _cusum(total: float, deviations: float) -> float:
    total += (deviations if deviations < _MOST_DEVIATIONS else _MOST_DEVIATIONS) - _ALLOWANCE
    return total if total > 0.0 else 0.0
