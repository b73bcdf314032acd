"""offrail profile"""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from offrail.cli.app import new_app
from offrail.cli.options import ConfigOption, load_config
from offrail.cli.terminal import counted, one_line
from offrail.engine.engine import Engine
from offrail.footprint.plan import Plan
from offrail.learned.difference import difference
from offrail.learned.export import export_toml
from offrail.learned.listing import HEADINGS, describe_outcome, is_muted, listing
from offrail.learned.outcomes.model import RiskModel
from offrail.learned.profile import Profile
from offrail.learned.scope import Scope, scope_name
from offrail.model.errors import InputError

app = new_app(no_args_is_help=True, help="Read, correct, export and compare profiles.")

_File = Annotated[Path, typer.Argument(metavar="FILE", help="A profile from `offrail fit`.")]

_Contract = Annotated[str, typer.Argument(metavar="ID", help="A contract's id, from `offrail profile show`.")]
_NewFile = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Default: replace the profile.")]


@app.command()
def show(file: _File, config: ConfigOption = None) -> None:
    """Print what a profile expects, as sentences."""
    profile = Profile.load(file)
    engine = Engine(load_config(config), profile)
    print(f"Profile {profile.version}, from {profile.runs} runs, for {profile.false_alarms * 100:g}% false alarms.")
    for outcome in profile.outcomes:
        print(f"\n{one_line(describe_outcome(outcome))}")
        if isinstance(outcome, RiskModel):
            _print_signs(outcome, engine.ruleset(outcome.agent, None).plan)
    for scope in profile.scopes:
        models = ", ".join(scope.models) or "a model that the runs do not name"
        print(f"\n{one_line(scope.name)}: {counted(scope.runs, 'run')} on {one_line(models)}")
        print(f"A run is an alarm once its surprises add up to more than {scope.threshold:g} nats.")
        for kind, contracts in listing(scope, engine.ruleset(scope.agent, scope.task).plan).items():
            print(f"\n  {HEADINGS[kind]}")
            for each in contracts:
                print(f"    {each.id}  {'(muted) ' * each.muted}{one_line(each.sentence.text)}")
        print(f"\n  Statistical layers\n    {_layers(scope)}")
    if profile.corrections:
        print("\nCorrections")
        for correction in profile.corrections:
            print(f"    {correction.contract}  {one_line(str(correction))}")


def _print_signs(model: RiskModel, plan: Plan) -> None:
    print("If a sign only restates the label, remove it from the runs and fit again.")
    for kind, sentences in groupby(model.sentences(), lambda sentence: sentence.kind):
        print(f"\n  {HEADINGS[kind]}")
        for sentence in sentences:
            print(f"    {'(muted) ' * is_muted(plan, sentence)}{one_line(sentence.text)}")


def _layers(scope: Scope) -> str:
    layers = [f"content, for {counted(len(scope.content), 'tool')}"] if scope.content else []
    if scope.dynamics is not None:
        layers += ["short horizon", f"temporal, {'with' if scope.dynamics.uncertain else 'without'} log-probabilities"]
    return f"{'; '.join(layers) or 'none: the runs have too few steps'}."


@app.command()
def drop(file: _File, contract: _Contract, out: _NewFile = None) -> None:
    """Stop checking one contract. That lasts when the profile is fitted again."""
    profile = Profile.load(file)
    _write_version(profile, profile.correct(contract), out or file)


@app.command()
def loosen(
    file: _File,
    contract: _Contract,
    allow: Annotated[
        list[str] | None,
        typer.Option("--allow", metavar="VALUE", help="A value or tool that is fine, or a field that may be missing."),
    ] = None,
    limit: Annotated[float | None, typer.Option("--limit", help="A higher limit.")] = None,
    out: _NewFile = None,
) -> None:
    """Let one contract allow more. That lasts when the profile is fitted again."""
    if "" in (allow or ()) or (not allow and limit is None):
        raise InputError("say how to loosen it, with --allow VALUE or --limit NUMBER")
    profile = changed = Profile.load(file)
    for value in allow or [""]:
        changed = changed.correct(contract, value or None, limit)
    _write_version(profile, changed, out or file)


@app.command()
def restore(file: _File, contract: _Contract, out: _NewFile = None) -> None:
    """Take back the corrections of one contract."""
    profile = Profile.load(file)
    _write_version(profile, profile.restore(contract), out or file)


def _write_version(old: Profile, new: Profile, out: Path) -> None:
    new.save(out)
    print(one_line(f"Wrote {out}: profile {new.version}."))
    _print_difference(old, new)


@app.command()
def export(
    file: _File,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Write the contracts as offrail.toml, to review and pin. Pinned contracts count as exact."""
    text = export_toml(Profile.load(file))
    if out is None:
        print(text, end="")
    elif out.exists():
        raise InputError(f"{out}: it exists, and may hold your settings. Name a new file, and merge the two")
    else:
        out.write_text(text, encoding="utf-8")


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD")],
    new: Annotated[Path, typer.Argument(metavar="NEW")],
) -> None:
    """Print the contracts that a newer profile has lost (-) and gained (+)."""
    _print_difference(Profile.load(old), Profile.load(new))


def _print_difference(old: Profile, new: Profile) -> None:
    changes = difference(old, new)
    by_scope: dict[str, list[str]] = {}
    for change in changes:
        lines = (f"  {sign} {one_line(text)}" for sign, text in (("-", change.before), ("+", change.after)) if text)
        by_scope.setdefault(scope_name(change.agent, change.task), []).extend(lines)
    for name, found in by_scope.items():
        print(one_line(name), *found, sep="\n")
    if not changes:
        print("The profiles expect the same.")
