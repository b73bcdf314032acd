"""Mining every kind of contract and layer from the same runs."""

from collections.abc import Callable, Sequence

from offrail.learned.contracts.bounds import mine_bounds
from offrail.learned.contracts.failures import mine_failures
from offrail.learned.contracts.formulas import mine_totals
from offrail.learned.contracts.provenance import mine_provenance
from offrail.learned.contracts.relevance import mine_relevance
from offrail.learned.contracts.routine import mine_routine
from offrail.learned.contracts.shapes import mine_shapes
from offrail.learned.contracts.totals import LearnedTotal
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.layers.baselines import mine_baselines
from offrail.learned.layers.content import mine_content
from offrail.learned.layers.training import mine_dynamics
from offrail.learned.scope import Scope


def mine_scope(runs: Sequence[RunFeatures], formulas: Sequence[LearnedTotal], redact: Callable[[str], str]) -> Scope:
    """Contracts and layers with no threshold yet."""
    provenance = mine_provenance(runs)
    return Scope(
        runs=len(runs),
        models=tuple(sorted(set().union(*(run.models for run in runs)))),
        shapes=mine_shapes(runs, redact),
        failures=mine_failures(runs),
        routine=mine_routine(runs, provenance.fed_by_results()),
        provenance=provenance,
        totals=mine_totals(runs, formulas),
        relevance=mine_relevance(runs),
        bounds=mine_bounds(runs),
        baselines=mine_baselines(runs),
        content=mine_content(runs),
        dynamics=mine_dynamics(runs),
    )
