"""Which problems differ between two sets of runs by more than chance."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from offrail.fleet.problems.problem_set import Problem, ProblemChange

ERROR_BUDGET = 0.05  # the chance of calling any problem changed, where none has


def compare_problems(
    before: Sequence[Problem], runs_before: int, now: Sequence[Problem], runs_now: int, budget: float = ERROR_BUDGET
) -> list[Problem]:
    """``now`` in its order, each with its ``change`` and ``runs_before``, and then those that are gone.

    Each problem's share of runs gets Fisher's exact test, half the budget going to each direction. A problem that
    was seen only before, and too rarely to tell that it has gone, is left out.
    """
    from scipy.stats import hypergeom  # late, as only a comparison needs it

    earlier = {problem.id: problem.runs for problem in before}
    present = {problem.id for problem in now}
    problems = [*now, *(_absent(problem) for problem in before if problem.id not in present)]
    if not problems:
        return []
    later = np.array([problem.runs for problem in problems])
    both = later + np.array([earlier.get(problem.id, 0) for problem in problems])
    chance = hypergeom(runs_before + runs_now, both, runs_now)
    worse = _significant(chance.sf(later - 1), chance.sf(np.minimum(both, runs_now) - 1), budget / 2)
    better = _significant(chance.cdf(later), chance.cdf(np.maximum(both - runs_before, 0)), budget / 2)
    compared = []
    for index, problem in enumerate(problems):
        change: ProblemChange = "same"
        if index in worse:
            change = "worse" if problem.id in earlier else "new"
        elif index in better:
            change = "better" if problem.runs else "gone"
        if problem.runs or change == "gone":
            compared.append(structs.replace(problem, change=change, runs_before=earlier.get(problem.id, 0)))
    return compared


def _significant(p_values: np.ndarray, least_possible: np.ndarray, budget: float) -> set[int]:
    """Holm's method with Tarone's correction: problems too rare ever to pass take no share of the budget."""
    waiting = np.ones(len(p_values), dtype=bool)
    while True:
        floors = np.sort(least_possible[waiting])
        shares = np.arange(1, len(floors) + 2)
        tests = shares[np.searchsorted(floors, budget / shares, side="right") <= shares][0]
        passed = waiting & (p_values <= budget / tests)
        if not passed.any():
            return set(np.flatnonzero(~waiting).tolist())
        waiting &= ~passed


def _absent(problem: Problem) -> Problem:
    return structs.replace(
        problem,
        runs=0,
        count=0,
        examples=[],
        unrecovered_runs=None,
        trend=None,
        steps_lost=0.0,
        tokens_lost=0,
        usd_lost=0.0,
        harm=0.0,
        history=[],
    )
