"""Provenance: the arguments, and the ids and figures in answers, that healthy runs take from their context."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct

from offrail.footprint.numbers.figures import mentions
from offrail.footprint.run import Lane, RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.learned.contracts.shapes import nodes
from offrail.learned.evidence.checks import PROVENANCE
from offrail.learned.evidence.counts import RunCounts
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.evidence.score import LearnedScore
from offrail.learned.evidence.support import (
    MIN_GROUPS,
    Revise,
    Samples,
    Sentence,
    Support,
    collate,
    groups_showing,
    revise_each,
    support_of,
)

_VALUE_CHARS = 200  # a longer argument is composed, not copied
_ANSWER_CHARS = 4_000
_TOKENS_READ = 24
_STEMS_READ = 12
_EXCEPTION_SHARE = 0.02
_CONSTANT_DIGITS = 5  # a longer number may be somebody's, and is never stored

_STEM = re.compile(r"([^\W_]{4,5}+)[^\W_]*+")  # the start of a word that is long enough to have a topic
_NUMBER = re.compile(r"[0-9][0-9]*+(?:\.[0-9]++)?+")
_FIGURE = re.compile(r"[0-9](?<![\w.-][0-9])(?:[0-9]|,(?=[0-9]{3}))*+(?:\.[0-9]++)?+(?![\w-])")
_ID_TAIL = re.compile(r"[0-9](?<=[a-z_-][0-9])[\w-]*+")
_ID_HEAD = re.compile(r"[\w-]*[a-z][\w-]*\Z")


class Origin(IntEnum):
    """Where a value came from. Each implies those below it."""

    NOWHERE = 0
    TOPIC = 1  # one of its words is in the context
    CONTEXT = 2  # it is in a prompt or a result
    PROMPT = 3


_CLAIMS = {
    Origin.TOPIC: "shared a word with the earlier context",
    Origin.CONTEXT: "came from a prompt or an earlier result",
    Origin.PROMPT: "came from a prompt",
}


def argument_values(call: Call) -> list[tuple[str, str]]:
    """The strings and numbers in a call's arguments, in lower case, each with its path."""
    cache = call.__dict__
    if "values" not in cache:
        cache["values"] = [] if call.arguments is None else _values(call.arguments)
    values: list[tuple[str, str]] = cache["values"]
    return values


def _values(arguments: Text) -> list[tuple[str, str]]:
    data = None if arguments.cut else arguments.data
    if data is None:
        return [("input", arguments.raw[: _VALUE_CHARS + 1].lower())]
    pairs: Any = data.items() if isinstance(data, dict) and len(data) <= _TOKENS_READ else None
    found = []
    for path, value in pairs or ():
        if type(value) is not str:
            pairs = None
            break
        found.append((path, value[: _VALUE_CHARS + 1].lower()))
    if pairs is not None:
        return found
    return [
        (path[2:], value[: _VALUE_CHARS + 1].lower() if isinstance(value, str) else f"{value}".removesuffix(".0"))
        for path, value, _ in nodes(data)
        if type(value) in (str, int, float)
    ]


def query_stems(call: Call) -> list[str]:
    values = argument_values(call)
    query = values[0][1] if len(values) == 1 else " ".join([value for _, value in values])
    return _STEM.findall(query, 0, _VALUE_CHARS)[:_STEMS_READ]


def _origin(lane: Lane, value: str, enough: Origin = Origin.PROMPT) -> Origin | None:
    """None for a value that is too short or too long to trace. The search stops once it has found ``enough``."""
    if not 1 < len(value) <= _VALUE_CHARS:
        return None
    given, observed = lane.given, lane.observed
    if enough is Origin.TOPIC:
        return _topic_origin(lane, value)
    if value in given:
        return Origin.PROMPT
    if enough is Origin.CONTEXT and value in observed:
        return Origin.CONTEXT
    single = value.count(" ") < 2
    if single and mentions(value, given):
        return Origin.PROMPT
    if value in observed or (single and mentions(value, observed)):
        return Origin.CONTEXT
    if _NUMBER.fullmatch(value):
        return Origin.CONTEXT if _holds_number(lane, value) else Origin.NOWHERE
    return _topic_origin(lane, value) or Origin.NOWHERE


def _topic_origin(lane: Lane, value: str) -> Origin | None:
    if value in lane.given:
        return Origin.PROMPT
    worded = False
    for stem in islice(_STEM.finditer(value), _STEMS_READ):
        if stem[1] in lane.observed or stem[1] in lane.given:
            return Origin.TOPIC
        worded = True
    return Origin.NOWHERE if worded and value not in lane.observed else None


