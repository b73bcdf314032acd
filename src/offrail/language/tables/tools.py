"""What the name of a tool says of it."""

from msgspec import Struct


class ToolWording(Struct, frozen=True, kw_only=True):
    """Lower-case words of names."""

    reads: frozenset[str]
    writes: frozenset[str]
    also_nouns: frozenset[
        str
    ]  # as often as verbs, so they count only at an end of the name, and not before one of `facts`
    facts: frozenset[str]
    carries_out: frozenset[str]  # verbs that write when one of `deals` follows
    deals: frozenset[str]
    polls: frozenset[str]
    shells: frozenset[str]
    scripts: frozenset[str]
    thinks: frozenset[str]
    todos: frozenset[str]
    people: frozenset[str]
    clicks: frozenset[str]
    searches: frozenset[str]
    edits: frozenset[str]
    files: frozenset[str]
    unclear_alone: frozenset[str]  # verbs that tell nothing as a whole name
    verbs_only_first: frozenset[str]  # of `also_nouns`
    hands_off: frozenset[str]  # the first word or two
    accounts: frozenset[str]  # what money is handed to
    asks: frozenset[str]
    sleeps: frozenset[str]  # whole names
    beside_thinking: frozenset[str]  # what else the name of a tool for thinking may hold
    code: frozenset[str]
    runs: frozenset[str]
    browsers: frozenset[str]  # whole names
    editors: frozenset[str]  # whole names
    search: str  # a tool named so takes a query, which is never SQL
