"""Logistic regression on signs and measures, with a Gaussian prior on every weight."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from offrail.learned.evidence.support import MIN_GROUPS
from offrail.learned.outcomes.signs import KINDS

Vector = NDArray[Any]

# For each measure, in log odds a standard deviation: what is assumed before any label, and how far labels may move it.
_MEASURE_PRIORS = np.array([0.4, 0.1, 0.0])
_MEASURE_SPREADS = np.array([0.4, 0.2, 0.1])
_INTERCEPT_SPREAD = 10.0
_LEAST_MEASURE_SCALE = 0.1
# Arguments mostly name the task's own things, while a finding means the same in every task.
_KIND_SHARES = np.array([{"argument": 0.4, "finding": 2.0}.get(kind, 1.0) for kind in KINDS])
_FEWEST_TERMS = 4.0  # a kind that runs seldom show is scaled as if they showed this many of its terms
_EMPHASIS = 0.1
_MOST_EMPHASIS = 100.0
_TOLERANCE = 1e-7


class Regression(Struct):
    weights: Vector
    slopes: Vector
    centres: Vector
    intercept: float

    def log_odds(self, signs: Any, measures: Vector) -> Vector:
        found: Vector = signs @ self.weights + (measures - self.centres) @ self.slopes + self.intercept
        return found


def groups_showing_terms(signs: Any, groups: Vector) -> Vector:
    membership = sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    return np.bincount((membership @ signs).indices, minlength=signs.shape[1])


class Training:
    """``signs`` has a row of ones and zeros for each run, and ``kinds`` the kind of each column."""

    def __init__(self, signs: Any, kinds: Vector, measures: Vector, failed: Vector, groups: Vector) -> None:
        self._signs, self._failed = signs, failed
        runs = len(failed)
        showing = signs.sum(axis=0)
        self._shares = showing / runs
        spread = groups_showing_terms(signs, groups)
        rarity = (1 + np.log((1 + runs) / (1 + showing))) ** 2 * (spread >= MIN_GROUPS)
        # Each kind gets its say, however many terms it has.
        mass = np.bincount(kinds, rarity * self._shares)
        variances = (
            rarity * _KIND_SHARES[kinds] / np.maximum(mass, _FEWEST_TERMS)[kinds] / max(np.count_nonzero(mass), 1)
        )
        # One telling term among thousands would be shrunk with the rest. Tries of one task count as one witness.
        rate = failed.mean()
        chance = np.maximum(showing * (1 - self._shares) * rate * (1 - rate), 1e-9)
        chi_square = (signs.T @ (failed - rate)) ** 2 / chance * np.sqrt(spread / np.maximum(showing, 1))
        self._spreads = np.sqrt(variances * np.minimum(1 + (_EMPHASIS * chi_square) ** 2, _MOST_EMPHASIS))
        self._centres = measures.mean(axis=0)
        varied = np.ptp(measures, axis=0) > 0
        self._scales = np.where(varied, np.maximum(measures.std(axis=0), _LEAST_MEASURE_SCALE), np.inf)
        standard = (measures - self._centres) / self._scales
        self._offset = standard @ _MEASURE_PRIORS
        self._dense = np.column_stack((standard * _MEASURE_SPREADS, np.full(runs, _INTERCEPT_SPREAD)))

    def solve(self, freedom: float) -> Regression:
        """``freedom`` is the prior standard deviation of what all signs add to a run's log odds."""
        signs, shares, dense, failed = self._signs, self._shares, self._dense, self._failed
        spreads, split = self._spreads * freedom, signs.shape[1]

        def loss(point: Vector) -> tuple[float, Vector]:
            weights = point[:split] * spreads
            log_odds = signs @ weights - shares @ weights + dense @ point[split:] + self._offset
            errors = expit(log_odds) - failed
            slope = np.concatenate(((signs.T @ errors - shares * errors.sum()) * spreads, errors @ dense))
            return np.logaddexp(0, log_odds).sum() - log_odds @ failed + point @ point / 2, slope + point

        start = np.zeros(split + dense.shape[1])
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": _TOLERANCE}).x
        weights = best[:split] * spreads
        slopes = (best[split:-1] * _MEASURE_SPREADS + _MEASURE_PRIORS) / self._scales
        return Regression(weights, slopes, self._centres, float(best[-1] * _INTERCEPT_SPREAD - shares @ weights))