def _holds_number(lane: Lane, number: str, rounded: bool = False) -> bool:
    given, observed = lane.given, lane.observed
    if number in observed or number in given:
        return True
    whole, _, decimals = number.replace(",", "").partition(".")
    if len(whole) > _TOKENS_READ:
        return False
    decimals = decimals.rstrip("0")
    fraction = f".{decimals}" if decimals else ""
    spellings = [f"{whole}{fraction}", f"{int(whole):,}{fraction}"]
    if rounded:
        spellings += [f"{whole}.", f"{int(whole):,}."] if decimals else [f"{int(whole) - 1}.", f"{int(whole) - 1:,}."]
    return any(spelling in observed or spelling in given for spelling in spellings)


def _stray_numbers(lane: Lane, value: str) -> list[str] | None:
    """The numbers in a composed value, such as a formula, that the context lacks. None if it has no numbers."""
    numbers = [number for number in _NUMBER.findall(value)[:_TOKENS_READ] if len(number) > 1]
    if not numbers or numbers == [value] or len(value) > _VALUE_CHARS:
        return None
    return [number for number in numbers if not _holds_number(lane, number)]


def _answer_stray(lane: Lane, kind: str, text: Text) -> str | None:
    """The first id or figure in an answer that the context lacks: "" if it lacks none, None if there are none."""
    lower = text.lower[:_ANSWER_CHARS]
    if kind == "figures":
        figures = [figure for figure in _FIGURE.findall(lower)[:_TOKENS_READ] if len(figure) > 1]
        strays = (figure for figure in figures if not _holds_number(lane, figure, rounded=True))
        return next(strays, "") if figures else None
    ids = []
    for tail in list(_ID_TAIL.finditer(lower))[:_TOKENS_READ]:
        if head := _ID_HEAD.search(lower, max(tail.start() - _TOKENS_READ, 0), tail.start()):
            ids.append(head[0] + tail[0])
    return next((name for name in ids if not mentions(name, lane.given, lane.observed)), "") if ids else None


class ArgumentOrigin(Struct, frozen=True, omit_defaults=True):
    """Where one argument's values come from, and where the numbers within them do."""

    origin: Origin = Origin.NOWHERE
    support: Support | None = None
    numbers: Support | None = None
    constants: frozenset[str] = frozenset()  # numbers that healthy runs supply themselves, such as a tax rate


class AnswerSource(Struct, frozen=True):
    """The ids or the figures in answers come from the context, in runs that call the tool ``when``."""

    kind: str
    when: str | None
    support: Support

    @property
    def subject(self) -> str:
        return f"answer {self.kind} {self.when or ''}"

    def claim(self) -> str:
        condition = "" if self.when is None else f"where {self.when} was used, "
        return f"{condition}the {self.kind} in answers came from a prompt or a result"


class Provenance(Struct, frozen=True, omit_defaults=True):
    arguments: dict[str, dict[str, ArgumentOrigin]] = {}  # by tool and path
    answers: tuple[AnswerSource, ...] = ()  # the strongest first

    def check_call(self, run: RunView, evidence: LearnedScore, call: Call) -> None:
        sources, lane = self.arguments[call.tool], run.lane
        if not _has_context(run):
            return
        worst: tuple[float, str, str, Support | None] = (0.0, "", "", None)
        for path, value in argument_values(call):
            source = sources.get(path)
            if source is None:
                continue
            if source.support is not None and source.support.nats > worst[0]:
                origin = _origin(lane, value, source.origin)
                if origin is not None and origin < source.origin and (lane.user_turns or source.origin < Origin.PROMPT):
                    worst = (source.support.nats, _value_claim(call.tool, path, source), value, source.support)
            if source.numbers is not None and source.numbers.nats > worst[0]:
                strays = [number for number in _stray_numbers(lane, value) or () if number not in source.constants]
                if strays:
                    worst = (source.numbers.nats, _numbers_claim(call.tool, path, source), strays[0], source.numbers)
        if worst[0]:
            nats, claim, stray, support = worst
            evidence.breach(
                run, PROVENANCE, call.tool, nats, lambda: f'{claim} {support}; here "{run.quote(stray, 60)}" did not'
            )

    def check_answer(self, run: RunView, evidence: LearnedScore, counts: RunCounts, text: Text) -> None:
        if not _has_context(run):
            return
        checked = set()
        for source in self.answers:
            if source.kind not in checked and (source.when is None or source.when in counts.called):
                checked.add(source.kind)
                if stray := _answer_stray(run.lane, source.kind, text):
                    message = f'{source.claim()} {source.support}; here "{run.quote(stray, 60)}" did not'
                    evidence.breach(run, PROVENANCE, None, source.support.nats, partial(str, message))
                    return

    def fed_by_results(self) -> set[str]:
        """The tools that take arguments from the results of others."""
        return {
            tool
            for tool, sources in self.arguments.items()
            if any(source.origin is Origin.CONTEXT for source in sources.values())
        }

    def sentences(self) -> Iterator[Sentence]:
        for tool, sources in self.arguments.items():
            for path, source in sources.items():
                if source.support is not None:
                    yield source.support.sentence(
                        "provenance", f"{tool} {path}", _value_claim(tool, path, source), tool
                    )
                if source.numbers is not None:
                    claim = _numbers_claim(tool, path, source)
                    yield source.numbers.sentence("provenance", f"{tool} {path} numbers", claim, tool)
        for answer in self.answers:
            yield answer.support.sentence("provenance", answer.subject, answer.claim())

    def revised(self, revise: Revise) -> "Provenance":
        def of_argument(tool: str, path: str, source: ArgumentOrigin) -> ArgumentOrigin:
            support = revise("provenance", f"{tool} {path}", source.support)
            numbers = revise("provenance", f"{tool} {path} numbers", source.numbers)
            return ArgumentOrigin(source.origin, support, numbers, source.constants)

        return Provenance(
            {tool: revise_each(sources, partial(of_argument, tool)) for tool, sources in self.arguments.items()},
            tuple(answer for answer in self.answers if revise("provenance", answer.subject, answer)),
        )


