"""Training the temporal and short-horizon layers into the one matrix that `dynamics` describes."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from offrail.learned.evidence.actions import UNCERTAINTY_MEASURES, Features
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import MIN_RUNS
from offrail.learned.layers.dynamics import (
    ACTING,
    DOUBTING,
    FEATURES,
    INPUTS,
    MEASURES,
    OPENING_ACTIONS,
    SAYING,
    STORED,
    TOOL_SLOTS,
    UNITS,
    WHITENED,
    Dynamics,
)
from offrail.stats.reservoir import LEAK, reservoir_weights, ridge, states_before
from offrail.stats.robust import Matrix, centre_and_scale
from offrail.stats.whitening import whitening

_LEAST_SCALE = 0.1  # of a log distance
_LEAST_SPREAD = 0.25  # of a residual, in its feature's standard deviations
_LARGEST_WEIGHT = 6e4  # that can be stored
_FEWEST_ACTIONS = 40
_RUNS_READ = 1000
# The residuals in the order of the outputs: tool and measures, uncertainty, text.
_RESIDUAL_ORDER = [
    *range(TOOL_SLOTS),
    *range(TOOL_SLOTS + UNCERTAINTY_MEASURES, TOOL_SLOTS + MEASURES),
    *range(TOOL_SLOTS, TOOL_SLOTS + UNCERTAINTY_MEASURES),
    *range(TOOL_SLOTS + MEASURES, FEATURES),
]


def mine_dynamics(runs: Sequence[RunFeatures]) -> Dynamics | None:
    runs = runs[:_RUNS_READ]
    runs_with = Counter(tool for run in runs for tool in {action[0] for action in run.actions})
    ranked = sorted((tool for tool in runs_with if runs_with[tool] >= MIN_RUNS), key=lambda t: (-runs_with[t], t))
    slots = {tool: min(rank, TOOL_SLOTS - 1) for rank, tool in enumerate(ranked)}
    sequences = [[action for action in run.actions if action[0] in slots] for run in runs]
    lengths = [len(sequence) for sequence in sequences if sequence]
    actions = [action for sequence in sequences for action in sequence]
    if len(actions) < _FEWEST_ACTIONS:
        return None
    features, measured = _feature_rows(actions, slots)
    usual, _ = centre_and_scale(features[:, TOOL_SLOTS : TOOL_SLOTS + MEASURES])
    weights, outputs, early = _fuse(features, usual, lengths)
    doubting = outputs[measured if measured.any() else ~measured, DOUBTING]
    parts = (outputs[:, ACTING], doubting, outputs[:, SAYING], outputs[early, WHITENED])
    # The 1 keeps a channel that is nearly always exact from being all outliers.
    levels = [centre_and_scale(np.log1p((part**2).sum(axis=1, keepdims=True)) / 2) for part in parts]
    return Dynamics(
        np.clip(np.round(weights, 5) + 0.0, -_LARGEST_WEIGHT, _LARGEST_WEIGHT).astype(STORED).tobytes(),
        slots,
        tuple(round(value, 4) for value in usual.tolist()),
        bool(measured.any()),
        tuple(round(centre.item(), 3) for centre, _ in levels),
        tuple(round(max(scale.item(), _LEAST_SCALE), 3) for _, scale in levels),
        len(lengths),
    )


def _feature_rows(
    actions: Sequence[tuple[str, Features, Features | None]], slots: dict[str, int]
) -> tuple[Matrix, NDArray[np.bool_]]:
    """One row an action, and which rows have their uncertainty measured."""
    measured = np.array([action[2] is not None for action in actions])
    uncertainty = np.zeros((len(actions), UNCERTAINTY_MEASURES))
    if measured.sum() >= _FEWEST_ACTIONS:
        uncertainty[measured] = [action[2] for action in actions if action[2]]
        uncertainty[~measured] = centre_and_scale(uncertainty[measured])[0]
    else:
        measured[:] = False
    flags = np.eye(TOOL_SLOTS)[[slots[action[0]] for action in actions]]
    rest = np.fromiter(chain.from_iterable(action[1] for action in actions), float).reshape(len(actions), -1)
    return np.hstack((flags, uncertainty, rest)), measured


def _fuse(features: Matrix, usual: Matrix, lengths: list[int]) -> tuple[Matrix, Matrix, NDArray[np.bool_]]:
    """The matrix, each row's outputs, and which rows open a run.

    Each quantity is worked out twice by the same linear steps: as rows of data, which fit the next step, and as a
    map from the inputs, which ends up in the matrix.
    """
    position = np.concatenate([np.arange(length) for length in lengths])
    early = position < OPENING_ACTIONS
    measures = slice(TOOL_SLOTS, TOOL_SLOTS + MEASURES)
    last = np.where(position[:, None] > 0, np.roll(features[:, measures], 1, axis=0), usual)

    old_state, activation, last_map, feature_map, one = np.hsplit(
        np.eye(INPUTS), np.cumsum([UNITS, UNITS, MEASURES, FEATURES])
    )
    centre, scale = features.mean(axis=0), centre_and_scale(features)[1]
    scale[:TOOL_SLOTS] = 0.5
    scaled, scaled_map = (features - centre) / scale, (feature_map - one * centre) / scale
    states, state_map = states_before(scaled, lengths, UNITS), (1 - LEAK) * old_state + LEAK * activation
    entry, recurrent = reservoir_weights(FEATURES, UNITS)
    drive_map = scaled_map @ entry + state_map @ recurrent

    # The tool is predicted from the past alone, and all else from the past and the tool.
    known = np.hstack((states, np.ones((len(states), 1)), scaled[:, :TOOL_SLOTS]))
    known_map = np.hstack((state_map, one, scaled_map[:, :TOOL_SLOTS]))
    readout = ridge(known, scaled)
    readout[:, :TOOL_SLOTS] = 0.0
    readout[: UNITS + 1, :TOOL_SLOTS] = ridge(known[:, : UNITS + 1], scaled[:, :TOOL_SLOTS])
    residuals = scaled - known @ readout
    median, spread = centre_and_scale(residuals)
    spread = np.maximum(spread, _LEAST_SPREAD)
    residuals = (residuals - median) / spread
    residual_map = (scaled_map - known_map @ readout - one * median) / spread

    moves = np.hstack((scaled[:, measures], (features[:, measures] - last) / scale[measures]))
    move_map = np.hstack((scaled_map[:, measures], (feature_map[:, measures] - last_map) / scale[measures]))
    middle = moves[early].mean(axis=0)
    white = whitening(moves[early] - middle)

    weights = np.hstack((state_map, drive_map, residual_map[:, _RESIDUAL_ORDER], (move_map - one * middle) @ white))
    outputs = np.hstack((np.zeros((len(states), 2 * UNITS)), residuals[:, _RESIDUAL_ORDER], (moves - middle) @ white))
    return weights, outputs, early
