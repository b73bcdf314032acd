"""The words of a run or of a query. They are split here, so that both databases find the same runs."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from offrail.footprint.text import words_of
from offrail.model.events import CallStarted, Event, Generation, Prompt, ToolResult
from offrail.model.findings import Finding

WORD_CHARS = 64  # a longer one is known by its start

# Chinese, Japanese and Thai are written with no spaces, so each sign and each pair of signs counts as a word.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+)")
_JSON_BLANK = re.compile(r"\\[\\nrtbf]")


def words_in(text: str) -> set[str]:
    if text.isascii():
        return set(words_of(text))
    pieces = _UNSPACED.split(unicodedata.normalize("NFKC", text).casefold())
    words = set(words_of(" ".join(pieces[::2])))
    for signs in pieces[1::2]:
        words.update(signs, map(str.__add__, signs, signs[1:]))
    return words


def words_in_events(events: Iterable[Event]) -> set[str]:
    """Of requests, answers, calls and results. A system prompt would match every run of its agent."""
    return words_in("\n".join(map(_unescaped, filter(None, _texts(events)))))


def words_in_findings(findings: Iterable[Finding]) -> set[str]:
    return words_in("\n".join([f"{finding.rule} {finding.message}" for finding in findings]))


def _texts(events: Iterable[Event]) -> list[str | None]:
    texts: list[str | None] = []
    for event in events:
        if isinstance(event, Generation):
            texts.append(event.text)
            for call in event.calls:
                texts += call.tool, call.arguments
            for hosted in event.hosted:
                texts += hosted.tool, hosted.arguments, hosted.result
        elif isinstance(event, ToolResult) or (isinstance(event, Prompt) and event.role == "user"):
            texts.append(event.text)
        elif isinstance(event, CallStarted):
            texts += event.call.tool, event.call.arguments
    return texts


def _unescaped(text: str) -> str:
    if "\\" not in text or text[0] not in '{["':
        return text
    if "\\u" in text:
        with suppress(ValueError, RecursionError):
            text = msgspec.json.encode(msgspec.json.decode(text)).decode()
    return _JSON_BLANK.sub(" ", text)
