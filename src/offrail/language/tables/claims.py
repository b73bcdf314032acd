"""How an agent says that something was done, or was not."""

import re
from collections.abc import Iterator, Mapping, Set
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

# What an action does. Words for the same act can stand for one another, in any language.
Act = Literal[
    "book", "cancel", "commit", "create", "delete", "deploy", "enable", "exchange", "fetch", "install", "merge",
    "migrate", "pay", "push", "refund", "restart", "save", "send", "update",
]  # fmt: skip
CheckKind = Literal["test", "lint", "types", "build", "any"]

_EDGE = r"(?!(?<=[a-zß-ÿœ_])[a-zß-ÿœ_])"  # not inside a Latin word; Chinese and Japanese have no spaces


class Phrases:
    """Alternatives of a regular expression over lower-case text, as whole words. Compiled when first used."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(f"{_EDGE}(?:{self.source}){_EDGE}")

    def search(self, lower: str) -> re.Match[str] | None:
        return self.pattern.search(lower)

    def remove(self, lower: str) -> str:
        return self.pattern.sub(" ", lower)


class Voice(IntEnum):
    STATE = 0  # "it was sent", which may be a fact that the agent looked up
    LISTED = 1  # "Sent by post" within a longer reply, which may be a label
    NEWS = 2  # "it has been sent"
    OWN = 3  # "I sent it"


class ReportedAct(NamedTuple):
    """One thing that a clause reports as done."""

    act: Act | Literal["any", "other"]  # "any" for a verb such as "completed"; "other" for one that is not listed
    verb: str  # empty for a result that implies the act: "it is live"
    voice: Voice
    about: str  # the words that go with the verb


class ClaimWording(Struct, frozen=True, kw_only=True, eq=False):
    """A clause is a claim if it has a `done` or `finished` form and nothing that takes it back."""

    done: Mapping[Act, Phrases]  # the act is over, or its result is there
    named: Mapping[Act, Phrases]  # the act is spoken of, by a noun or any form of its verb
    finished: Phrases  # success at whatever the task was
    checks: Mapping[CheckKind, Phrases]
    passes: Phrases
    clause_end: Phrases
    negation: Phrases
    unreal: Phrases  # its clause is a wish, a plan or a guess
    condition: Phrases  # so is the rest of its sentence
    plan: Phrases  # introduces a list of things that have not happened
    long_ago: Phrases
    failure: Phrases
    trouble: Phrases  # weaker than `failure`, since it is as often about the subject matter
    leftover: Phrases
    no_trouble: Phrases  # "without errors"
    courtesy: Phrases  # has the words of a failure or a negation, and tells of none
    some: Phrases  # only a part passes
    every: Phrases
    nothing: Phrases  # there was nothing to do

    def acts(self, lower: str) -> frozenset[Act]:
        """The acts that a text speaks of, done or not."""
        return frozenset(act for table in (self.named, self.done) for act, said in table.items() if said.search(lower))

    def reported(self, vocabulary: Set[str]) -> frozenset[Act]:
        """The acts that a text with these words may report by a verb."""
        return frozenset(self.done)

    def may_pass(self, vocabulary: Set[str]) -> bool:
        """False if plain ASCII text with these words cannot say that a check passes."""
        return True

    def may_state(self, clause: str) -> bool:
        """False if `statements` can find nothing in a clause."""
        return True

    def asserts(self, clause: str, at: int) -> bool:
        """Whether the words at a position are meant as a fact. In most languages a later word can deny them too."""
        return not (self.negation.search(clause) or self.unreal.search(clause) or self.failure.search(clause))

    def statements(self, clause: str, bare: Voice) -> Iterator[ReportedAct]:
        """``bare`` is what a verb with no subject or auxiliary counts as, where the clause stands."""
        found: list[ReportedAct] = []
        for act, said in self.done.items():
            if said.search(clause):
                found.append(ReportedAct(act, "", Voice.NEWS, clause))
        if not found and self.finished.search(clause):
            found.append(ReportedAct("any", "", Voice.NEWS, self.finished.remove(clause)))
        if found and self.asserts(clause, 0) and not self.long_ago.search(clause):
            yield from found

    def subject(self, about: str) -> frozenset[str]:
        """The stems that say what is spoken of. Tools have English names, so elsewhere only figures and code count."""
        return frozenset(re.findall(r"[a-z0-9]*[0-9]", about))

    def scope(self, clause: str) -> str:
        """The word that narrows a claim to some of the tests."""
        return ""

    def count(self, clause: str) -> int | None:
        found = re.search(r"(?<![a-z0-9.])[0-9]{1,9}", clause)
        return int(found[0]) if found else None
