"""What the rules for answers share: answers given through a tool, and the wording around figures."""

import re

from offrail.footprint.claims import language_of
from offrail.footprint.numbers.numerals import legible
from offrail.footprint.run import RunView
from offrail.footprint.text import Text
from offrail.footprint.traits import traits
from offrail.language.common.numbers import beyond_english
from offrail.language.en.english import ENGLISH
from offrail.language.tables.numbers import NumberWording

SPEAKING_KINDS = ("answer", "message")

_VALUE = re.compile(r"[0-9a-z]++(?:[-_.,][0-9a-z]++)*+")
_DIGIT = re.compile(r"[0-9]")


def has_tools(run: RunView) -> bool:
    """Whether the agent could have learned anything. A tool that only speaks to the user teaches nothing."""
    if run.totals.calls > run.totals.spoken_calls:
        return True
    return any(traits(run.plan, tool).kind not in SPEAKING_KINDS for tool in run.lane.tools or ())


def without_echo(result: Text, answer: Text) -> str:
    """The figures and identifiers that a tool added to the answer that it delivered, such as a message's id."""
    said = legible(answer.lower)
    values = _VALUE.findall(legible(result.lower).replace("\\n", " ").replace("\\t", " "))
    return " ".join(value for value in values if _DIGIT.search(value) and value not in said)


def number_wording(run: RunView, answer: Text) -> NumberWording:
    return run.plan.language.numbers if in_english(answer) else beyond_english()


def in_english(text: Text) -> bool:
    """A text that gives no sign of any language may well be in another, so here it takes a sign of English."""
    return language_of(text) is ENGLISH and not ENGLISH.grounding.signs.isdisjoint(text.vocabulary)
