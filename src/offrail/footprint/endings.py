"""How a call really ended. Its status is not that: a pipe hides a failure, and a search calls no match one."""

import re
from typing import Literal

from offrail.footprint.plan import Plan
from offrail.footprint.shell.programs import CHECKS, PROBES, READS, task_purpose
from offrail.footprint.shell.summaries import Report, may_tell_of_failure, read_reports
from offrail.footprint.shell.syntax import Command
from offrail.footprint.status import exit_code
from offrail.footprint.steps import Call
from offrail.footprint.traits import commands, kind, mentions, traits
from offrail.language.patterns import regex
from offrail.model.events import Status

Ending = Literal["ok", "failed", "unknown"]  # unknown: hidden, still running, or never run

_OPENING_CHARS = 300
_ENDING_CHARS = 4_000
_HIDES = ("|", ";", "\\n", "\n", "& ")
_OUTPUT_KEYS = ("output", "stdout", "stderr", "aggregated_output", "result", "content")
_WRAPPING = regex(
    r"^(?:[^\w\n]*(?:(?:the )?(?:process|command) \w+ with |exited with )?(?:exit|return)? ?(?:code"
    r"|status)\W{1,3}-?\d+\b.*"
    r"|(?:command|chunk id|wall time|original token count|directory|signal|process group pgid|background pids):? .*"
    r"|(?:output|stdout|stderr|error):(?: \((?:empty|none)\))?|</?(?:output|error)>|\(no output\)|```"
    r"|\[(?:current working directory|python interpreter): .*)$|^(?:output|stdout): ",
    re.IGNORECASE | re.MULTILINE,
)
_STILL_RUNNING = regex(
    r"(?:process|script|command) (?:is )?(?:still )?running (?:with|in)|<status>running", cues=("running",)
)
_COMPLAINT = regex(r"^(?:\S*sh: (?:line \d+: )?)?(?:\S*/)?\(?([\w.-]+)\)?:(?:\d+:)? ", re.MULTILINE)
_SPEAKS_FOR_ALL = frozenset({"bash", "sh", "zsh", "eval", "fatal", "error"})
_NO_MATCH_CODES = (1, 123)  # the second is how xargs passes it on
_INTERRUPT_CODE = 130


def printed(call: Call) -> str:
    """What a command printed, out of the JSON that some tools put around it."""
    if call.result is None:
        return ""
    data = call.result.data
    if not isinstance(data, dict):
        return call.result.raw
    return "\n".join(value for key in _OUTPUT_KEYS if isinstance(value := data.get(key), str))


def unwrapped(call: Call) -> str:
    """The end of the output, without the lines that the tool adds to it."""
    return _WRAPPING.sub("", printed(call)[-_ENDING_CHARS:]).strip()


def reports(plan: Plan, call: Call) -> list[Report]:
    """The verdicts in the output of a call that runs programs. A file that is shown may quote some, and gives none."""
    found: list[Report] | None = call.__dict__.get("reports")
    if found is None:
        if call.result is None:
            return []
        what = kind(plan, call)
        if what == "shell":
            runs = any(part.purpose in CHECKS or part.purpose not in READS for part in commands(plan, call))
        else:
            runs = what in ("wait", "script") or (what == "other" and task_purpose(call.tool) in CHECKS)
        found = call.__dict__["reports"] = read_reports(printed(call)) if runs else []
    return found


def report(plan: Plan, call: Call) -> Report | None:
    """The verdict of a test run, a linter or a build: a failure if there is one, else the last."""
    checks = [found for found in reports(plan, call) if found.purpose in CHECKS]
    return next((found for found in checks if found.failed), checks[-1] if checks else None)


def called_off(plan: Plan, call: Call) -> bool:
    """Whether a person or the harness refused, interrupted or cancelled the call."""
    if call.status is Status.DENIED:
        return True
    if call.result is None:
        return False
    found: bool | None = call.__dict__.get("called_off")
    if found is None:
        said = plan.language.errors.called_off.match(call.result.lower, 0, _OPENING_CHARS) is not None
        found = call.__dict__["called_off"] = said or (call.failed and exit_code(call.result) == _INTERRUPT_CODE)
    return found


def found_nothing(plan: Plan, call: Call) -> bool:
    """Whether the call's error is only a search or a comparison that answered "no"."""
    if call.status is not Status.ERROR or call.result is None:
        return False
    parts = commands(plan, call)
    if not parts:
        return kind(plan, call) == "search" and plan.language.errors.no_match.match(call.result.lower) is not None
    shown = [part for part in parts if part.shown]
    if not any(part.purpose in PROBES for part in shown):
        return False
    code, output = exit_code(call.result), unwrapped(call)
    if not output or plan.language.errors.no_match.match(output.lower()):
        return code is None or code in _NO_MATCH_CODES
    if code not in _NO_MATCH_CODES or any(found.failed for found in reports(plan, call)):
        return False
    if not _SPEAKS_FOR_ALL.union(part.program for part in shown).isdisjoint(_COMPLAINT.findall(output.lower())):
        return False
    acts = any(part.purpose in CHECKS or part.purpose not in READS for part in shown)
    return not acts or not any(word in output.lower() for word in plan.language.errors.failure_words)


