"""Golden sets, and the results of running an agent on one. Text in the results may quote the agent."""

from typing import Any, Literal

from msgspec import Struct

from offrail.model.config.quality import Criterion

Result = Literal["passed", "failed", "not_checked"]


class Case(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One line of a golden set. Texts are matched without regard to letter case and spacing."""

    input: Any  # handed to the agent as it is
    id: str | int | None = None  # by default, a digest of the input
    task: str | None = None
    expected: Any = None  # the whole answer: text, a number, or JSON whose objects may have further keys
    contains: str | list[str] = []
    excludes: str | list[str] = []
    pattern: str | None = None  # a regular expression found in the answer
    schema: dict[str, Any] | None = None  # a JSON Schema that the answer fits
    calls: list[str] = []  # tools that the run must call successfully
    reference: str | None = None  # a good answer, for the judge
    note: Any = None  # for people


class Grade(Struct, frozen=True):
    """The quality judge's marks from 1 to 5. It passes with a high enough mean and no mark below its floor."""

    marks: dict[Criterion, int]
    mean: float
    below_floor: list[Criterion]
    passed: bool
    reason: str


class Attempt(Struct, frozen=True):
    """One run of one case. It is `not_checked` if nothing failed but some check could not be made."""

    result: Result
    answer: str | None
    failures: list[str]
    not_checked: list[str]
    seconds: float
    grade: Grade | None = None
    cost_usd: float | None = None
    crashed: bool = False  # the agent raised, exited badly or ran out of time


class CaseResult(Struct, frozen=True):
    id: str
    digest: str  # of the input and the expectations; only equal ones are paired
    task: str | None
    input: str
    pass_rate: float | None  # over the attempts that were checked
    attempts: list[Attempt]


class Evaluation(Struct, frozen=True):
    """One agent on one golden set. This is also the format of a stored baseline."""

    agent: str
    golden: str
    at: float
    repeats: int
    pass_rate: float | None  # the mean over cases; None if nothing was checked
    interval: tuple[float, float]  # 95%, counting cases rather than attempts
    repeat_rates: list[float | None]  # the pass rate of each repeat
    repeat_stdev: float | None
    flaky: list[str]  # cases that both passed and failed
    unchecked_attempts: int
    judge: str | None  # its model
    judge_mean: float | None
    cost_usd: float | None
    cases: list[CaseResult]
    warnings: list[str]
    version: Literal[1] = 1


class CaseChange(Struct, frozen=True):
    """A case's pass rate in both evaluations, with a telling answer from each."""

    id: str
    input: str
    before: float
    after: float
    before_answer: str | None
    after_answer: str | None
    failures: list[str]


class Comparison(Struct, frozen=True):
    """An evaluation against a baseline, over the cases that both checked."""

    regressed: bool
    paired: int
    before: float | None
    after: float | None
    p_value: float  # one-sided: the chance of so large a fall if the two were equally good
    alpha: float
    worse: int
    better: int
    worst: list[CaseChange]  # at most five
    unpaired: list[str]  # new, changed or unchecked cases


class EvaluationReport(Struct, frozen=True):
    """``baseline`` is the stored evaluation, or the other version of a side-by-side run."""

    passed: bool
    conclusive: bool  # false if too little was checked to say
    summary: str
    current: Evaluation
    baseline: Evaluation | None = None
    comparison: Comparison | None = None
    version: Literal[1] = 1
