"""How an answer tells of tool runs, errors and quotations, and how a tool tells of a write."""

import re
from collections.abc import Callable

from msgspec import Struct


class InventionWording(Struct, frozen=True, kw_only=True):
    """Patterns read lower-case text. A set of cues is a quick test before the patterns that follow it."""

    outward: frozenset[str]  # verbs that cannot describe the text of the answer itself
    news: re.Pattern[str]  # a longer answer without a match reports no change
    in_the_text: re.Pattern[str]
    transcript_cues: frozenset[str]
    observation: re.Pattern[str]
    action: re.Pattern[str]
    test_tools: frozenset[str]
    looks: frozenset[str]  # verbs that ask for a search
    run_cues: frozenset[str]
    tells_of_run: re.Pattern[str]
    names_a_system: re.Pattern[str]
    tells_of_finds: re.Pattern[str]
    tells_of_content: re.Pattern[str]
    test_cues: frozenset[str]
    tells_of_tests: re.Pattern[str]
    error_cues: frozenset[str]
    tells_of_error: re.Pattern[str]
    blames: tuple[str, ...]  # a match that opens so tells of an error, whatever comes before it
    trouble: frozenset[str]  # in a result or a request, any of these may be the error that is told of
    speech_cues: frozenset[str]
    says: re.Pattern[str]  # before a quotation
    says_error: re.Pattern[str]
    machine: re.Pattern[str]
    error_after: re.Pattern[str]
    met: re.Pattern[str]
    name_noise: frozenset[str]  # words in the name of a tool that say nothing of it
    known_as: dict[str, str]  # other words for what a subcommand does or acts on
    already: re.Pattern[str]  # an error that says that what was asked for is so, if the verb in its group is that
    not_there: re.Pattern[str]  # a look that does not show a write
    job_failed: frozenset[str]  # states
    error_stems: tuple[str, ...]  # in any letter case but for the first letter
    unreal_lead: frozenset[str]  # before a quotation that nobody has said
    told_passing: str  # in a request or a prompt, each of these may be the source of what the answer tells
    told_results: str
    told_done: str  # with a place for the verb
    confirming: frozenset[str]  # verbs that report a deed even as a state
    succeeding: frozenset[str]
    only_begun: frozenset[str]  # verbs that are true of a job that then failed
    asserted: Callable[[str, re.Match[str]], bool]
    mention: Callable[[str], re.Pattern[str] | None]
