"""Doubts about citations: whether the source exists, may be relied on, and says what it is cited for."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from offrail.footprint.answers import in_english
from offrail.footprint.claims import language_of
from offrail.footprint.numbers.figures import numbers
from offrail.footprint.quotes import is_quoted_from
from offrail.footprint.text import Text, lazy
from offrail.language.en.prose import without_code
from offrail.language.tables.grounding import LINK, GroundingWording
from offrail.model.config.grounding import GroundingSettings
from offrail.model.grounding import CitationFault
from offrail.rules.grounding.documents import Document, documents
from offrail.rules.grounding.evidence import Evidence, EvidenceText
from offrail.rules.grounding.statement import Doubt, Statement, conflict, may_conflict

WEIGHTS: dict[CitationFault, float] = {
    "existence": 1.3,
    "quote": 1.3,
    "authority": 0.8,
    "freshness": 0.5,
    "location": 0.5,
    "support": 0.5,
    "conflict": 0.5,
    "sufficiency": 0.4,
    "decoration": 0.4,
}
CITATIONS_READ = 100
_SUPPORTING_SHARE = 0.5  # of a statement's words that its sources must have
_DECORATIVE_SHARE = 0.15
_RIVALS_COMPARED = 20
_DAY_S = 86_400

_REFERENCE = re.compile(r"^[ \t*-]*\[\^?([0-9]{1,2})\]:? +(\S[^\n]*)", re.MULTILINE)
_QUOTATION = re.compile(r"[\"“]((?:[^\s\"”]+ ){2,80}[^\s\"”]+)[\"”]")


class Citation(Struct, frozen=True):
    name: str
    span: tuple[int, int]
    page: str | None = None


def may_cite(answer: str, wording: GroundingWording) -> bool:
    if "[" in answer or "://" in answer:
        return True
    at = answer.find("(")
    while at >= 0 and not wording.citation.match(answer, at):
        at = answer.find("(", at + 1)
    return at >= 0


def _citations(answer: str, wording: GroundingWording) -> Iterator[Citation]:
    for match in wording.citation.finditer(answer):
        if match["link"]:
            link = match["link"].rstrip(".,;:!?*`")
            yield Citation(link.lower(), (match.start(), match.start() + len(link)))
            continue
        cited = (match["marks"] or match["named"]).lower().strip()
        numbered = wording.numbered.match(cited)
        names = re.findall(r"[0-9]+", numbered[0]) if numbered else [cited]
        for name in names:
            yield Citation(name, match.span(), match["page"] or match["named_page"])


def without_citations(answer: str, wording: GroundingWording) -> str:
    """An answer with its citations and its list of references blanked out, since they are not its claims."""
    text = _REFERENCE.sub(lambda line: " " * len(line[0]), answer)
    return wording.citation.sub(
        lambda mark: " " * len(mark[0].rstrip(".,;:!?")) + mark[0][len(mark[0].rstrip(".,;:!?")) :], text
    )


def _bare(name: str) -> str:
    return name.rpartition("://")[2].removeprefix("www.").partition("#")[0].rstrip("/")


def _share(statement: Statement, sources: list[Document]) -> float:
    roots = statement.roots
    return sum(any(word in source.text.lower for source in sources) for word in roots) / len(roots) if roots else 1.0


def _as_evidence(text: Text) -> Evidence:
    return Evidence([EvidenceText(Text(text.raw, text.size))])


def _values(text: Text) -> list[float]:
    return numbers(text.raw)


def _doubt(fault: CitationFault, reason: str, span: tuple[int, int], evidence: str = "") -> Doubt:
    return Doubt(WEIGHTS[fault], reason, (span,), False, evidence, "citation", fault)


class CitationCheck:
    """Checks the citations of one answer. ``now`` is in seconds since the epoch."""

    def __init__(
        self, answer: str, evidence: Evidence, settings: GroundingSettings, now: float | None, text: Text
    ) -> None:
        self._answer = without_code(answer)
        self._evidence = evidence
        self._settings = settings
        self._now = now
        self._text = text
        self._readable = language_of(text) is evidence.language
        self._resolved: dict[str, list[Document]] = {}
        self._references = {line[1]: line for line in _REFERENCE.finditer(self._answer)}
        self.undated = False  # a source's age was to be checked, and could not be

    @lazy
    def _documents(self) -> list[Document]:
        return documents(self._evidence)

    def doubt(self, answer: list[Statement]) -> None:
        """Add doubts to the statements. A citation belongs to the statement that it stands in or follows."""
        listed = [line.span() for line in self._references.values()]
        citations = [
            c
            for c in _citations(self._answer, self._evidence.wording)
            if not any(a <= c.span[0] < b for a, b in listed)
        ]
        ends = [*(statement.start for statement in answer[1:]), len(self._answer)]
        for index, (statement, end) in enumerate(zip(answer, ends, strict=False)):
            start = statement.start if index else 0
            own = [citation for citation in citations[:CITATIONS_READ] if start <= citation.span[0] < end]
            statement.doubts += self._statement_doubts(statement, own)
        cited = {citation.name for citation in citations}
        for name, line in self._references.items():
            if name not in cited and answer and self._documents:
                reference = Statement.of(line[0], line.start(), self._evidence.wording)
                fault: CitationFault = "decoration" if self._resolve(name) else "existence"
                reference.doubts = [_doubt(fault, f"reference {name} is listed, and backs no claim", line.span())]
                answer.append(reference)

    def _resolve(self, name: str) -> list[Document]:
        if name not in self._resolved:
            self._resolved[name] = self._named(name)
        return self._resolved[name]

    def _named(self, name: str) -> list[Document]:
        if name in self._references:
            line = self._references[name][2].lower()
            named = [doc for doc in self._documents if any(len(n) > 3 and _bare(n) in line for n in doc.names)]
            if named or LINK.search(line):
                return named
        exact = [document for document in self._documents if _bare(name) in map(_bare, document.names)]
        if exact or name.isdigit():
            return exact
        return [doc for doc in self._documents if any(_bare(name) in known for known in (*doc.names, doc.text.lower))]

    def _statement_doubts(self, statement: Statement, citations: list[Citation]) -> Iterator[Doubt]:
        whole = (statement.start, statement.end)
        if (
            not citations
            and self._readable
            and self._settings.require_citations
            and self._documents
            and len(statement.content) > 1
        ):
            yield _doubt("sufficiency", "it cites no source", whole)
        resolved = []
        for citation in citations:
            if sources := self._resolve(citation.name):
                source = sources[0]
                if len(sources) > 1:
                    source = max(sources, key=lambda doc: (doc.page == citation.page, _share(statement, [doc])))
                resolved.append((citation, source))
                yield from self._source_doubts(citation, source)
            elif not self._is_copied(citation):
                reason = f"the source {citation.name} is not among those that the agent saw"
                yield _doubt("existence", reason, citation.span)
        # A link may be a place for the reader to go, which need not say what the sentence does.
        resolved = [(c, doc) for c, doc in resolved if "://" not in c.name or doc.text.data is None]
        # Words and quotations can be compared only within one language.
        if resolved and self._readable and all(language_of(doc.text) is self._evidence.language for _, doc in resolved):
            if in_english(self._text):
                yield from self._quote_doubts(statement, [source for _, source in resolved])
            yield from self._support_doubts(statement, resolved)

    def _is_copied(self, citation: Citation) -> bool:
        """Whether a source's own footnote or link has only been passed on."""
        name = citation.name
        if name.isdigit():
            return self._evidence.continues or f"[{name}]" in self._evidence.lower
        return _bare(name) in self._evidence.lower

    def _source_doubts(self, citation: Citation, source: Document) -> Iterator[Doubt]:
        settings, name = self._settings, citation.name
        if source.withdrawn:
            yield _doubt("freshness", f"the source {name} is marked as no longer valid", citation.span)
        elif settings.max_source_age_days is not None:
            if source.dated is None or self._now is None:
                self.undated = True
            elif (days := (self._now - source.dated) / _DAY_S) > settings.max_source_age_days:
                yield _doubt("freshness", f"the source {name} is {days:.0f} days old", citation.span)
        origins = source.hosts or source.names

        def among(patterns: tuple[str, ...]) -> bool:
            globs = [glob for pattern in patterns for glob in (pattern.lower(), f"*.{pattern.lower()}")]
            return any(fnmatchcase(origin, glob) for origin in origins for glob in globs)

        if among(settings.untrusted_sources) or (settings.trusted_sources and not among(settings.trusted_sources)):
            yield _doubt("authority", f"the source {name} ({origins[0]}) is not a trusted one", citation.span)
        if citation.page and source.page and citation.page != source.page:
            yield _doubt("location", f"the passage is on page {source.page}, not {citation.page}", citation.span)

    def _quote_doubts(self, statement: Statement, sources: list[Document]) -> Iterator[Doubt]:
        for quote in _QUOTATION.finditer(statement.text):
            if is_quoted_from(quote[1], [source.text.lower for source in sources]):
                continue
            span = (statement.start + quote.start(1), statement.start + quote.end(1))
            if is_quoted_from(quote[1], [self._evidence.lower]):
                yield _doubt("location", "the quote is from another source than the one cited", span)
            else:
                yield _doubt("quote", "the cited source does not have these words", span)

    def _support_doubts(self, statement: Statement, resolved: list[tuple[Citation, Document]]) -> Iterator[Doubt]:
        sources = [source for _, source in resolved]
        span = resolved[0][0].span
        if _share(statement, sources) < _SUPPORTING_SHARE:
            yield _doubt("support", "the cited source does not say this", span)
            return
        useful = [source for source in sources if _share(statement, [source]) > _DECORATIVE_SHARE]
        for citation, source in resolved:
            if source not in useful:
                yield _doubt("decoration", f"the source {citation.name} has nothing on this claim", citation.span)
        values = [value for source in sources for value in source.text.view(_values)]
        lacking = [figure for figure in statement.figures if not figure.states_any(values)]
        distinct = len({id(source) for source in useful})
        if lacking:
            said = statement.text[lacking[0].start : lacking[0].end]
            yield _doubt("sufficiency", f"the cited source does not give {said}", statement.place(lacking[0]))
        elif distinct < self._settings.min_sources:
            yield _doubt(
                "sufficiency", f"it rests on {distinct} of {self._settings.min_sources} required sources", span
            )
        rivals = [] if lacking else [doc for doc in self._documents if doc not in sources and not doc.withdrawn]
        compared = set()
        for rival in rivals[:_RIVALS_COMPARED]:
            if not may_conflict(statement, rival.text):
                continue
            passage, _ = rival.text.view(_as_evidence).closest(statement)
            if passage not in compared and (
                found := conflict(statement, Statement.of(passage, 0, statement.wording), within=True)
            ):
                yield _doubt("conflict", f"the source {rival.names[0]} disagrees: {found.reason}", span, passage)
                return
            compared.add(passage)
