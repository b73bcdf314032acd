"""How a tool says that it failed."""

from collections.abc import Mapping
from re import Pattern

from msgspec import Struct


class ErrorWording(Struct, frozen=True, kw_only=True):
    """Patterns read lower-case text, except `killed`."""

    error_states: frozenset[str]  # values of a status field
    no_error: frozenset[str]  # values of an error field that mean there is none
    opens_with_error: Pattern[str]
    says_failure: Pattern[str]  # words that only a short message can be trusted with, in its first sentence
    overcome: Pattern[str]  # such words, said of an earlier failure that is over
    timed_out: Pattern[str]  # a failure that leaves the outcome unknown
    killed: Pattern[str]  # a shell's notice that it ended a command
    killed_openings: tuple[str, ...]
    refused_by_person: Pattern[str]
    person: Pattern[str]  # a quick test before `refused_by_person`
    called_off: Pattern[str]  # a person or the harness interrupted or cancelled the call
    no_match: Pattern[str]  # all that a search says when it finds nothing
    volatile: Pattern[str]  # what differs between two runs of the same thing
    volatile_in_failure: Pattern[str]
    nothing: Pattern[str]  # a result that found nothing
    negative: Pattern[str]
    rate_limit: Pattern[str]
    asks_to_wait: Pattern[str]  # groups: the number, and its unit
    seconds_in: Mapping[str | None, float]  # by that unit
    outage: Pattern[str]
    failing: Pattern[str]  # a count of failures, in one of two groups
    failure_words: tuple[str, ...]  # mark the line of a result that is worth quoting
    bad_format: Pattern[str]
    validator_cue: Pattern[str]  # `bad_format` counts only beside these: in a result that succeeded,
    format_cue: Pattern[str]  # and in a user's message, which may just quote a compiler
