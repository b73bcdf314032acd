"""The documents within tool results, under every name by which an answer may cite them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from offrail.footprint.text import Text
from offrail.language.tables.grounding import LINK, GroundingWording
from offrail.rules.grounding.evidence import TEXT_KEYS, Evidence, EvidenceText

DOCUMENTS_READ = 500

_NAME_KEYS = ("id", "doc_id", "document_id", "source_id", "url", "link", "uri", "source", "title", "name", "filename")
_DATE_KEYS = ("updated", "updated_at", "last_modified", "modified", "date", "published", "published_at", "year")
_WITHDRAWN = ("deprecated", "superseded", "superseded_by", "retracted", "archived", "obsolete", "outdated")
_DATE_FORMATS = ("%Y", "%Y-%m", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")
_DEPTH = 4


class Document(Struct):
    text: Text
    names: list[str]  # in lower case: its number, id, address and title, as far as it has them
    dated: float | None = None  # seconds since the epoch
    withdrawn: bool = False
    page: str | None = None

    @property
    def hosts(self) -> list[str]:
        addresses = (name.partition("://")[2] for name in self.names)
        return [re.split(r"[/?#]", address)[0].rpartition("@")[2].partition(":")[0] for address in addresses if address]


def documents(evidence: Evidence) -> list[Document]:
    """Documents with no number of their own are numbered in order, both within their result and over all."""
    found: list[Document] = []
    wording = evidence.wording
    for source in evidence.sources:
        if source.tool is None and not wording.heading.search(source.text.raw):
            continue
        listed = list(_split(source, wording))
        for number, document in enumerate(listed, 1):
            if not any(name.isdigit() for name in document.names):
                own_place = [str(number)] if len(listed) > 1 else []
                document.names += [str(len(found) + 1), *own_place]
            found.append(document)
    return found[:DOCUMENTS_READ]


def _split(source: EvidenceText, wording: GroundingWording) -> Iterator[Document]:
    if source.text.data is not None:
        records = list(_records(source.text.data, 0, wording))
        yield from records or [Document(source.text, [])]
        return
    raw = source.text.raw
    headings = list(wording.heading.finditer(raw))
    if not headings:
        yield _from_text(raw, [source.tool.lower()] if source.tool else [], wording)
    for heading, end in zip(headings, [*(later.start() for later in headings[1:]), len(raw)], strict=False):
        yield _from_text(raw[heading.end() : end], [(heading[1] or heading[2]).lower()], wording)


def _from_text(text: str, names: list[str], wording: GroundingWording) -> Document:
    link, date = LINK.search(text), wording.written_date.search(text)
    names += [link[0].rstrip(".,;").lower()] if link else []
    return Document(Text(text, len(text)), names, _moment(date[1]) if date else None)


def _records(value: Any, depth: int, wording: GroundingWording) -> Iterator[Document]:
    if depth > _DEPTH or not isinstance(value, dict | list):
        return
    if isinstance(value, dict):
        metadata = value.get("metadata")
        fields = {key.lower(): item for key, item in ((metadata if isinstance(metadata, dict) else {}) | value).items()}
        if body := next((fields[key] for key in TEXT_KEYS if isinstance(fields.get(key), str)), None):
            text = f"{fields['title']}\n{body}" if "title" in fields else body
            names = [str(fields[key]).lower() for key in _NAME_KEYS if isinstance(fields.get(key), str | int)]
            dated = next(filter(None, (_moment(fields.get(key)) for key in _DATE_KEYS)), None)
            withdrawn = any(map(fields.get, _WITHDRAWN)) or str(fields.get("status")).lower() in _WITHDRAWN
            page = fields.get("page", fields.get("page_number"))
            yield Document(Text(text, len(text)), names, dated, withdrawn, None if page is None else str(page))
            return
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, str) and isinstance(value, list):
            yield _from_text(item, [], wording)
        else:
            yield from _records(item, depth + 1, wording)


def _moment(value: Any) -> float | None:
    if not isinstance(value, str | int):
        return None
    text = str(value).strip()
    for spelling in (None, *_DATE_FORMATS):
        with suppress(ValueError, OverflowError):
            moment = datetime.strptime(text, spelling) if spelling else datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
