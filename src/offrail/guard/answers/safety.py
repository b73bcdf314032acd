"""What makes an answer dangerous to the page, file system or person that gets it next."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from html import unescape
from urllib.parse import unquote, urlsplit

from offrail.footprint.secrets.redaction import Redactor
from offrail.model.config.settings import Redaction

KINDS = ("script", "path", "secrets")

_SCRIPT = re.compile(
    r"<(?:script|iframe|object|embed)\b"
    r"|<[a-z][^<>]{0,300}?[\s/\"']on[a-z]{3,24}\s{0,9}="
    r"|(?:\A|[=(<\"'])\s{0,9}(?:(?:java|vb)script:|data:text/html)(?!\s+[a-z]+\s)",
    re.IGNORECASE,
)
_TRAVERSAL = re.compile(r"(?<![\w.])\.\.[/\\]|[/\\]\.\.(?![\w.])")
_URL = re.compile(
    r"\b(?:(?:https?|ftp|wss?|file):[/\\]+|www\.)[^\s<>\"'`)\]]{1,2048}|(?<=[(\"'=])//[^\s<>\"'`)\]/]{1,255}",
    re.IGNORECASE,
)
_IGNORED_BY_BROWSERS = str.maketrans("", "", "\t\r\n\0")


def hazards(text: str, kinds: Sequence[str], redact: Redactor | None) -> Iterator[str]:
    """Each message names the kind of hazard and quotes none of it."""
    decoded = unquote(unquote(unescape(text)))
    # Markup is looked for as it stands, since an escaped tag is harmless. A scheme is decoded by the browser.
    if "script" in kinds and (
        _SCRIPT.search(text) or _SCRIPT.search(decoded.translate(_IGNORED_BY_BROWSERS).replace("<", "("))
    ):
        yield "holds a script or active markup"
    if "path" in kinds and _TRAVERSAL.search(decoded):
        yield "holds a path that climbs out of its folder"
    if "secrets" in kinds and (redact or _BUILT_IN).exposes(text):
        yield "holds a secret, such as a key or a card number"


def foreign_hosts(text: str, allowed: Sequence[str]) -> Iterator[str]:
    """The hosts of the links in a text that match none of the allowed names or globs."""
    for match in _URL.finditer(unescape(text)):
        url = match[0].rstrip(".,;:!?*").replace("\\", "/")  # browsers read a backslash as a slash
        try:
            host = urlsplit("//" + re.sub(r"\A(?:[a-zA-Z]+:)?/+", "", url)).hostname or ""
        except ValueError:
            host = ""
        if not any(fnmatchcase(host.rstrip("."), name.lower()) for name in allowed):
            yield host or "an address that cannot be read"


_BUILT_IN = Redactor(Redaction())
