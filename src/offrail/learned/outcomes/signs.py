"""The signs of a run: what was said, called and returned, as terms that a linear model can weigh."""

from collections.abc import Iterable
from itertools import islice, pairwise
from math import log1p
from typing import Any

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView, Totals
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, words_of
from offrail.learned.evidence.score import SIGNAL
from offrail.model.events import Status

# The kinds of sign, each with its wording. The names are stored in profiles.
KINDS = {
    "agent": "the agent said {}",
    "user": "the user replied {}",
    "call": "{}",
    "argument": "arguments held {}",
    "result": "{}",
    "finding": "{} was reported",
    "last agent": "the agent's last message held {}",
    "last user": "the user's last message held {}",
    "last result": "the last result held {}",
}
CLOSING = ("last agent", "last user", "last result")  # known only once the run is over
MEASURES = ("how much the agent wrote and read", "breaches of learned contracts", "the number of failed calls")

_WORDED = frozenset(("agent", "user", "argument", *CLOSING))
_MESSAGE_CHARS = 600  # of each end
_TOOL_TEXT_CHARS = 200  # of each end
_MASK_MARGIN_CHARS = 200  # read past a cut, so that a secret is not cut before it is recognised
_WORD_CHARS = 24
_FIELDS_READ = 32
_ITEMS_READ = 3
_DEPTH_READ = 3
_FACTS_READ = 96
_CALL_COUNTS = (2, 3, 5, 8)
_TOOLS_KEPT = 256
_SLIGHT_CHARS = 800
_CHARS_PER_TOKEN = 4
_READING_WEIGHT = 0.7  # against writing


def describe(kind: str, terms: Iterable[str]) -> str:
    if kind in _WORDED:
        return KINDS[kind].format(", ".join(f'"{term}"' for term in terms))
    return "; ".join(map(KINDS[kind].format, terms))


def measures(totals: Totals) -> tuple[float, float, float]:
    """In the order of `MEASURES`."""
    written = max(totals.output_tokens * _CHARS_PER_TOKEN, totals.written_chars)
    effort = log1p(written / _SLIGHT_CHARS) + _READING_WEIGHT * log1p(totals.read_chars / _SLIGHT_CHARS)
    return effort, log1p(totals.signals.get(SIGNAL, 0.0)), log1p(totals.errors)


def _ends(run: RunView, raw: str, chars: int) -> str:
    """Both ends of a text, masked, since words go into the profile and a server sees only masked text."""
    redact, reach = run.plan.redact, chars + _MASK_MARGIN_CHARS
    if len(raw) <= 2 * reach:
        return redact(raw)
    return f"{redact(raw[:reach])[:chars]} {redact(raw[-reach:])[-chars:]}"


def _words(text: str) -> list[str]:
    """A word with a digit in it is an id or an amount, and belongs to one task."""
    return [word for word in words_of(text) if word.isalpha() and len(word) <= _WORD_CHARS]


def _facts(data: Any) -> list[str]:
    """What JSON says, apart from ids, amounts and free text."""
    facts: list[str] = []
    pending = [("", data, 0)]
    for path, value, depth in islice(pending, _FACTS_READ):
        if type(value) is str:
            if len(value) <= _WORD_CHARS and value.replace(" ", "").replace("_", "").isalpha():
                facts.append(f"{path} = {value}")
        elif type(value) is dict:
            if depth < _DEPTH_READ:
                for key in sorted(value)[:_FIELDS_READ]:
                    name = key if len(key) <= _WORD_CHARS and key.replace("_", "").isalpha() else "*"
                    pending.append((f"{path}.{name}" if path else name, value[key], depth + 1))
        elif type(value) is list:
            facts.append(f"{path or 'a list'} of length {len(value) if len(value) <= _ITEMS_READ else '4 or more'}")
            pending += [(path, item, depth + 1) for item in value[:_ITEMS_READ]]
        elif value is None or type(value) is bool:
            facts.append(f"{path} = {'null' if value is None else str(value).lower()}")
        else:
            facts.append(f"{path} {'>' if value > 0 else '<' if value else '='} 0")
    return facts


class SignRule(Rule):
    """Hands each sign to `take`. Fitting and scoring both build on it, so that they see a run alike."""

    shared = True

    calls: dict[str, int] = {}
    last_tool: str = ""
    closing: dict[str, list[str]] = {}
    findings_seen: int = 0

    def take(self, run: RunView, kind: str, terms: Iterable[str]) -> None:
        raise NotImplementedError

    def on_user(self, run: RunView, text: Text | None) -> None:
        """The request is left out: it says which task this is, and not how it went."""
        if text is not None and not run.lane.name and run.lane.user_turns > 1:
            words = self.closing["last user"] = _words(_ends(run, text.raw, _MESSAGE_CHARS))
            self.take(run, "user", words)

    def on_generation(self, run: RunView, step: Step) -> None:
        if step.text is not None and (words := _words(_ends(run, step.text.raw, _MESSAGE_CHARS))):
            self.take(run, "agent", (*words, *map(" ".join, pairwise(words))))
            if not run.lane.name:
                self.closing["last agent"] = words

    def on_call(self, run: RunView, call: Call) -> None:
        tool = call.tool
        count = self.calls.get(tool, 0) + 1
        if count > 1 or len(self.calls) < _TOOLS_KEPT:
            self.calls[tool] = count
        terms = [
            f"{tool} was called",
            f"{tool} followed {self.last_tool}" if self.last_tool else f"{tool} was the first call",
        ]
        if count in _CALL_COUNTS:
            terms.append(f"{tool} was called at least {count} times")
        self.last_tool = tool
        self.take(run, "call", terms)
        if call.arguments is not None:
            self.take(run, "argument", _words(_ends(run, call.arguments.raw, _TOOL_TEXT_CHARS).replace("\\n", " ")))

    def on_result(self, run: RunView, call: Call) -> None:
        tool, result = call.tool, call.result
        if call.status is not Status.OK:
            self.take(run, "call", (f"{tool} failed",))
        if result is None:
            return
        if result.data is not None:
            terms = _facts(result.data)
            joined = "\n".join(terms)
            if run.plan.redact(joined) != joined:
                terms = [term for term in terms if run.plan.redact(term) == term]
            self.take(run, "result", [f"{tool} returned {fact}" for fact in terms])
        else:
            terms = _words(_ends(run, result.raw, _TOOL_TEXT_CHARS))
            if result.size <= 2 * _TOOL_TEXT_CHARS:
                self.take(run, "result", [f'{tool} returned "{word}"' for word in terms])
        self.closing["last result"] = terms

    def take_findings(self, run: RunView) -> None:
        findings = run.totals.findings
        if len(findings) != self.findings_seen:
            self.findings_seen = len(findings)
            self.take(run, "finding", [finding.rule for finding in findings])

    def take_closing(self, run: RunView) -> None:
        for kind, terms in self.closing.items():
            self.take(run, kind, terms)
