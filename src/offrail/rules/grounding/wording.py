"""Doubts from a statement's wording: words, names and figures that the evidence lacks, or has the other way."""

import re
from bisect import bisect_left
from itertools import compress

from msgspec.structs import replace

from offrail.footprint.numbers.arithmetic import LARGEST_COUNT, converted, derivable
from offrail.footprint.numbers.figures import Figure, identifiers, is_given, is_written, mentions, unwritten
from offrail.language.tables.numbers import NumberWording
from offrail.rules.grounding.evidence import Evidence
from offrail.rules.grounding.statement import Doubt, Statement, conflict, may_conflict, opening

# One invented figure or a wholly new sentence is enough to flag an answer, and one contradiction to block it.
NEW_WORD = 0.12  # for each, times the square of their share: a few among many known words are a paraphrase
NEW_WORD_IN_RECORDS = 0.03
NEW_NAME = 0.2
NEW_FIGURE = 0.45
NEW_COUNT = 0.15  # a small whole number may have been counted
OVERCONFIDENCE = 0.45
CONTRADICTION = 1.3

_COMPARED_WORDS = 12  # a longer statement joins several facts, and no one sentence can contradict it
_LABEL_CHARS = 24  # a colon this near to the end of a passage is followed by a value, not by a sentence
_WORDED_FROM = 10_000
_SMALL_COUNT = 10
_SEARCHED_VALUES = 12  # with more in the evidence, a figure is derived only from others in the answer
_NOT_PROSE = re.compile(r"[`=_{]|: ")  # code, or a label with its value


def doubt_wording(answer: list[Statement], evidence: Evidence) -> None:
    wording, spelt = evidence.wording, evidence.language.numbers.values.keys()
    said = list({word for statement in answer for word in statement.content})
    lacking = set(compress(said, evidence.known.lacks(map(opening, said))))
    results = [source.text for source in evidence.sources if source.tool is not None and source.current]
    for statement in answer:
        content = statement.content
        new = list(filter(lacking.__contains__, content))
        if new:
            _doubt_words(statement, list(dict.fromkeys(new)), evidence)
        if statement.has_digits:
            doubt_figures(statement, answer, evidence, evidence.language.numbers)
        certain = None
        if not (wording.certain.isdisjoint(statement.words) and spelt.isdisjoint(statement.words)):
            _doubt_counts(statement, evidence)
            certain = min(evidence.wording.certain.intersection(statement.words), default=None)
        plain = len(content) <= _COMPARED_WORDS and wording.opposites.keys() >= set(new)
        plain = plain and len(content) > 1 and not _NOT_PROSE.search(statement.text)
        if results and (certain or (plain and any(may_conflict(statement, result) for result in results))):
            _compare(statement, evidence, certain)


def _doubt_words(statement: Statement, new: list[str], evidence: Evidence) -> None:
    share = len(new) / len(statement.content)
    weight = (NEW_WORD_IN_RECORDS if evidence.structured else NEW_WORD) * len(new) * share**2
    statement.doubts.append(Doubt(weight, f"the evidence says nothing of: {', '.join(new[:6])}"))
    text = statement.text
    names = [] if text[1:].islower() else [word for word in new if word not in text and f" {word.title()}" in text]
    if names and not text.istitle():
        reason = f"the evidence does not name {', '.join(name.capitalize() for name in names[:4])}"
        statement.doubts.append(Doubt(NEW_NAME * len(names) ** 0.5, reason, tuple(map(statement.find, names))))


def doubt_figures(statement: Statement, answer: list[Statement], evidence: Evidence, wording: NumberWording) -> None:
    text = statement.text
    codes = identifiers(text)
    for code in codes:
        if not is_given(code[0], evidence.known) and not mentions(code[0], evidence.lower):
            span = (statement.start + code.start(), statement.start + code.end())
            statement.doubts.append(Doubt(NEW_FIGURE, f"{code[0]} is not in the evidence", (span,)))
    for figure in unwritten(text, evidence.known) if statement.has_digits else ():
        plain = not (figure.money or figure.percent) and figure.precision == 1
        if (
            plain
            and figure.value <= LARGEST_COUNT
            and evidence.wording.pointer.search(text, max(figure.start - 12, 0), figure.start)
        ):
            continue
        if codes and any(code.start() <= figure.start < code.end() for code in codes):
            continue
        count = plain and figure.value <= _SMALL_COUNT and not evidence.wording.clock.match(text, figure.end)
        if count:
            known = (
                figure.value == 1 or evidence.language.numbers.spellings.get(int(figure.value), "no") in evidence.known
            )
        else:
            known = any(_is_known(reading, text, evidence) for reading in figure.readings)
            known = known or _is_derived(figure, text, answer, evidence, wording)
        if not known:
            reason = f"{text[figure.start : figure.end]} is not in the evidence"
            statement.doubts.append(Doubt(NEW_COUNT if count else NEW_FIGURE, reason, (statement.place(figure),)))


