"""The search for totals: every sum of a few small multiples of results is tried against healthy answers."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from offrail.footprint.numbers.figures import Figure
from offrail.learned.contracts.totals import LearnedTotal
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.support import collate, support_of

_TERMS_SEARCHED = 10
_MOST_TERMS = 3
_MULTIPLES = (1, 2, 3, 4, 5, 6, 7, 10, 12, -1)
_PROBES = 6
_FEWEST_RUNS = 15  # more than for other contracts, since a few runs of one task may share a formula
_MOST_TOTALS = 8
_DISTINCT_VALUES = 6  # a sum with fewer could be stated by chance
_SMALL_COUNT = 10  # and so could numbers below this


def search_totals(history: Sequence[RunFeatures]) -> list[LearnedTotal]:
    """Formulas that fit a few runs with the same tools. `mine_totals` weighs them on all the runs."""
    by_tools: dict[tuple[str, ...], list[RunFeatures]] = {}
    for run in history:
        if run.stated and run.amounts:
            by_tools.setdefault(tuple(sorted(run.called)), []).append(run)
    found: list[LearnedTotal] = []
    for tools, runs in sorted(by_tools.items(), key=lambda entry: (-len(entry[1]), entry[0]))[:_MOST_TOTALS]:
        if len(runs) >= _PROBES:
            for terms in _fitting_terms(runs[:: len(runs) // _PROBES][:_PROBES], _varied_terms(history, runs)):
                others = tuple(tool for tool in tools if not any(_tool_of(term, tool) for term in terms))
                found += [LearnedTotal(terms), *(LearnedTotal(terms, (tool,)) for tool in others)]
    return found


def _tool_of(term: str, tool: str) -> bool:
    return term == tool or term.startswith(f"{tool}.")


def _varied_terms(history: Sequence[RunFeatures], runs: Sequence[RunFeatures]) -> list[str]:
    terms = []
    for term, samples in sorted(collate(history, lambda run: run.amounts).items()):
        values = {value for _, value in samples}
        present = sum(term in run.amounts for run in runs) >= 0.9 * len(runs)
        if present and sum(abs(value) >= _SMALL_COUNT or value % 1 > 0 for value in values) >= _DISTINCT_VALUES:
            terms.append(term)
    return terms[:_TERMS_SEARCHED]


def _fitting_terms(probes: Sequence[RunFeatures], terms: Sequence[str]) -> Iterator[dict[str, int]]:
    """The simplest formulas that all but two of the probes state; bad runs may be among them."""
    sums = np.array([[probe.amounts.get(term, np.nan) for term in terms] for probe in probes])
    simpler: list[set[int]] = []
    for size in range(1, min(_MOST_TERMS, len(terms)) + 1):
        multiples = np.array([times for times in product(_MULTIPLES, repeat=size) if max(times) > 0])
        for chosen in combinations(range(len(terms)), size):
            if any(known <= set(chosen) for known in simpler if len(known) > 1):
                continue
            if size > 1 and np.linalg.matrix_rank(np.nan_to_num(sums[:, chosen])) < size:
                continue  # one amount under two names would give endless formulas
            values = np.abs(sums[:, chosen] @ multiples.T)
            hits = np.zeros(len(multiples))
            for row, probe in zip(values, probes, strict=True):
                stated, precision = np.array(probe.stated).T
                hits += (np.abs(row[:, None] - stated) <= precision * 0.51).any(axis=1)
            best = int(hits.argmax())
            if hits[best] >= len(probes) - 2:
                simpler.append(set(chosen))
                yield {terms[index]: int(times) for index, times in zip(chosen, multiples[best], strict=True)}


def mine_totals(history: Sequence[RunFeatures], formulas: Sequence[LearnedTotal]) -> tuple[LearnedTotal, ...]:
    found: dict[str, LearnedTotal] = {}
    for formula in formulas:
        runs = [
            run
            for run in history
            if run.finished and run.amounts.keys() >= formula.terms.keys() and run.called.keys() >= set(formula.when)
        ]
        if formula.formula() in found or len(runs) < _FEWEST_RUNS:
            continue
        errors = [_rounding(run, formula) for run in runs]
        if support := support_of([(run.group, error is not None) for run, error in zip(runs, errors, strict=True)]):
            calls = {term: sorted(run.amount_counts[term] for run in runs)[len(runs) // 2] for term in formula.terms}
            found[formula.formula()] = LearnedTotal(
                formula.terms, formula.when, calls, support, round(max(filter(None, errors), default=0.0), 6)
            )
    return tuple(found.values())[:_MOST_TOTALS]


def _rounding(features: RunFeatures, total: LearnedTotal) -> float | None:
    """How far off the answer's figure for the total is. None if it has none."""
    value = abs(sum(times * features.amounts[term] for term, times in total.terms.items()))
    stating = (stated for stated, precision in features.stated if Figure(stated, 0, 0, precision).states(value))
    return min((abs(stated - value) for stated in stating), default=None)
