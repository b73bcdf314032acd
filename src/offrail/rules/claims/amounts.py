"""Figures in an answer that nothing supports, and totals that do not add up."""

from bisect import bisect_left
from itertools import islice

from offrail.footprint.arithmetic import LARGEST_COUNT, converted, derivable, false_equations, stated_total
from offrail.footprint.figures import Figure, figures, is_written, numbers
from offrail.footprint.rule import Rule
from offrail.footprint.run import Lane, RunView
from offrail.footprint.steps import Step
from offrail.footprint.text import Text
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
_YEARS = range(1000, 2101)


class Amounts(Rule):
    checks = (UNSUPPORTED_FIGURE, WRONG_TOTAL)

    def on_answer(self, run: RunView, step: Step) -> None:
        if step.text is None:
            return
        text = without_code(step.text.raw)
        stated = figures(text)
        if not stated:
            return
        for equation, value in false_equations(text):
            claim = run.quote(equation[0])
            evidence = {"claim": claim, "expected": round(value, 6), "spans": [list(equation.span())]}
            message = f"The answer says {claim}, but that makes {value:,.10g}."
            run.report(WRONG_TOTAL, message, key=step.index, evidence=evidence)
        lane, wording = run.lane, run.plan.language.numbers
        # With no tools the model can only answer from what it knows, and just its own sums can be checked.
        doubted = (
            stated if run.totals.calls or lane.tools else list(filter(None, [stated_total(text, stated, wording)]))
        )
        unseen = (
            figure for figure in doubted if _is_checkable(figure, text, wording) and not _is_known(figure, text, lane)
        )
        if checked := list(islice(unseen, FIGURES_CHECKED)):
            _FigureSearch(run, step.text, text, stated).check(checked)


def _is_checkable(figure: Figure, text: str, wording: NumberWording) -> bool:
    """Small counts, years, dates and times are too easily worked out in ways that cannot be followed."""
    if figure.money or figure.percent:
        return figure.value > 0 and not (figure.percent and figure.value == 100)
    if wording.month.search(text, max(figure.start - 10, 0), figure.end + 14):
        return False
    if figure.precision == 1 and (
        figure.value <= 10 or (int(figure.value) in _YEARS and figure.end - figure.start == 4)
    ):
        return False
    return not (text.endswith((":", "/", "-", "#"), 0, figure.start) or wording.clock_or_date.match(text, figure.end))


def _is_known(figure: Figure, text: str, lane: Lane) -> bool:
    newest_first = (chunk for memory in (lane.observed, lane.given, lane.said) for chunk in reversed(memory.chunks))
    return is_written(text[figure.start : figure.end], newest_first)


def _is_quantity(value: float) -> bool:
    return value <= LARGEST_COUNT and value.is_integer()