def _doubt_counts(statement: Statement, evidence: Evidence) -> None:
    values = evidence.language.numbers.values
    for word in sorted(values.keys() & statement.words):
        if not evidence.structured and word not in evidence.known and not is_written(str(values[word]), evidence.known):
            statement.doubts.append(Doubt(NEW_COUNT, f'"{word}" is not in the evidence', (statement.find(word),)))


def _is_known(figure: Figure, text: str, evidence: Evidence) -> bool:
    values = evidence.values
    readings = [figure.value]
    if evidence.wording.clock.match(text, figure.end):
        readings = [figure.value % 12 + 12, figure.value % 12, figure.value]
    elif figure.percent or figure.money:
        readings.append(figure.value / 100 if figure.percent else figure.value * 100)
    if figure.precision > 1:  # "3 million", where the evidence has the digits and the word apart
        readings += [figure.value / scale for scale in (1e3, 1e6, 1e9)]
    for reading in readings:
        scale = reading / figure.value if figure.value and not evidence.wording.clock.match(text, figure.end) else 1.0
        restated = Figure(reading, 0, 0, figure.precision * scale)
        index = bisect_left(values, reading - restated.precision / 2)
        if any(map(restated.states, values[index : index + 2])):
            return True
    return figure.value >= _WORDED_FROM and any(map(figure.states, evidence.worded_values))


def _is_derived(figure: Figure, text: str, answer: list[Statement], evidence: Evidence, wording: NumberWording) -> bool:
    if converted(
        figure.readings[0], evidence.values[:LARGEST_COUNT], text[figure.end : figure.end + 24].lower(), wording
    ):
        return True
    if not (figure.money or figure.percent or evidence.structured):
        return False
    stated = [other for statement in answer for other in statement.figures if other.value != figure.value]
    if len(stated) > _SEARCHED_VALUES:
        return figure.money  # a table of amounts, most of them worked out
    amounts = {other.value for other in stated if other.money == figure.money}
    if len(evidence.values) <= _SEARCHED_VALUES:
        amounts.update(evidence.values)
    elif not figure.money:
        return False
    counts = [value for value in (*amounts, *(f.value for f in stated)) if 1 < value <= _SMALL_COUNT and value % 1 == 0]
    rates = [other.value / 100 for other in stated if other.percent]
    return derivable(figure, sorted(amounts.difference(counts)), counts, rates) is not False


def _compare(statement: Statement, evidence: Evidence, certainty: str | None) -> None:
    if statement.text.lower().strip(' ."“”') in evidence.known:
        return
    passage, source = found = evidence.closest(statement, current=True)
    if source is None or passage.endswith("?"):
        return
    # Older evidence may be closer still, but few statements get so far as to need that search.
    if (doubts := _differences(statement, passage, evidence, certainty)) and evidence.closest(statement) == found:
        statement.doubts += doubts


def _differences(statement: Statement, passage: str, evidence: Evidence, certainty: str | None) -> list[Doubt]:
    doubts = []
    other = Statement.of(passage, 0, evidence.wording)
    if certainty and certainty not in other.words and not evidence.wording.hedges.isdisjoint(other.words):
        reason = f'"{certainty}" is surer than the evidence'
        spans = (statement.find(certainty),)
        doubts.append(Doubt(OVERCONFIDENCE, reason, spans, False, passage, "overconfident"))
    if (
        not _NOT_PROSE.search(passage[-_LABEL_CHARS:])
        and 1 < len(statement.content) <= _COMPARED_WORDS
        and (found := conflict(statement, other, within=True))
    ):
        reason = f"the evidence says otherwise: {found.reason}"
        doubts.append(replace(found, weight=CONTRADICTION, reason=reason))
    return doubts
