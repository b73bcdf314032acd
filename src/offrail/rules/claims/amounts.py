"""Figures in an answer that nothing supports, and totals that do not add up."""

import re
from bisect import bisect_left

from offrail.footprint.answers import has_tools, number_wording
from offrail.footprint.haystack import Haystack
from offrail.footprint.memory import Memory
from offrail.footprint.numbers.arithmetic import (
    LARGEST_COUNT,
    converted,
    derivable,
    false_equations,
    may_state_total,
    stated_total,
)
from offrail.footprint.numbers.figures import (
    CODE_DIGITS,
    Figure,
    figures,
    han_numbers,
    is_written,
    numbers,
    unwritten,
    worded_numbers,
)
from offrail.footprint.numbers.numerals import folded
from offrail.footprint.rule import Rule
from offrail.footprint.run import Lane, RunView
from offrail.footprint.steps import Step
from offrail.footprint.text import Text, lazy
from offrail.language.common.numbers import HAN_PRICE_SHARE
from offrail.language.en.prose import without_code, words
from offrail.language.tables.numbers import NumberWording
from offrail.model.events import Data
from offrail.model.findings import Check, Severity

UNSUPPORTED_FIGURE = Check(
    "claim.unsupported_figure",
    "The answer gives a figure that is not in the tool results or prompts and does not follow from them.",
    needs=(Data.CALLS, Data.CONTEXT, Data.TEXT),
    advice="Compare the figure with the tool results, and correct it for the user.",
)
WRONG_TOTAL = Check(
    "claim.wrong_total",
    "A total or a sum in the answer does not add up from its parts.",
    needs=(Data.TEXT,),
    advice="Correct the figure for the user. Give the agent a calculator, or declare the sum under `[[totals]]`.",
)

FIGURES_CHECKED = 6  # of those that are not found as written, in one answer
_EVIDENCE_CHARS = 24_000  # the newest results and prompts, which are searched for rounded and derived figures
_SHORT_CHARS = 400  # an answer this short that follows short results has no room for outside knowledge
_SLIP_SHARE = 0.35  # a total this near to the sum of its parts was meant to be that sum
_VALUES_CONVERTED = 64
_TIMESTAMPS_FROM = 1e9
_FEWEST_IN_SUM = 3  # two parts and their total
_RUNS_WORKED_FROM = 3
_IN_GROUPS = re.compile(r"[0-9](?: [0-9]{2,}){2}(?<! [0-9]{3} [0-9]{3})|[0-9]{2} [0-9]{4}")
_DAY_AND_MONTH = re.compile(r"[0-3]?[0-9]\.(?:0[1-9]|1[0-2])\.(?! [A-ZÄÖÜ]|\s*\Z)")
_YEARS = range(1000, 2101)


class Amounts(Rule):
    checks = (UNSUPPORTED_FIGURE, WRONG_TOTAL)

    def on_answer(self, run: RunView, step: Step) -> None:
        if step.text is None or (step.text.raw.isascii() and all(map(str.isalpha, step.text.vocabulary))):
            return
        text = folded(without_code(step.text.raw))
        lane = run.lane
        # With no tools, or too much evidence to search, just the answer's own sums can be checked.
        searchable = _is_short(lane.observed, lane.given) and run.can(UNSUPPORTED_FIGURE) and has_tools(run)
        if "=" in text:
            _check_equations(run, step, text)
        wording = number_wording(run, step.text)
        unseen = unwritten(text, lane.haystack()) if searchable else _unwritten_total(text, lane, wording)
        if checked := [figure for figure in unseen if _is_checkable(figure, text, wording)][:FIGURES_CHECKED]:
            _FigureSearch(run, step.text, text, figures(text), wording).check(checked, searchable)


def _unwritten_total(text: str, lane: Lane, wording: NumberWording) -> list[Figure]:
    if not may_state_total(text, wording) or len(stated := figures(text)) < _FEWEST_IN_SUM:
        return []
    total = stated_total(text, stated, wording)
    return [total] if total and not is_written(text[total.start : total.end], lane.haystack()) else []


def _check_equations(run: RunView, step: Step, text: str) -> None:
    for start, end, value in false_equations(text, figures(text)):
        claim = run.quote(text[start:end])
        evidence = {"claim": claim, "expected": round(value, 6), "spans": [[start, end]]}
        message = f"The answer says {claim}, but that makes {value:,.10g}."
        run.report(WRONG_TOTAL, message, key=step.index, evidence=evidence)


def _is_short(*memories: Memory) -> bool:
    return all(memory.size <= _EVIDENCE_CHARS for memory in memories)


def _newest(memory: Memory) -> tuple[str, list[float]]:
    text = "\n".join(memory.chunks[-4:])[-_EVIDENCE_CHARS:]
    return text, memory.read(numbers, memory.chunks) if _is_short(memory) else numbers(text)


