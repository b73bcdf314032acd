"""The text of a message or a result, with hidden values as None and inline media as short stubs."""

import re
from hashlib import sha256
from typing import Any

from offrail.formats.parsing.values import first, spell

# What instrumentations write in place of content that they were told to hide.
HIDDEN = frozenset({"__REDACTED__", "[REDACTED]", "<REDACTED>", "<redacted>", "<elided>"})
_HIDDEN_CHARS = max(map(len, HIDDEN))
_HIDDEN_STRING = f'"(?:{"|".join(map(re.escape, sorted(HIDDEN)))})"'
_HIDDEN_JSON = re.compile(rf'{_HIDDEN_STRING}|\{{(?:\s*"[^"]*":\s*{_HIDDEN_STRING},?)+\s*\}}')
MEDIA_CHARS = 200  # shorter text cannot hold media that is worth a stub

TEXT_PARTS = frozenset({"text", "input_text", "output_text"})
MEDIA_PARTS = frozenset(
    {"image", "image_url", "input_image", "input_audio", "audio", "video", "file", "input_file", "document"}
    | {"blob", "uri", "binary", "media", "image-url", "image-data", "file-data", "computer_screenshot"}
)

_DATA_URI = re.compile(r"data:[\w.+/;=-]{0,100}?;base64,(?:[A-Za-z0-9+/=_-]++|\\/){1,}+")
# The opening bytes of PNG, JPEG, GIF, WebP and PDF in base64, where they fill a JSON string.
_BARE_MEDIA = re.compile(r'"(?:iVBORw0KGgo|/9j/4|R0lGOD|UklGR|JVBERi0)[A-Za-z0-9+/=]{100,}+')
_BARE_MEDIA_CHARS = 2000  # shorter text is not searched, since the search would cost more than it saves


def stub(media: str) -> str:
    """Equal for equal media, so that a screenshot that never changes is still seen to repeat."""
    return f"[media sha256:{sha256(media.encode('utf-8', 'replace')).hexdigest()[:16]}]"


def shown(text: str) -> str | None:
    size = len(text)
    if size < MEDIA_CHARS:
        if size <= _HIDDEN_CHARS and text in HIDDEN:
            return None
        return None if "REDACTED" in text and _HIDDEN_JSON.fullmatch(text) else text
    if ";base64," in text:
        text = _DATA_URI.sub(lambda found: stub(found[0]), text)
    if size > _BARE_MEDIA_CHARS:
        text = _BARE_MEDIA.sub(lambda found: f'"{stub(found[0])}', text)
    return text


def json_of(value: Any) -> str | None:
    """Tool arguments as text."""
    return None if value is None else shown(value if type(value) is str else spell(value))


def text_of(content: Any) -> str | None:
    """A string, a list of content parts or any JSON value, as the text that the model would read."""
    if type(content) is str:
        return shown(content)
    if isinstance(content, list) and content and all(map(_is_part, content)):
        return joined([part_text(part) for part in content])
    return json_of(content)


def part_text(part: dict[str, Any]) -> str | None:
    if part.get("type") in MEDIA_PARTS:
        return stub(spell(part))
    return text_of(first(part, "text", "content"))


def joined(texts: list[str | None]) -> str | None:
    """Unknown if any piece is."""
    return None if None in texts else "\n".join(filter(None, texts))


def _is_part(item: Any) -> bool:
    """Tools return records with a `type` too, so a part must have little else."""
    if not isinstance(item, dict) or not isinstance(kind := item.get("type"), str):
        return False
    if kind in TEXT_PARTS:
        return "text" in item or item.keys() == {"type", "content"}
    return kind in MEDIA_PARTS and not item.keys().isdisjoint(("source", "data", "image_url", "base64", "mime_type"))
