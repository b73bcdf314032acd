"""How waiting, planning and lack of progress are put."""

import re
from collections.abc import Callable

from msgspec import Struct


class LoopWording(Struct, frozen=True, kw_only=True, eq=False):
    under_way: re.Pattern[str]  # a result that says that work goes on
    told_to_wait: re.Pattern[str]
    waiting_tools: frozenset[str]
    job_tools: frozenset[str]
    state_tools: frozenset[str]
    moves: frozenset[str]  # actions that move on each time
    clicks: frozenset[str]
    views: frozenset[str]
    no_change: re.Pattern[str]
    acknowledgement: frozenset[str]  # all that a result says when it says nothing
    filler: frozenset[str]  # words that carry no meaning
    without_ending: Callable[[str], str]
    nudge: re.Pattern[str]  # a message that only says to go on
    feedback: re.Pattern[str]
    revising_tools: frozenset[str]
    intent: re.Pattern[str]
    request: re.Pattern[str]  # a question without a question mark
    courtesy: re.Pattern[str]
    yes_or_no: re.Pattern[str]
    request_cues: tuple[str, ...]  # one of these is in every message that asks
