"""offrail fit"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from offrail.cli.options import ConfigOption, InputFormatOption, InputRuns, PathsArgument, load_config
from offrail.cli.terminal import complain, counted, printable
from offrail.engine.fitting.fit import DEFAULT_FALSE_ALARMS, Fitted, TooFewRuns, fit
from offrail.engine.fitting.history import LeftOut
from offrail.formats.labels import read_labels
from offrail.learned.corrections import Correction
from offrail.learned.listing import describe_outcome
from offrail.learned.profile import Profile
from offrail.learned.scope import scope_name
from offrail.model.errors import InputError
from offrail.rules.declared.proposals import Proposed

_LISTED = 10


def command(
    paths: PathsArgument,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write the profile.")],
    false_alarms: Annotated[
        float, typer.Option("--false-alarms", help="The share of healthy runs that learned checks may flag.")
    ] = DEFAULT_FALSE_ALARMS,
    keep: Annotated[
        list[str] | None, typer.Option("--keep", metavar="ID", help="A run to use whatever the rules say. Repeatable.")
    ] = None,
    config: ConfigOption = None,
    input_format: InputFormatOption = None,
    labels: Annotated[
        Path | None,
        typer.Option("--labels", metavar="FILE", help="How runs turned out, as JSON Lines or CSV: id, failed, group."),
    ] = None,
    corrections: Annotated[
        Path | None,
        typer.Option("--corrections", metavar="FILE", help="The profile whose corrections to keep. Default: --out."),
    ] = None,
) -> None:
    """Learn what healthy runs look like and, with --labels, failed ones. Writes a profile for `check --profile`."""
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in paths):
        raise InputError(f"{out}: --out would overwrite the runs")
    if labels is not None and out.exists() and labels.exists() and out.samefile(labels):
        raise InputError(f"{out}: --out would overwrite the labels")
    known = read_labels(labels) if labels else {}
    earlier = Profile.load(corrections).corrections if corrections else _corrections_in(out)
    runs = InputRuns(paths, input_format)
    try:
        fitted = fit(
            runs,
            load_config(config),
            false_alarms,
            set(keep or ()),
            labels=known,
            corrections=earlier,
            check_all=runs.summaries,
        )
    except TooFewRuns as error:
        _print_left_out(error.left_out)
        raise
    fitted.profile.save(out)
    _print_report(fitted, out)
    if labels:
        _print_outcomes(fitted, len(known))
    if fitted.proposed is not None:
        _print_proposals(fitted.proposed)
    print(printable(f"Read the contracts with: offrail profile show {out}"))
    if runs.bad:
        complain("some input could not be read, and the profile was fitted without it")
        raise typer.Exit(2)


def _corrections_in(out: Path) -> tuple[Correction, ...]:
    """Those of the profile that is about to be replaced, if there is one."""
    try:
        return Profile.load(out).corrections if out.is_file() else ()
    except InputError:
        return ()


def _print_report(fitted: Fitted, out: Path) -> None:
    profile = fitted.profile
    budget = f"{profile.false_alarms * 100:g}% false alarms"
    print(
        printable(
            f"Wrote {out}: profile {profile.version}, from {profile.runs} of {fitted.runs_read} runs, for {budget}."
        )
    )
    for scope in profile.scopes:
        contracts = sum(sentence.kind not in ("baseline", "habit") for sentence in scope.sentences())
        models = f", on {', '.join(scope.models)}" if scope.models else ""
        print(printable(f"  {scope.name}: {counted(scope.runs, 'run')}, {counted(contracts, 'contract')}{models}"))
        for habit in scope.habits:
            print(f"    {habit}; set its severity in offrail.toml to overrule that")
    _print_left_out(fitted.left_out)
    if fitted.doubtful:
        print("These are too many to leave out within the budget. If they are bad, remove them and fit again:")
        _print_runs(fitted.doubtful)
    if fitted.too_few:
        print(f"Too few runs for a part of their own ({fitted.too_few[0].needed} are needed):")
    for short in fitted.too_few[:_LISTED]:
        pooled = short.task is not None and profile.select(short.agent, short.task) is not None
        outcome = "checked with the agent's other tasks" if pooled else "not covered"
        print(printable(f"  {scope_name(short.agent, short.task)}: {counted(short.runs, 'run')}, {outcome}"))
    _print_rest(fitted.too_few)
    if profile.corrections:
        print(f"It keeps {counted(len(profile.corrections), 'correction')} that people made.")


def _print_outcomes(fitted: Fitted, labels: int) -> None:
    for outcome in fitted.profile.outcomes:
        print(printable(describe_outcome(outcome)))
    if fitted.checked < fitted.labelled:
        print(f"Contracts and thresholds use an even sample of {fitted.checked} of the labelled runs.")
    if unlabelled := fitted.runs_read - fitted.labelled:
        print(f"Not in the risk model: {counted(unlabelled, 'run')} with no label or no steps.")
    if labels > fitted.labelled:
        print(f"Skipped: {counted(labels - fitted.labelled, 'label')} with no run.")


def _print_proposals(proposed: Proposed) -> None:
    if not proposed.proposals:
        print("No simple precondition sets the failed runs apart.")
        return
    print(
        "\nPreconditions to review: put those that state your policy in offrail.toml. On tasks that they had not seen, "
        f"such proposals caught {proposed.caught} of {proposed.failed} failed runs, "
        f"and flagged {proposed.false_alarms} of {proposed.healthy} healthy ones.\n"
    )
    print(proposed.toml())


def _print_left_out(left_out: Sequence[LeftOut]) -> None:
    if left_out:
        print(f"Left out {counted(len(left_out), 'run')} (use one anyway with --keep ID):")
        _print_runs(left_out)


def _print_runs(runs: Sequence[LeftOut]) -> None:
    for run in runs[:_LISTED]:
        print(printable(f"  {run.id}: {run.reason}"))
    _print_rest(runs)


def _print_rest(items: Sequence[object]) -> None:
    if len(items) > _LISTED:
        print(f"  and {len(items) - _LISTED} more")
