"""How an agent says that something was done, or was not."""

import re
from collections.abc import Callable

from msgspec import Struct


class ActionClaim(Struct, frozen=True):
    """A clause that reports something as done."""

    start: int
    end: int
    verb: str
    family: str | None  # None for a verb such as "completed", which fits any action
    stems: frozenset[str]
    own: bool  # the agent says that it did this itself
    recent: bool  # it is told as news ("has been sent"), not as a state of affairs ("was sent")


class ClaimWording(Struct, frozen=True, kw_only=True):
    name_noise: frozenset[str]
    on_tests: frozenset[str]
    fetched: frozenset[str]
    turned_down: frozenset[str]
    every: frozenset[str]
    only_begun: frozenset[str]
    nothing: frozenset[str]
    not_there: re.Pattern[str]
    failed: frozenset[str]
    may_be_so_already: frozenset[str]
    outward: frozenset[str]
    in_the_text: re.Pattern[str]
    observation: re.Pattern[str]
    action: re.Pattern[str]
    transcript_cues: frozenset[str]
    test_tools: frozenset[str]
    run_cues: frozenset[str]
    looks: frozenset[str]
    tells_of_run: re.Pattern[str]
    names_a_system: re.Pattern[str]
    tells_of_finds: re.Pattern[str]
    tells_of_content: re.Pattern[str]
    tells_of_tests: re.Pattern[str]
    error_cues: frozenset[str]
    tells_of_error: re.Pattern[str]
    trouble: frozenset[str]
    asserted: Callable[[str, re.Match[str]], bool]
    mention: Callable[[str], re.Pattern[str] | None]
    speech_cues: frozenset[str]
    says: re.Pattern[str]
    says_error: re.Pattern[str]
    machine: re.Pattern[str]
    error_after: re.Pattern[str]
    met: re.Pattern[str]