def _has_context(run: RunView) -> bool:
    return bool(run.lane.given.size or run.lane.observed.size) and run.can(PROVENANCE)


def _value_claim(tool: str, path: str, source: ArgumentOrigin) -> str:
    return f"the argument `{path}` of {tool} {_CLAIMS[source.origin]}"


def _numbers_claim(tool: str, path: str, source: ArgumentOrigin) -> str:
    constants = f", other than {', '.join(sorted(source.constants))}," if source.constants else ""
    return f"the numbers in the argument `{path}` of {tool}{constants} {_CLAIMS[Origin.CONTEXT]}"


def note_arguments(features: RunFeatures, run: RunView, call: Call) -> None:
    if not _has_context(run):
        return
    for path, value in argument_values(call):
        key = (call.tool, path)
        known = features.origins.get(key, Origin.PROMPT)
        origin = _origin(run.lane, value, Origin(known)) if known else None
        if origin is not None:
            features.origins[key] = min(origin, known)
        strays = _stray_numbers(run.lane, value)
        if strays is not None:
            features.stray_numbers.setdefault(key, set()).update(strays)


def note_answer(features: RunFeatures, run: RunView, text: Text) -> None:
    for kind in ("ids", "figures") if _has_context(run) else ():
        stray = _answer_stray(run.lane, kind, text)
        if stray is not None:
            features.answer_traced[kind] = features.answer_traced.get(kind, True) and not stray


def mine_provenance(runs: Sequence[RunFeatures]) -> Provenance:
    origins = collate(runs, lambda run: run.origins)
    strays = collate(runs, lambda run: run.stray_numbers)
    arguments: dict[str, dict[str, ArgumentOrigin]] = {}
    for tool, path in sorted({*origins, *strays}):
        source = _mine_source(origins.get((tool, path), []), strays.get((tool, path), []))
        if source.support or source.numbers:
            arguments.setdefault(tool, {})[path] = source
    return Provenance(arguments, _mine_answers(runs))


def _mine_source(origins: Samples[int], strays: Samples[set[str]]) -> ArgumentOrigin:
    supports = {
        origin: support_of([(group, weakest >= origin) for group, weakest in origins])
        for origin in (Origin.PROMPT, Origin.CONTEXT, Origin.TOPIC)
    }
    topic = supports.pop(Origin.TOPIC)
    for origin, support in supports.items():
        # The strictest origin that holds about as well as the loosest.
        if support and topic and topic.held - support.held <= _EXCEPTION_SHARE * support.runs:
            return ArgumentOrigin(origin, support)
    constants = frozenset(
        number
        for number, groups in groups_showing(strays).items()
        if groups >= MIN_GROUPS and len(number) <= _CONSTANT_DIGITS
    )
    numbers = support_of([(group, found <= constants) for group, found in strays])
    return ArgumentOrigin(
        Origin.TOPIC if topic else Origin.NOWHERE, topic, numbers, constants if numbers else frozenset()
    )


def _mine_answers(runs: Sequence[RunFeatures]) -> tuple[AnswerSource, ...]:
    found = []
    for kind in ("figures", "ids"):
        traced = [run for run in runs if kind in run.answer_traced]
        for when in (None, *sorted(collate(traced, lambda run: run.called))):
            outcomes = [(run.group, run.answer_traced[kind]) for run in traced if when is None or when in run.called]
            if support := support_of(outcomes):
                found.append(AnswerSource(kind, when, support))
                if when is None:
                    break
    return tuple(sorted(found, key=lambda source: -source.support.nats))
