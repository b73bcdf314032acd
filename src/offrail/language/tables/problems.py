"""How the line that states an error is found, and what the common errors call for."""

import re

from msgspec import Struct


class KnownError(Struct, frozen=True):
    """An error that many tools word alike. With a ``title``, all its wordings in a shell are one problem."""

    pattern: re.Pattern[str]  # searched in the line, in lower case
    advice: str
    title: str = ""
    decisive: bool = True  # it is the cause wherever in a long output it stands, even in a run of tests


class ProblemWording(Struct, frozen=True, kw_only=True):
    """Patterns are for one line, in lower case."""

    banner: re.Pattern[str]  # what a harness says of a command, such as its exit code
    epilogue: re.Pattern[str]  # says only that something failed, after the line that said what
    label: re.Pattern[str]  # opens an error and tells nothing about it
    states_error: re.Pattern[str]
    mentions_failure: re.Pattern[str]
    names_thing: re.Pattern[str]  # up to the name of what was asked for, in any letter case
    calendar: re.Pattern[str]  # the words of a date or a time, as they are written
    failed_check: re.Pattern[str]  # a test, a compiler or a linter doing its job
    follows_other: re.Pattern[str]  # the call was called off because another one failed
    killed: re.Pattern[str]  # a harness stopped the command for taking too long
    known: tuple[KnownError, ...]  # the first that matches counts
