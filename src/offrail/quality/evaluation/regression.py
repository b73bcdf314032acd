"""An evaluation against its baseline, case by case."""

from pathlib import Path
from statistics import fmean

import msgspec
import numpy as np

from offrail.model.errors import InputError
from offrail.model.evaluation import Attempt, CaseChange, CaseResult, Comparison, Evaluation, EvaluationReport
from offrail.quality.lines import read_text
from offrail.stats.twosample import exact_tails
from offrail.stats.windows import Windows

_WORST = 5
_UNCHECKED_SHARE = 0.5  # with this many attempts not checked, an evaluation says nothing


class _Versioned(msgspec.Struct):
    version: int = 0


def load_baseline(path: Path) -> Evaluation:
    text = read_text(path)
    try:
        if msgspec.json.decode(text, type=_Versioned).version > 1:
            raise InputError(f"{path}: this baseline was saved by a newer offrail; upgrade to read it")
        return msgspec.json.decode(text, type=Evaluation)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a baseline from `offrail eval --save-baseline`: {error}") from None


def save_baseline(evaluation: Evaluation, path: Path) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(msgspec.json.format(msgspec.json.encode(evaluation)) + b"\n")
    partial.replace(path)


def conclude(current: Evaluation, baseline: Evaluation | None, min_pass_rate: float, alpha: float) -> EvaluationReport:
    comparison = compare_evaluations(baseline, current, alpha) if baseline else None
    attempts = len(current.cases) * current.repeats
    unchecked = current.unchecked_attempts >= _UNCHECKED_SHARE * attempts
    if baseline and baseline.judge != current.judge:
        warning = f"the baseline's judge was {baseline.judge or 'none'}, and this one's is {current.judge or 'none'}"
        current = msgspec.structs.replace(current, warnings=[*current.warnings, warning])

    def report(passed: bool, conclusive: bool, summary: str) -> EvaluationReport:
        return EvaluationReport(passed, conclusive, summary, current, baseline, comparison)

    if comparison and comparison.regressed:
        return report(False, True, f"Regression: {_change(comparison)}.")
    if all(attempt.crashed for case in current.cases for attempt in case.attempts):
        return report(False, True, f"Failed in every attempt: {current.cases[0].attempts[0].failures[0]}")
    if current.pass_rate is None or unchecked:
        return report(False, False, f"Not checked: {current.unchecked_attempts} of {attempts} attempts.")
    if not current.pass_rate:
        return report(False, True, "Failed: no case passed.")
    if current.pass_rate < min_pass_rate - 1e-9:
        return report(False, True, f"Failed: the pass rate is {current.pass_rate:.1%}, below {min_pass_rate:.1%}.")
    if comparison is None:
        return report(True, True, f"The pass rate is {current.pass_rate:.1%}.")
    if not comparison.paired:
        return report(False, False, "Not compared: no case was checked both here and in the baseline.")
    return report(True, True, f"No regression beyond chance: {_change(comparison)}.")


def _change(comparison: Comparison) -> str:
    return (
        f"the pass rate went from {comparison.before:.1%} to {comparison.after:.1%} on {comparison.paired} cases, "
        f"{comparison.worse} worse and {comparison.better} better (p = {comparison.p_value:.2g})"
    )


def compare_evaluations(baseline: Evaluation, current: Evaluation, alpha: float) -> Comparison:
    """An exact test that deals each case's attempts anew between the two versions; with one repeat, McNemar's."""
    earlier = {(case.id, case.digest): _checked(case) for case in baseline.cases}
    pairs = [(case, earlier.get((case.id, case.digest), []), _checked(case)) for case in current.cases]
    unpaired = [case.id for case, before, after in pairs if not (before and after)]
    pairs = [(case, before, after) for case, before, after in pairs if before and after]
    if not pairs:
        return Comparison(False, 0, None, None, 1.0, alpha, 0, 0, [], unpaired)
    sides = [side for _, before, after in pairs for side in [False] * len(before) + [True] * len(after)]
    strata = np.repeat(np.arange(len(pairs)), [len(before) + len(after) for _, before, after in pairs])
    passes = np.array([[_passes(before), _passes(after)] for _, before, after in pairs])
    low, _ = exact_tails(Windows(np.array(sides), strata), passes.sum(axis=1), passes[:, 1])
    p = float(f"{min(low, 1):.9g}")  # so that an exact 1 in 20 is no more than 0.05
    changes = [_case_change(*pair) for pair in pairs]
    worse = sorted((change for change in changes if change.after < change.before), key=lambda c: c.after - c.before)
    return Comparison(
        regressed=p <= alpha,
        paired=len(pairs),
        before=fmean(change.before for change in changes),
        after=fmean(change.after for change in changes),
        p_value=p,
        alpha=alpha,
        worse=len(worse),
        better=sum(change.after > change.before for change in changes),
        worst=worse[:_WORST],
        unpaired=unpaired,
    )


def _checked(case: CaseResult) -> list[Attempt]:
    """Without a judge an attempt can still fail but cannot pass, so counting its failures would feign a regression."""
    return [attempt for attempt in case.attempts if not attempt.not_checked]


def _passes(attempts: list[Attempt]) -> int:
    return sum(attempt.result == "passed" for attempt in attempts)


def _case_change(case: CaseResult, before: list[Attempt], after: list[Attempt]) -> CaseChange:
    good = max(before, key=lambda attempt: attempt.result == "passed")
    bad = max(after, key=lambda attempt: attempt.result == "failed")
    rates = _passes(before) / len(before), _passes(after) / len(after)
    return CaseChange(case.id, case.input, *rates, good.answer, bad.answer, bad.failures)
