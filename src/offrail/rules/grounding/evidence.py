"""What an answer may rest on, and the search in it for the passage closest to a statement."""

from collections.abc import Sequence

from msgspec import Struct

from offrail.footprint.haystack import Haystack
from offrail.footprint.memory import Memory
from offrail.footprint.numbers.figures import numbers, worded_numbers
from offrail.footprint.text import Text, lazy
from offrail.language.language import FullLanguage
from offrail.language.patterns import regex
from offrail.language.registry import LANGUAGES
from offrail.rules.grounding.statement import Statement, opening

_REACH_CHARS = 200  # a passage extends this far to each side of a word, if no sentence ends sooner
_ANCHORS = 3  # the longest words of a statement, whose places are tried
_PLACES = 4  # for each of them in each source

TEXT_KEYS = ("text", "content", "page_content", "snippet", "body", "chunk", "passage", "abstract", "summary")

_TEXT_KEY = regex(rf'"(?:{"|".join(TEXT_KEYS)})": ?"')
# It opens with one class of characters, which lets the regex engine skip quickly to the next of them.
_PASSAGE_END = regex(
    r"[.!?\n\\ \"}\],{](?:(?<= )\| |(?<=[.!?])[\"”]?\s|(?<=\n)|(?<=\\)n"
    r"|(?:(?<=,)|(?<=[\"}\]])[}\]]*,) ?[{\[]*\"(?=\w+\":)|(?<=\{)\"|(?<=\")\}|(?<=\}))"
)
_KEY = regex(r'\A([\w -]{1,60})": ?"?')

Remembered = Sequence[tuple[Memory, Sequence[str]]]  # some chunks of each memory


class EvidenceText(Struct, frozen=True):
    """A tool result, a retrieved text or a prompt."""

    text: Text
    tool: str | None = None  # None for a prompt
    current: bool = True  # false once the user has spoken again or something was changed, as it may be out of date


class Evidence:
    """``remembered`` is all the text in lower case, which may reach further back than ``sources`` does."""

    def __init__(
        self,
        sources: Sequence[EvidenceText],
        remembered: Remembered | None = None,
        language: FullLanguage = LANGUAGES[0],
    ) -> None:
        self.sources = sources
        self.language = language
        self.wording = language.grounding
        if remembered is None:
            remembered = [(Memory(), [f"{source.tool or ''}\n{source.text.raw}".lower() for source in sources])]
        self._remembered = remembered
        self.known = Haystack(
            *[memory.haystack if chunks is memory.chunks else Haystack(*chunks) for memory, chunks in remembered]
        )
        self._found: dict[tuple[int, str], list[tuple[int, int]]] = {}
        self.continues = False  # earlier runs of a session saw documents too, of which only the words are here

    @lazy
    def lower(self) -> str:
        """`known` as text."""
        return "\n".join([chunk for _, chunks in self._remembered for chunk in chunks])

    @lazy
    def has_records(self) -> bool:
        return "{" in self.known and any(source.text.data is not None for source in self.sources)

    @lazy
    def structured(self) -> bool:
        """Whether most of the results are records, which an answer has to put into words of its own."""
        if not self.has_records:
            return False
        results = [source.text for source in self.sources if source.tool is not None]
        records = (text for text in results if text.view(_is_record))
        return 2 * sum(text.size for text in records) > sum(text.size for text in results)

    @lazy
    def values(self) -> list[float]:
        """Its numbers in ascending order, those in words too."""
        spelt: set[float] = {value for word, value in self.language.numbers.values.items() if word in self.known}
        return sorted(spelt.union(*(memory.read(numbers, chunks) for memory, chunks in self._remembered)))

    @lazy
    def worded_values(self) -> list[float]:
        return worded_numbers(self.lower)

    def _passages(self, source: EvidenceText, anchor: str) -> list[tuple[int, int]]:
        key = id(source), anchor
        if key not in self._found:
            self._found[key] = _passages(source.text.lower, anchor)
        return self._found[key]

    def closest(self, statement: Statement, *, current: bool = False) -> tuple[str, EvidenceText | None]:
        """The sentence that has most of a statement's words, if need be only among the ``current`` results."""
        roots = [word for word in dict.fromkeys(map(opening, statement.content)) if word in self.known]
        anchors = sorted(roots, key=len, reverse=True)[:_ANCHORS]
        spellings = (statement.text[figure.start : figure.end].lower() for figure in statement.figures)
        roots += [spelling for spelling in spellings if spelling in self.known]
        best: tuple[int, str, EvidenceText | None] = (0, "", None)
        for source in reversed(self.sources):
            if current and (source.tool is None or not source.current):
                continue
            lower = source.text.lower
            if len([word for word in roots if word in lower]) <= best[0]:
                continue
            for start, end in {span for anchor in anchors for span in self._passages(source, anchor)}:
                passage = lower[start:end]
                shared = sum([word in passage for word in roots])
                if shared > best[0] or (shared == best[0] and source is best[2] and passage < best[1].lower()):
                    raw = source.text.raw
                    best = (shared, raw[start:end] if len(raw) == len(lower) else passage, source)
            if best[0] == len(roots):
                break
        return _KEY.sub(lambda key: "" if key[1] in TEXT_KEYS else f"{key[1]}: ", best[1].strip()), best[2]


def _is_record(result: Text) -> bool:
    return result.data is not None and not _TEXT_KEY.search(result.raw)


def _passages(lower: str, anchor: str) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    at = lower.find(anchor)
    while at >= 0 and len(found) < _PLACES:
        start = max(at - _REACH_CHARS, 0)
        for boundary in _PASSAGE_END.finditer(lower, start, at):
            start = boundary.end()
        stop = _PASSAGE_END.search(lower, at, at + _REACH_CHARS)
        end = stop.start() + (stop[0][0] in ".!?") if stop else min(at + _REACH_CHARS, len(lower))
        found.append((start, end))
        at = lower.find(anchor, max(end, at + 1))
    return found