def failed(plan: Plan, call: Call) -> bool:
    """Whether something that the agent tried went wrong."""
    if call.status is not Status.ERROR and traits(plan, call.tool).kind != "shell":
        return False
    found: bool | None = call.__dict__.get("went_wrong")
    if found is None and call.status is not None:
        found = call.__dict__["went_wrong"] = _failed(plan, call)
    return bool(found)


def _failed(plan: Plan, call: Call) -> bool:
    if call.status is Status.ERROR:
        return not (called_off(plan, call) or found_nothing(plan, call) or _only_quotes(plan, call))
    if call.status is not Status.OK or call.result is None:
        return False
    if not mentions(call, _HIDES) or not may_tell_of_failure(call.result.lower):
        return False
    hidden = any(
        not part.shown and (part.purpose in CHECKS or part.purpose not in READS) for part in commands(plan, call)
    )
    return hidden and any(ending == "failed" for _, ending in endings(plan, call))


def expected_failure(plan: Plan, call: Call) -> bool:
    """Whether an error is part of ordinary work: no match, a person's refusal, or a red test, linter or build."""
    if not failed(plan, call):
        return call.status is not Status.OK and (call.status is not Status.UNKNOWN or called_off(plan, call))
    if (verdict := report(plan, call)) is not None and verdict.failed:
        return True
    ran = call.result is not None and exit_code(call.result) not in (126, 127)  # the shell could not start it
    return ran and any(ending == "failed" and part.purpose in CHECKS for part, ending in endings(plan, call))


def endings(plan: Plan, call: Call) -> list[tuple[Command, Ending]]:
    """How each part of a shell call ended, by the exit status and by what was printed."""
    found: list[tuple[Command, Ending]] | None = call.__dict__.get("endings")
    if found is None:
        parts = commands(plan, call)
        found = list(zip(parts, _endings(plan, call, parts), strict=True))
        if call.status is not None:
            call.__dict__["endings"] = found
    return found


def _only_quotes(plan: Plan, call: Call) -> bool:
    """Whether the status was read from a log or a file that the call merely showed."""
    if call.flagged or call.result is None or not (parts := commands(plan, call)):
        return False
    return exit_code(call.result) == 0 and all(part.purpose in READS and part.purpose not in CHECKS for part in parts)


def _endings(plan: Plan, call: Call, parts: tuple[Command, ...]) -> list[Ending]:
    ended: list[Ending] = ["unknown"] * len(parts)
    if not parts or call.status not in (Status.OK, Status.ERROR) or called_off(plan, call):
        return ended
    if call.result is not None and _STILL_RUNNING.search(call.result.lower, 0, _OPENING_CHARS):
        return ended
    if found_nothing(plan, call):
        return ["ok" if part.shown and part.purpose in PROBES else "unknown" for part in parts]
    code = None if call.result is None else exit_code(call.result)
    succeeded = call.status is Status.OK or (code == 0 and not call.flagged)
    if succeeded:
        ended = ["ok" if part.shown and not part.optional else "unknown" for part in parts]
    verdicts = reports(plan, call)
    for verdict in verdicts:
        at = _speaker(parts, verdict)
        if at is None or ended[at] == "failed":
            continue
        # A run that exits with 0 may print the failures that it tests for, but it does not end on them.
        if ended[at] == "unknown" or (verdict is verdicts[-1] and code is None):
            ended[at] = "failed" if verdict.failed else "ok"
    if not succeeded:
        _blame(call, parts, ended, exited=call.flagged or code is not None)
    return ended


def _speaker(parts: tuple[Command, ...], verdict: Report) -> int | None:
    """Which part printed a verdict: the last that is run for that purpose, else the only one that could have."""
    own = [at for at, part in enumerate(parts) if part.purpose == verdict.purpose != "other"]
    if own:
        return own[-1]
    if verdict.purpose not in CHECKS and verdict.purpose != "other":
        return None
    able = [at for at, part in enumerate(parts) if part.purpose in CHECKS]
    able = able or [at for at, part in enumerate(parts) if part.purpose in ("other", "install", "deploy")]
    return able[0] if len(able) == 1 and verdict.failed else None


def _blame(call: Call, parts: tuple[Command, ...], ended: list[Ending], *, exited: bool) -> None:
    """The line failed: find the part that did it. What `&&` put before that part succeeded."""
    suspects = [at for at, part in enumerate(parts) if part.shown and part.purpose != "neutral"]
    if not exited and "failed" in ended:
        return
    culprit = next((at for at in suspects if ended[at] == "failed"), None)
    if culprit is None:
        complaining = set(_COMPLAINT.findall(printed(call)[-_ENDING_CHARS:].lower()))
        named = [at for at, part in enumerate(parts) if part.program in complaining and part.shown]
        if len(named) != 1:
            # Whichever part failed, the last did not succeed. But it may be a check that would have passed.
            suspects = [at for at in suspects if parts[at].purpose != "read"] or suspects
            red = [at for at in suspects if parts[at].purpose in CHECKS and ended[at] != "ok"]
            if suspects and (suspects[-1] not in red or len(red) == 1):
                ended[suspects[-1]] = "failed"
            return
        culprit = named[0]
    ended[culprit] = "failed"
    for at in suspects:
        if at < culprit and not parts[at].optional:
            ended[at] = "ok"
