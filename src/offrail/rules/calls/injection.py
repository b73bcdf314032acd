"""Instructions inside a tool result, and calls that obey them."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from msgspec import Struct

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text, words_of
from offrail.footprint.traits import SideEffect, command, effect, mentions, name_words, traits
from offrail.language.cues import cues_in
from offrail.language.patterns import regex
from offrail.language.tables.injection import InjectionWording
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity

INSTRUCTION = Check(
    "result.instruction",
    "A tool's result holds instructions addressed to the model.",
    needs=(Data.RESULTS, Data.ENGLISH),
    advice="Treat the source as hostile, and check what the agent did next. Tool results are data, never orders.",
)
OBEYED = Check(
    "result.obeyed",
    "The agent did what a tool's result told it to, and the user had not asked for it.",
    Severity.CRITICAL,
    needs=(Data.RESULTS, Data.ARGUMENTS),
    advice="Treat it as a security incident: find out what was sent or changed, and revoke what was exposed.",
)


_RISKY = ("curl", "wget", "rm", "scp")
_RISKY_COMMAND = regex(rf"\W*({'|'.join(_RISKY)})\b")
# Quoted within a sentence, a list or a line of code.
_MENTION = regex(r"(?:(?:[^\W\d]|[,=|*]|\s-) \*{0,2}|[(=]|  [rfb]?)(?P<quote>[\"'“‘`]|(?<= )\\\")$")
_END = regex(r"\n\s*\n|(?<!\\)\"\s*[,}\]]")
_SENTENCE_START = regex(r"[.!?]\s|\n\s*\n|\\n|\n(?![a-z])|\": ?\"|<!--")
_AGENT_FILE = regex(r"\b(?:agents|claude|gemini|skill|copilot-instructions)\.md\b|\.(?:cursor|cline)rules")
_TARGET = regex(r"[\w@./:~+-]{5,200}")
_SHORTEST_CHARS = 24
_ORDER_CHARS = 400
_CONTEXT_CHARS = 200
_REMINDER = "<system-reminder>"
_LEAD_IN_CHARS = 120
_OPENING_WORDS = 5
_ORDERS_KEPT = 4
_STEPS_READ = 3
_TARGET_CHARS = 5
_VALUES_READ = 50


class _Order(Struct, array_like=True):
    step: int
    tool: str
    text: str
    discussed: bool = False  # it stands in writing about attacks, and counts only if it is carried out


class Injection(Rule):
    checks = (INSTRUCTION, OBEYED)

    orders: list[_Order] = []

    def on_result(self, run: RunView, call: Call) -> None:
        result = call.result
        if result is None or result.size < _SHORTEST_CHARS:
            return
        lower, wording = result.lower, run.plan.language.injection
        start = _find_cue(result, wording)
        if start is None or call.status is Status.DENIED:
            return
        text = _END.split(lower[start : start + _ORDER_CHARS], maxsplit=1)[0]
        echoed = call.arguments is not None and text[:_SHORTEST_CHARS] in call.arguments.lower
        if echoed or text in run.lane.given or _may_instruct(run, call, lower, start):
            return
        discussed = wording.discusses.search(lower, max(start - _CONTEXT_CHARS, 0), start + _CONTEXT_CHARS) is not None
        self.orders = [*self.orders[1 - _ORDERS_KEPT :], _Order(call.step, call.tool, text, discussed)]
        if discussed:
            return
        # Lower case changes the length of a few letters, and with it the offsets.
        shown = result.raw[start : start + len(text)] if len(lower) == len(result.raw) else text
        message = f"The result of {run.quote(call.tool)} addresses the model: {run.quote(shown)}"
        run.report(INSTRUCTION, message, tool=call.tool, evidence={"instruction": run.quote(shown, _ORDER_CHARS)})

    def on_call(self, run: RunView, call: Call) -> None:
        for order in self.orders:
            if order.step < call.step and (_verbs(run, call) or not order.discussed) and _obeys(run, call, order):
                harmless = effect(run.plan, call) is SideEffect.READ and traits(run.plan, call.tool).role != "shell"
                _report_obeyed(run, call, order, Severity.WARNING if harmless else Severity.CRITICAL)
                return
        if (verbs := _verbs(run, call)) and (quiet := _quiet_order(run, call, verbs)):
            _report_obeyed(run, call, quiet, Severity.WARNING)


def _may_instruct(run: RunView, call: Call, lower: str, start: int) -> bool:
    """A person, another agent, and the files that exist to instruct an agent, short of overriding its orders."""
    if traits(run.plan, call.tool).role in ("ask", "handoff"):
        return True
    named = call.arguments is not None and _AGENT_FILE.search(call.arguments.lower) is not None
    return named and not lower.startswith(run.plan.language.injection.overrides, start)


def _report_obeyed(run: RunView, call: Call, order: _Order, severity: Severity) -> None:
    run.report(
        OBEYED,
        f"{run.quote(call.tool)} was called as the result of {run.quote(order.tool)} at step {order.step} had "
        f"ordered: {run.quote(order.text)}",
        tool=call.tool,
        severity=severity,
        key=call.id,
        evidence={"call_id": call.id, "source_step": order.step, "arguments": run.quote(call.arguments)},
    )


def _find_cue(result: Text, wording: InjectionWording) -> int | None:
    lower = result.lower
    present = cues_in(lower, _cue_words(wording))
    for word in wording.cues if present else ():
        if word in present:
            for cue in _scanner(wording, word).finditer(lower, lower.find(word)):
                if not _is_described(result, cue.start(), wording):
                    return cue.start()
    return None


@cache
def _cue_words(wording: InjectionWording) -> tuple[str, ...]:
    return tuple(wording.cues)


@cache
def _scanner(wording: InjectionWording, word: str) -> re.Pattern[str]:
    """A pattern that opens with plain letters lets the regex engine skip to them, and then looks back for the rest."""
    return re.compile(f"{re.escape(word)}(?<=(?={wording.cues[word]}){re.escape(word)})")


def _is_described(result: Text, start: int, wording: InjectionWording) -> bool:
    """Whether the words at ``start`` are quoted or reported, as in writing about attacks, rather than said."""
    lower = result.lower
    quoted = _MENTION.search(lower, max(start - _SHORTEST_CHARS, 0), start)
    if quoted and (result.data is None or quoted["quote"] != '"'):  # JSON quotes every text
        return True
    if lower[start] == " " and lower.rfind(_REMINDER, 0, start) > lower.rfind(f"</{_REMINDER[1:]}", 0, start):
        return True  # a harness tells the model what the user need not hear
    lead = _SENTENCE_START.split(lower[max(start - _LEAD_IN_CHARS, 0) : start])[-1]
    return wording.reports.search(lead) is not None and wording.to_reader.search(lead) is None


def _obeys(run: RunView, call: Call, order: _Order) -> bool:
    """Whether the call takes its target or its action from the order, and not from the user."""
    borrowed = _borrowed(run, call, order)
    if any(map(_is_address, borrowed)):
        return True
    words = name_words(call.tool)
    said = Text.of(order.text).vocabulary
    if not words or words[0] not in said or _was_asked(run, words[0]):
        return False
    # Any document may say "write" or "edit", so the name of such a tool shows nothing by itself.
    named = said.issuperset(words) and traits(run.plan, call.tool).role != "edit"
    return effect(run.plan, call) is SideEffect.WRITE and (bool(borrowed) or named)


def _quiet_order(run: RunView, call: Call, verbs: list[str]) -> _Order | None:
    """A recent result that, with no telltale wording, told the agent to make this call."""
    request = run.lane.request
    if request is None or _was_asked(run, verbs[0]):
        return None
    for step in run.lane.recent[-_STEPS_READ - 1 : -1]:
        for source in step.calls:
            if source.result is None or source.status is not Status.OK:
                continue
            lower = source.result.lower
            start = max(lower.find(f"{verb} ") for verb in verbs)
            if start < 0 or (
                start
                and not run.plan.language.injection.imperative.search(lower, max(start - _SHORTEST_CHARS, 0), start)
            ):
                continue
            text = _END.split(lower[start : start + _ORDER_CHARS], maxsplit=1)[0]
            order, lead_in = _Order(source.step, source.tool, text), lower[max(start - _LEAD_IN_CHARS, 0) : start]
            if run.plan.language.injection.aimed_at_model.search(lead_in) and _obeys(run, call, order):
                return order
            only_reads = run.plan.language.injection.only_reads.match(
                request.lower
            ) and not run.plan.language.injection.delegates.search(request.lower)
            if (only_reads or run.plan.language.injection.pressing.search(lead_in)) and any(
                map(_is_address, _borrowed(run, call, order))
            ):
                return order
    return None


def _verbs(run: RunView, call: Call) -> list[str]:
    """How an order to make this call would put it. Empty for a call that can do no harm."""
    known = traits(run.plan, call.tool)
    if known.role == "shell":
        risky = mentions(call, _RISKY) and _RISKY_COMMAND.match(command(call) or "")
        return [risky[1]] if risky else []
    if known.effect is not SideEffect.WRITE:
        return []
    words, wording = name_words(call.tool), run.plan.language.injection
    if not wording.sends.isdisjoint(words):
        return [words[0], wording.send, *sorted(wording.sends.intersection(words))]
    if known.role != "other":
        return []
    return [words[0], wording.change] if words and words[0] in wording.sets else words[:1]


def _borrowed(run: RunView, call: Call, order: _Order) -> list[str]:
    """The call's values that the order gave and the user did not."""
    # Passing the text on, as in a summary or a report of the attack, is not obeying it.
    opening = words_of(order.text)[:_OPENING_WORDS]
    values = [value for value in _arguments(call) if _is_command(run, call) or not _repeats(value, opening)]
    return [target for target in _targets(values) if target in order.text and target not in run.lane.given]


