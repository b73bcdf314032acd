"""Mining every kind of contract and layer from the same runs."""

from collections.abc import Callable, Sequence

from offrail.learned.contracts.attribution import mine_attributions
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


def mine_scope(
    specimens: Sequence[RunFeatures], formulas: Sequence[LearnedTotal], redact: Callable[[str], str]
) -> Scope:
    """Contracts and layers with no threshold yet."""
    provenance = mine_provenance(specimens)
    return Scope(
        runs=len(specimens),
        models=tuple(sorted(set().union(*(specimen.models for specimen in specimens)))),
        shapes=mine_shapes(specimens, redact),
        failures=mine_failures(specimens),
        routine=mine_routine(specimens, provenance.fed_by_results()),
        provenance=provenance,
        attributions=mine_attributions(specimens),
        totals=mine_totals(specimens, formulas),
        relevance=mine_relevance(specimens),
        bounds=mine_bounds(specimens),
        baselines=mine_baselines(specimens),
        content=mine_content(specimens),
        dynamics=mine_dynamics(specimens),
    )
