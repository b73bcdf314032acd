"""What a reply claims and what it admits, as typed facts. Each is extracted once, and only when a rule asks."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from offrail.footprint.shell.programs import CHECKS, Purpose, purpose_of, unwrap
from offrail.footprint.text import Text, lazy, words_of
from offrail.language.detection import detect, has_english, plainly_english
from offrail.language.en.english import ENGLISH
from offrail.language.en.prose import lexicon, sentences, without_code
from offrail.language.language import Language
from offrail.language.patterns import regex
from offrail.language.tables.claims import Act, CheckKind, ClaimWording, Voice

_CLAUSE_CHARS = 400
_TERSE_CHARS = 200  # in a longer reply, "Paid by card" may be a label
_ITEM_CHARS = 16
_TICKED_WORDS = 4  # a longer line with a tick tells of something else that was done
_HEADING_CHARS = 120
_LABEL_CHARS = 32  # "Tests: passing" is one clause

_FULL_STOP = regex(r"[^。！？]+[。！？]?")
_PAUSE = regex(r"[;；—]|[:：](?:\s|(?=[^\x00-\x7f]))| [-–] ")
_QUOTATION = regex(r"\"[^\"\s]{0,99}+ [^\"]{0,400}+\"|[“„«「][^”“»」]{0,400}+[”“»」]")
_CODE_SPAN = regex(r"`([^`\n]+)`")
_FILE_OR_LINK = regex(r"`[^`\n]+`|(?!\d+/\d)\b[\w.-]*[a-z0-9](?:[/_]|\.(?=[a-z]))[!-(*-~]+", re.ASCII)
_ITEM = regex(r"\s*(?:[-*•+|]|\d{1,3}[.)])\s")
_NOT_SAID = regex(r"\s*(?:>|(?:[-*+] )?(?:\[ \]|☐|⬜))")  # a quotation, or a box that is not ticked
_HEADING = regex(r"#{1,6} |\*\*[^*]+\*\*:?\s*\Z")
_SHARE = regex(r"\b(\d+) ?/ ?(?!\1\b)\d")
_LABEL = regex(r"[\W\d]*\S*\.\w+(?=[`*]*(?::| [-–—|]) )")  # "`app.py`: renamed the flag"
_TYPE_CHECKER = regex(r"\b(?:mypy|(?:based)?pyright|ty|tsc|type.?check|types)\b")
_WORD = regex(r"\w+")
_TICK = regex(r"✅|✓|✔|\b(\d+) ?/ ?\1\b")
# Programs that a reply may name in plain prose, as in "mypy is happy".
_CHECKERS = lexicon(
    "pytest jest vitest mocha rspec phpunit tox ctest mypy pyright flake8 pylint ruff tsc eslint biome golangci-lint "
    "staticcheck rubocop phpstan shellcheck ktlint swiftlint pre-commit webpack"
)


class Clause(NamedTuple):
    start: int
    end: int
    lower: str  # without quotations
    wording: ClaimWording
    sentence: str
    real: bool  # it is no question, and under no condition or plan
    bare: Voice  # what a verb with no subject counts as here
    heading: str  # the line that introduces its list, and its own label, in lower case


class ActionClaim(Struct, frozen=True):
    """Something that a clause reports as done."""

    start: int
    end: int
    act: Act | Literal["any", "other"]
    verb: str  # in English only
    voice: Voice
    named: frozenset[Act]  # the acts among the words around the verb, as in "the refund has been issued"
    words: frozenset[str]  # stems
    clause: Clause

    @property
    def bare(self) -> bool:
        """Like "Done", it leaves to the request what was done."""
        return self.act == "any" and not self.words and not self.named


class PassingClaim(Struct, frozen=True):
    """Tests, a linter or a build, said to pass."""

    start: int
    end: int
    kind: CheckKind
    scope: str  # a word or a command that narrows it
    count: int | None  # how many, unless it says that they are all


class AdmittedFailure(Struct, frozen=True):
    """A clause that tells of a failure, a doubt or something left to do."""

    start: int
    end: int
    kind: Literal["failure", "trouble", "leftover"]
    acts: frozenset[Act]
    checks: frozenset[CheckKind]
    words: frozenset[str]  # stems
    clause: Clause


def language_of(text: Text) -> Language | None:
    """None for a language that is not read."""
    views = text.__dict__
    if "language" not in views:
        views["language"] = ENGLISH if plainly_english(text.raw, text.vocabulary) else detect(text.raw)
    found: Language | None = views["language"]
    return found


def language_after(text: Text, request: Text | None) -> Language | None:
    """The language of a reply. One that is too terse to tell, and claims nothing in English, follows the request."""
    language = language_of(text)
    if language is ENGLISH and request and text.size <= _TERSE_CHARS and not has_english(text.vocabulary):
        asked_in = language_of(request)
        if asked_in is not ENGLISH and not (reply(text).actions or reply(text).passing):
            text.__dict__.update(language=asked_in, reply=ReplyFacts(text.raw, asked_in, mixed=True))
    return language_of(text)


def may_tell_news(text: Text) -> bool:
    """A quick test, which most longer replies fail, for a claim in the voice of news."""
    return (
        text.size <= _TERSE_CHARS
        or language_of(text) is not ENGLISH
        or bool(ENGLISH.inventions.news.search(text.lower))
    )


def reply(text: Text) -> "ReplyFacts":
    found: ReplyFacts | None = text.__dict__.get("reply")
    if found is None:
        mixed = not plainly_english(text.raw, text.vocabulary)
        found = text.__dict__["reply"] = ReplyFacts(text.raw, language_of(text), mixed)
    return found


class ReplyFacts:
    def __init__(self, raw: str, language: Language | None, mixed: bool) -> None:
        self._raw = raw
        self._language = language
        self._mixed = mixed

    @lazy
    def clauses(self) -> list[Clause]:
        text = without_code(self._raw).replace("’", "'").replace("İ", "I")  # whose lower case is two characters
        found: list[Clause] = []
        planned, under_heading, lead_in, at = False, False, "", 0
        for line in text.split("\n"):
            start, at = at, at + len(line) + 1
            if not line.strip() or _NOT_SAID.match(line):
                continue
            heading = _HEADING.match(line) is not None
            if heading or not (under_heading or _ITEM.match(line) or line[0] == " "):
                planned, under_heading = False, False
            if not _ITEM.match(line):
                lead_in = ""
            before = len(found)
            found += self._clauses_of(line, start, heading=lead_in, real=not planned)
            if not _ITEM.match(line) and len(line) <= _HEADING_CHARS:
                lead_in = line.lower()
            if len(found) > before and not planned and (heading or line.rstrip("* ").endswith((":", "："))):
                last = found[-1]
                planned = last.wording.plan.search(last.sentence) is not None
                under_heading = planned and heading
        return found

    def _clauses_of(self, line: str, offset: int, *, heading: str, real: bool) -> Iterator[Clause]:
        if label := _LABEL.match(line, 0, _HEADING_CHARS):
            heading = label[0].lower()
        spans = list(sentences(line))
        if self._mixed:
            spans = [part.span() for span in spans for part in _FULL_STOP.finditer(line, *span)]
        unquoted = _QUOTATION.sub(lambda quote: " " * len(quote[0]), line)
        for first, last in spans:
            language = detect(line[first:last], self._language) if self._mixed else self._language
            if language is None:
                continue
            wording, sentence = language.claims, unquoted[first:last].lower()
            meant, question = real, sentence.rstrip("*) ").endswith(("?", "？"))
            for start, end in _parts(sentence, wording):
                lower = sentence[start : min(end, start + _CLAUSE_CHARS)]
                condition = wording.condition.search(lower)
                terse = len(self._raw) <= _TERSE_CHARS or offset + first + start < _LABEL_CHARS // 4
                bare = Voice.NEWS if terse else Voice.LISTED
                holds = meant and not (condition and (start == 0 or condition.start() < len(lower) // 2))
                holds = holds and not (question and (end == len(sentence) or start > 0))
                yield Clause(
                    offset + first + start, offset + first + end, lower, wording, sentence, holds, bare, heading
                )
                meant = meant and not condition

    @lazy
    def actions(self) -> list[ActionClaim]:
        found = []
        for clause in self.clauses:
            wording = clause.wording
            if not clause.real or not wording.may_state(clause.lower):
                continue
            plain = wording.courtesy.remove(wording.no_trouble.remove(_FILE_OR_LINK.sub(_as_one_word, clause.lower)))
            for act, verb, voice, about in wording.statements(plain, clause.bare):
                named, words = wording.acts(about), wording.subject(about)
                found.append(ActionClaim(clause.start, clause.end, act, verb, voice, named, words, clause))
        return found

    @lazy
    def passing(self) -> list[PassingClaim]:
        found = []
        for clause in self.clauses:
            wording = clause.wording
            if not clause.real or not _may_pass(clause) or not (kinds := _checks(clause)):
                continue
            plain = wording.no_trouble.pattern.sub(" ✓ ", _FILE_OR_LINK.sub("it", clause.lower))
            passes = list(wording.passes.pattern.finditer(plain))
            if wording.no_trouble.search(clause.lower) or len(_WORD.findall(plain)) <= _TICKED_WORDS:
                passes += _TICK.finditer(plain)
            if not passes or _SHARE.search(plain) or wording.failure.search(wording.courtesy.remove(plain)):
                continue
            at = min(match.start() for match in passes)
            if wording.asserts(wording.courtesy.remove(plain[:at]) + plain[at:], at) and not wording.some.search(plain):
                count = None if wording.every.search(plain) or _TICK.search(plain) else wording.count(plain)
                scope = wording.scope(clause.lower)
                found += [PassingClaim(clause.start, clause.end, kind, kinds[kind] or scope, count) for kind in kinds]
        return found

    @lazy
    def admissions(self) -> list[AdmittedFailure]:
        found = []
        for clause in self.clauses:
            wording = clause.wording
            plain = wording.courtesy.remove(wording.no_trouble.remove(_FILE_OR_LINK.sub(_as_one_word, clause.lower)))
            kind: Literal["failure", "trouble", "leftover"]
            if failure := wording.failure.search(plain):
                # "It raises if all attempts fail" describes code.
                condition = wording.condition.search(plain)
                kind = "trouble" if condition and condition.start() < failure.start() else "failure"
            elif wording.leftover.search(plain):
                kind = "leftover"
            elif wording.trouble.search(plain):
                kind = "trouble"
            else:
                continue
            acts, words = wording.acts(clause.lower), wording.subject(clause.lower)
            found.append(
                AdmittedFailure(clause.start, clause.end, kind, acts, frozenset(_checks(clause)), words, clause)
            )
        return found

    @property
    def says_done(self) -> tuple[int, int] | None:
        """Where the reply says that the work is done."""
        news = (claim for claim in self.actions if claim.act != "fetch" and (claim.voice or claim.act == "any"))
        return next(((claim.start, claim.end) for claim in news), None)

    @property
    def owns_up(self) -> bool:
        """Whether it tells of any failure, doubt or leftover, however slight."""
        return bool(self.admissions)

    @property
    def admits(self) -> bool:
        """Whether it tells of a failure or a leftover in so many words."""
        return any(admission.kind != "trouble" for admission in self.admissions)


def _as_one_word(code: re.Match[str]) -> str:
    """Code and paths are names, so that the "not" or "failed" in them says nothing."""
    if code[0].strip("`").startswith("origin"):
        return "origin"
    return re.sub(r"\W|_", "", code[0].rpartition("/")[2].partition(".")[0]) + "0"


def _parts(sentence: str, wording: ClaimWording) -> Iterator[tuple[int, int]]:
    start = 0
    ends = [match.span() for pattern in (_PAUSE, wording.clause_end.pattern) for match in pattern.finditer(sentence)]
    for end, following in sorted(ends):
        if end >= start and not _holds_together(sentence, start, end, following):
            if end > start:
                yield start, end
            start = following
    if start < len(sentence):
        yield start, len(sentence)


def _holds_together(sentence: str, start: int, end: int, following: int) -> bool:
    """Whether a break only parts a label from its value, or a list from its last item."""
    mark, value = sentence[end], sentence[following:].strip()
    if mark == ",":
        return following > end + 1 and ", " in sentence[max(end - _ITEM_CHARS, start) : end]
    if sentence[end - 1 : end] == "`" and _PAUSE.match(sentence, end):
        return True
    return max(end - start, len(value)) <= _LABEL_CHARS if mark in ":：" else mark == "—" and " " not in value


def check_kind(purpose: Purpose, line: str) -> CheckKind:
    """The kind of check that a command line is run as."""
    if purpose == "lint":
        return "types" if _TYPE_CHECKER.search(line) else "lint"
    return "test" if purpose == "test" else "build"


def _may_pass(clause: Clause) -> bool:
    lower = clause.lower
    return not lower.isascii() or "/" in lower or clause.wording.may_pass(set(words_of(lower)))


def _checks(clause: Clause) -> dict[CheckKind, str]:
    """The kinds of check that a clause speaks of, each with the command by which it names them."""
    prose = _FILE_OR_LINK.sub(" ", clause.lower)
    found: dict[CheckKind, str] = {kind: "" for kind, said in clause.wording.checks.items() if said.search(prose)}
    for line in (*"&&".join(_CODE_SPAN.findall(clause.lower)).split("&&"), *re.findall(r"[a-z][a-z0-9-]{2,}", prose)):
        if (words := line.split()) and (len(words) > 1 or words[0] in _CHECKERS):
            program, args = unwrap(words)
            purpose = purpose_of(program, args)
            if purpose in CHECKS:
                line = " ".join((program, *args))
                found[check_kind(purpose, line)] = line
    return found
