"""The kinds of finding that a profile gives. All but the last two add to one score, which has one threshold."""

from offrail.model.events import Data
from offrail.model.findings import Check, Severity

WEIGHT = "weight_factor"


def _learned(name: str, summary: str, advice: str, *needs: Data) -> Check:
    return Check(f"learned.{name}", summary, Severity.WARNING, "statistical", needs, advice, {WEIGHT: 1.0})


SHAPE = _learned(
    "shape",
    "A tool's result has a form, field, type or value that its healthy results do not have.",
    "Look at the result. If the tool has changed on purpose, fit a new profile.",
    Data.RESULTS,
)
ERROR = _learned(
    "error",
    "A tool failed that hardly fails in healthy runs, or failed in a new way.",
    "Check the service behind the tool, and what the agent made of the failure.",
)
NEW_TOOL = _learned(
    "new_tool",
    "The agent called a tool that healthy runs do not call.",
    "Check that the request calls for this tool. If the agent has a new tool, fit a new profile.",
)
COVERAGE = _learned(
    "coverage",
    "The run finished without calls that healthy runs make.",
    "Treat the answer as incomplete. Pin the contract to have the guard ask for the missing calls.",
    Data.CALLS,
    Data.EARLIER_CALLS,
)
ORDER = _learned(
    "order",
    "A tool was called before the one that precedes it in healthy runs.",
    "Check whether the call acted on facts that the agent had not looked up.",
    Data.CALLS,
    Data.EARLIER_CALLS,
)
PROVENANCE = _learned(
    "provenance",
    "An argument, id or figure that healthy runs take from their context came from nowhere.",
    "Check whether the agent made the value up or has left its task.",
    Data.CONTEXT,
)
TOTAL = _learned(
    "total",
    "The answer does not state the sum of tool results that healthy answers state.",
    "Recompute the figure before anyone acts on it.",
    Data.CALLS,
    Data.EARLIER_CALLS,
    Data.RESULTS,
    Data.TEXT,
)
RELEVANCE = _learned(
    "relevance",
    "A result ignores its query, repeats a phrase from an unrelated tool, or has its words out of order.",
    "Look for injected text, a wrong document or corrupted data.",
    Data.RESULTS,
)
BOUND = _learned(
    "bound",
    "The run has far more steps, calls, repeats or failures in a row than healthy runs.",
    "Check whether the run still makes progress, and set a budget if it should be stopped.",
)
TEMPORAL = _learned(
    "temporal",
    "Several steps in a row were unlike what follows such steps in healthy runs.",
    "Read the run from the step that the finding names.",
    Data.RESULTS,
)
OPENING = _learned(
    "opening",
    "One of the run's first steps is far from how healthy runs begin.",
    "Check the request and the first results.",
    Data.RESULTS,
)
CONTENT = _learned(
    "content",
    "A result's length, characters or match with its query are far from that tool's usual.",
    "Look for a cut, garbled or substituted result.",
    Data.RESULTS,
)
OVERDUE = _learned(
    "overdue",
    "The run has worked for more than twice the p95 of healthy runs.",
    "Check what it waits for. Time spent waiting for a person is not counted.",
    Data.TIMESTAMPS,
)
ERROR_SPIKE = _learned(
    "error_spike",
    "A far larger share of the run's calls failed than in healthy runs.",
    "Check the services behind the tools.",
)
COST_SPIKE = _learned(
    "cost_spike",
    "The run has used far more tokens or money than healthy runs.",
    "Look for a loop or a swollen context, and set a budget if it should be stopped.",
    Data.USAGE,
)
LOW_CONFIDENCE = _learned(
    "low_confidence",
    "The model was far less sure of its tokens than in healthy runs.",
    "Review the answer, and check whether the model or its temperature has changed.",
    Data.LOGPROBS,
)
OTHER_MODEL = Check(
    "learned.other_model",
    "The run uses a model that the profile was not fitted on.",
    Severity.INFO,
    "statistical",
    advice="The false-alarm budget may not hold. Fit a profile on this model's healthy runs.",
)
RISK = Check(
    "learned.risk",
    "The run resembles those that were labelled as failed.",
    Severity.WARNING,
    "statistical",
    advice="Check the run's decisions, starting with the signs that the finding names. Then label it, good or bad.",
)

CONTRACTS = (SHAPE, ERROR, NEW_TOOL, COVERAGE, ORDER, PROVENANCE, TOTAL, RELEVANCE, BOUND)
LAYERS = (TEMPORAL, OPENING, CONTENT)
LIMITS = (OVERDUE, ERROR_SPIKE, COST_SPIKE, LOW_CONFIDENCE)
SCORED = {check.id: check for check in (*CONTRACTS, *LAYERS, *LIMITS)}