def _is_checkable(figure: Figure, text: str, wording: NumberWording) -> bool:
    """Small counts, years, dates and times are too easily worked out in ways that cannot be followed."""
    if figure.end - figure.start == 2 and text[figure.start] == "$" and text.count("`", 0, figure.start) % 2:
        return False  # a shell's argument
    if figure.money or figure.percent:
        return figure.value > 0 and not (figure.percent and figure.value == 100)
    size = figure.end - figure.start
    if size >= CODE_DIGITS and text[figure.start : figure.end].isdigit():
        return False  # an identifier
    if figure.precision == 1 and size == 4 and int(figure.value) in _YEARS:
        return False
    if any(reading.precision == 1 and reading.value <= 10 for reading in figure.readings):
        return False
    if wording.month.search(text, max(figure.start - 10, 0), figure.end + 14):
        return False
    if text.endswith((":", "/", "-", "#"), 0, figure.start) or _DAY_AND_MONTH.match(text, figure.start):
        return False
    if text.endswith("+", 0, figure.start) or _IN_GROUPS.search(text, max(figure.start - 12, 0), figure.end + 12):
        return False  # a part of a telephone or account number
    return not wording.clock_or_date.match(text, figure.end)


def _is_quantity(value: float) -> bool:
    return value <= LARGEST_COUNT and value % 1 == 0


def _price_shares(text: str) -> list[float]:
    leads = [part[-2:] for part in text.split(HAN_PRICE_SHARE)[:-1][:FIGURES_CHECKED]]
    return [value for lead in leads for value in (*numbers(lead), *han_numbers(lead))]


class _Record:
    """The numbers in some results and prompts."""

    def __init__(self, results: str, prompts: str, shown: list[float], told: list[float]) -> None:
        self.results, self.prompts = results, prompts
        self.shown, self.told = shown, set(told)
        self.values = sorted(self.told.union(self.shown))

    @lazy
    def worded(self) -> list[float]:
        return sorted(worded_numbers(f"{self.results}\n{self.prompts}"))