class _FigureSearch:
    """The search for where the figures of one answer came from."""

    def __init__(self, run: RunView, answer: Text, text: str, stated: list[Figure]) -> None:
        lane = run.lane
        self.run, self.text, self.stated = run, text, stated
        self.wording = run.plan.language.numbers
        self.results = "\n".join(lane.observed.chunks[-4:])[-_EVIDENCE_CHARS:]
        prompts = "\n".join(lane.given.chunks[-4:])[-_EVIDENCE_CHARS:]
        self.whole = lane.observed.size + lane.given.size <= len(self.results) + len(prompts)
        self.shown, self.told = numbers(self.results), set(numbers(prompts))
        self.values = sorted(self.told.union(self.shown))
        request = lane.request or Text.of("")
        context = [*stated, *figures(request.raw[:_EVIDENCE_CHARS])]
        self.counts = {f.value for f in context if not (f.money or f.percent) and _is_quantity(f.value)}
        self.counts |= {
            self.wording.quantities[word]
            for word in self.wording.quantities.keys() & (answer.vocabulary | request.vocabulary)
        }
        self.rates = {figure.value / 100 for figure in context if figure.percent}
        self.signed = not (
            self.wording.deductions.isdisjoint(answer.vocabulary)
            and self.wording.deductions.isdisjoint(request.vocabulary)
        )

    def check(self, unseen: list[Figure]) -> None:
        run = self.run
        total = stated_total(self.text, self.stated, self.wording)
        recorded = self.whole and bool(run.totals.calls or run.lane.tools)
        for figure in unseen:
            unit = self.text[figure.end : figure.end + 24].lower()
            earlier = [other.value for other in self.stated[:_VALUES_CONVERTED] if other.end <= figure.start]
            if self._is_rounded(figure) or converted(
                figure, self.values[:_VALUES_CONVERTED] + earlier, unit, self.wording
            ):
                continue
            if earlier and any(figure.states(earlier[-1] * value) for value in self.shown if value != 1):
                continue  # the next step of a calculation, such as litres times their price
            parts = [other for other in self.stated if other.end <= figure.start and self._is_part(other, figure)]
            from_parts = self._follows(figure, [part.value for part in parts], set(), set(), signed=self.signed)
            from_record = from_parts or self._follows_from_record(figure, parts, may_deduct=figure is not total)
            if from_record:
                continue
            if figure is total and from_parts is False and self._is_slip(figure, parts, from_record is False):
                self._report_total(figure, [part.value for part in parts])
                return
            if recorded and from_record is False:
                self._report_figure(figure)

    def _is_part(self, other: Figure, figure: Figure) -> bool:
        if other.percent or other.value == figure.value:
            return False
        return other.money if figure.money else True

    def _is_rounded(self, figure: Figure) -> bool:
        lead = self.text[max(figure.start - 16, 0) : figure.start].lower().split()
        slack = 0.0
        if lead and lead[-1] in self.wording.estimates:
            slack = figure.value / 10
        elif figure.precision == 1 and figure.value >= 1000 and figure.value % 100 == 0:
            slack = 50.0
        for scale in (1, 0.01) if figure.percent else (1, 100) if figure.money else (1,):  # a share, or cents
            index = bisect_left(self.values, (figure.value - max(slack, figure.precision / 2)) * scale - 1e-9)
            for value in self.values[index : index + 2]:
                if abs(value / scale - figure.value) <= slack or figure.states(value / scale):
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

    def _follows_from_record(self, figure: Figure, parts: list[Figure], *, may_deduct: bool) -> bool | None:
        others = self.told.union(part.value for part in parts).difference(self.shown, self.counts)
        amounts = [*self.shown, *sorted(others)]
        listed = self.run.totals.calls + sum(map(self.results.count, "\n,|;"))
        if not (figure.money or figure.percent) and figure.precision == 1 and figure.value <= listed:
            return None  # it may be a count of the things done or listed
        quantities = {value for value in self.shown if _is_quantity(value)}
        shares = {value for value in self.shown if 0 < value < 1}
        if figure.percent and 100 - figure.value in self.shown:
            return True
        if may_deduct and self._follows(figure, amounts, quantities, shares, signed=True):
            return True
        return self._follows(figure, amounts, quantities, shares, signed=self.signed)

    def _is_slip(self, total: Figure, parts: list[Figure], searched: bool) -> bool:
        """Whether a total was meant to be the sum of the parts before it."""
        expected = sum(part.value for part in parts)
        if len(parts) < 2 or abs(expected - total.value) > _SLIP_SHARE * expected:
            return False
        if not self.wording.alternatives.isdisjoint(words(self.text[: total.end].lower())) and not searched:
            return False
        # One more amount in the record, such as a fee, may close the gap.
        return searched or not self._is_rounded(Figure(abs(total.value - expected), 0, 0, total.precision))

    def _report_total(self, total: Figure, parts: list[float]) -> None:
        said = self.run.quote(self.text[total.start : total.end])
        listed = " + ".join(f"{part:,.10g}" for part in parts)
        evidence = {"stated": total.value, "expected": round(sum(parts), 6), "spans": [[total.start, total.end]]}
        message = f"The answer gives a total of {said}, but {listed} makes {sum(parts):,.10g}."
        self.run.report(WRONG_TOTAL, message, key=self.run.totals.steps - 1, evidence=evidence)

    def _report_figure(self, figure: Figure) -> None:
        # Years and timestamps turn into ages and dates; any other number in a result is there to be reported.
        measured = any(int(value) not in _YEARS and value < _TIMESTAMPS_FROM for value in self.shown)
        terse = max(len(self.text), len(self.results)) <= _SHORT_CHARS and measured
        advises = not self.wording.guesses.isdisjoint(
            words(self.text[max(figure.start - 80, 0) : figure.start].lower())
        )
        severity = Severity.WARNING if (terse or figure.money) and not advises else Severity.INFO
        said = self.run.quote(self.text[figure.start : figure.end])
        message = f"The answer gives {said}, which is in no tool result or prompt and does not follow from them."
        evidence = {"figure": said, "spans": [[figure.start, figure.end]]}
        self.run.report(UNSUPPORTED_FIGURE, message, key=self.run.totals.steps, severity=severity, evidence=evidence)