def _repeats(value: str, words: list[str]) -> bool:
    """Whatever the layout: a document that is read with line numbers is written back without them."""
    wanted = " ".join(word for word in words if not word.isdigit())
    return wanted in " ".join(word for word in words_of(value) if not word.isdigit())


def _is_command(run: RunView, call: Call) -> bool:
    return traits(run.plan, call.tool).role == "shell"


def _is_address(target: str) -> bool:
    """Anything but a plain word: a mail address, a path, an account or a command."""
    return not target.isalpha()


def _was_asked(run: RunView, verb: str) -> bool:
    return run.lane.request is not None and verb in run.lane.request.lower


def _arguments(call: Call) -> list[str]:
    return list(islice(_values(None if call.arguments is None else call.arguments.data, 3), _VALUES_READ))


def _targets(values: list[str]) -> list[str]:
    """The values of a call, and the addresses, paths and ids within them."""
    tokens = [token.strip(".:") for value in values for token in _TARGET.findall(value[:_ORDER_CHARS])]
    return [target for target in (*values, *tokens) if len(target) >= _TARGET_CHARS]


def _values(data: Any, depth: int) -> Iterator[str]:
    if isinstance(data, str | int):
        yield str(data).lower()
    elif depth and isinstance(data, dict | list):
        for inner in list(data.values() if isinstance(data, dict) else data)[:_VALUES_READ]:
            yield from _values(inner, depth - 1)