class _FigureSearch:
    """The search for where the figures of one answer came from."""

    def __init__(self, run: RunView, answer: Text, text: str, stated: list[Figure], wording: NumberWording) -> None:
        lane = run.lane
        self.run, self.text, self.stated, self.wording = run, text, stated, wording
        (results, shown), (prompts, told) = _newest(lane.observed), _newest(lane.given)
        self.record = _Record(results, prompts, shown, told)
        request = lane.request or Text.of("")
        asked, said = request.raw[:_EVIDENCE_CHARS], answer.vocabulary | request.vocabulary
        context = [*stated, *figures(asked)]
        self.counts = {f.value for f in context if not (f.money or f.percent) and _is_quantity(f.value)}
        self.counts |= {wording.quantities[word] for word in wording.quantities.keys() & said}
        self.counts.update(filter(_is_quantity, han_numbers(f"{asked}\n{text}")))
        self.rates = {figure.value / 100 for figure in context if figure.percent}
        self.rates.update(value / (10 if value < 10 else 100) for value in _price_shares(f"{asked}\n{text}"))
        self.signed = wording.deductions is None or not wording.deductions.isdisjoint(said)

    @lazy
    def total(self) -> Figure | None:
        return stated_total(self.text, self.stated, self.wording)

    def check(self, unseen: list[Figure], searchable: bool) -> None:
        for figure in unseen:
            if self._is_restated(figure, self.record):
                continue
            parts = [other for other in self.stated if other.end <= figure.start and self._is_part(other, figure)]
            from_parts = self._follows(figure, [part.value for part in parts], set(), set(), signed=self.signed)
            from_record = from_parts or self._follows_from(self.record, figure, parts, may_deduct=figure != self.total)
            if from_record:
                continue
            slip = figure == self.total and from_parts is False and self._is_slip(figure, parts, from_record is False)
            if not (slip or (searchable and from_record is False)):
                continue
            if self._is_rounded(figure, self.record.worded) or self._comes_from_session(figure, parts, slip):
                continue
            if slip:
                self._report_total(figure, [part.value for part in parts])
                return
            self._report_figure(figure)

    def _is_restated(self, figure: Figure, record: _Record) -> bool:
        """Whether a figure is in the record, rounded, in another unit or in another spelling."""
        unit = self.text[figure.end : figure.end + 24].lower()
        earlier = [other.value for other in self.stated[:_VALUES_CONVERTED] if other.end <= figure.start]
        if self._is_rounded(figure, record.values):
            return True
        if converted(figure.readings[0], record.values[:_VALUES_CONVERTED] + earlier, unit, self.wording):
            return True
        # The next step of a calculation, such as litres times their price.
        return bool(earlier) and figure.states_any([earlier[-1] * value for value in {*record.shown} if value != 1])

    def _comes_from_session(self, figure: Figure, parts: list[Figure], slip: bool) -> bool:
        """A figure may be worked out from the last few runs, or again from the run whose answer first gave it."""
        earlier, spelling = self.run.earlier(), self.text[figure.start : figure.end]
        if is_written(spelling, Haystack(*earlier.texts)):
            return True
        for age, seen in enumerate(reversed(earlier.runs)):
            results = "\n".join((*seen.results, self.record.results))
            prompts = "\n".join((*seen.prompts, self.record.prompts))
            record = _Record(results, prompts, numbers(results), numbers(prompts))
            if age >= _RUNS_WORKED_FROM and not is_written(spelling, Haystack(*seen.replies)):
                found = self._is_rounded(figure, record.values)
            else:
                follows = self._follows_from(record, figure, parts, may_deduct=not slip)
                found = follows or (follows is None and not slip) or self._is_restated(figure, record)
            if found or self._is_rounded(figure, record.worded):
                return True
        return False

    def _is_part(self, other: Figure, figure: Figure) -> bool:
        if other.percent or other.value == figure.value:
            return False
        return other.money if figure.money else True

    def _is_rounded(self, figure: Figure, values: list[float]) -> bool:
        lead = self.text[max(figure.start - 20, 0) : figure.start].lower()
        estimated = self.wording.estimate_before.search(lead) or self.wording.estimate_after.match(
            self.text, figure.end
        )
        for reading in figure.readings:
            slack = 0.0
            if estimated:
                slack = reading.value / 10
            elif reading.precision == 1 and reading.value >= 1000 and reading.value % 100 == 0:
                slack = 50.0
            for scale in (1, 0.01) if figure.percent else (1, 100) if figure.money else (1,):  # a share, or cents
                index = bisect_left(values, (reading.value - max(slack, reading.precision / 2)) * scale - 1e-9)
                for value in values[index : index + 2]:
                    if abs(value / scale - reading.value) <= slack or reading.states(value / scale):
                        return True
        return False

    def _follows(
        self, figure: Figure, amounts: list[float], counts: set[float], rates: set[float], *, signed: bool
    ) -> bool | None:
        # What the answer gives in the figure's own unit is an amount, however small, and not a quantity.
        unit = self._unit(figure)
        counts = (self.counts | counts) - {other.value for other in self.stated if unit and self._unit(other) == unit}
        counts.discard(figure.value)
        rates = (self.rates | rates) - ({figure.value / 100} if figure.percent else set())
        return derivable(figure, amounts, counts, rates, signed=signed)

    def _unit(self, figure: Figure) -> str:
        return "$" if figure.money else "".join(words(self.text[figure.end : figure.end + 12])[:1])

    def _follows_from(self, record: _Record, figure: Figure, parts: list[Figure], *, may_deduct: bool) -> bool | None:
        others = record.told.union(part.value for part in parts).difference(record.shown, self.counts)
        amounts = [*record.shown, *sorted(others)]
        listed = self.run.totals.calls + sum(map(record.results.count, "\n,|;"))
        if not (figure.money or figure.percent) and figure.precision == 1 and figure.value <= listed:
            return None  # it may be a count of the things done or listed
        quantities = {value for value in record.shown if _is_quantity(value)}
        shares = {value for value in record.shown if 0 < value < 1}
        if figure.percent and 100 - figure.value in record.shown:
            return True
        if may_deduct and self._follows(figure, amounts, quantities, shares, signed=True):
            return True
        return self._follows(figure, amounts, quantities, shares, signed=self.signed)

    def _is_slip(self, total: Figure, parts: list[Figure], searched: bool) -> bool:
        """Whether a total was meant to be the sum of the parts before it."""
        expected = sum(part.value for part in parts)
        if len(parts) < 2 or abs(expected - total.value) > _SLIP_SHARE * expected:
            return False
        choices = self.wording.alternatives
        if not searched and (choices is None or not choices.isdisjoint(words(self.text[: total.end].lower()))):
            return False
        # One more amount in the record, such as a fee, may close the gap.
        return searched or not self._is_rounded(
            Figure(abs(total.value - expected), 0, 0, total.precision), self.record.values
        )

    def _report_total(self, total: Figure, parts: list[float]) -> None:
        said = self.run.quote(self.text[total.start : total.end])
        listed = " + ".join(f"{part:,.10g}" for part in parts)
        evidence = {"stated": total.value, "expected": round(sum(parts), 6), "spans": [[total.start, total.end]]}
        message = f"The answer gives a total of {said}, but {listed} makes {sum(parts):,.10g}."
        self.run.report(WRONG_TOTAL, message, key=self.run.totals.steps - 1, evidence=evidence)

    def _report_figure(self, figure: Figure) -> None:
        record = self.record
        # Years and timestamps turn into ages and dates; any other number in a result is there to be reported.
        measured = any(int(value) not in _YEARS and value < _TIMESTAMPS_FROM for value in record.shown)
        terse = max(len(self.text), len(record.results)) <= _SHORT_CHARS and measured
        advises = self.wording.guess.search(self.text[max(figure.start - 80, 0) : figure.start].lower())
        severity = Severity.WARNING if (terse or figure.money) and not advises else Severity.INFO
        said = self.run.quote(self.text[figure.start : figure.end])
        message = f"The answer gives {said}, which is in no tool result or prompt and does not follow from them."
        evidence = {"figure": said, "spans": [[figure.start, figure.end]]}
        self.run.report(UNSUPPORTED_FIGURE, message, key=self.run.totals.steps, severity=severity, evidence=evidence)
