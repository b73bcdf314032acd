"""The narrower mask that version 1 of the recordings was written with. What it masks must never change.

A replay finds a recorded approval by the hash of the masked arguments, so it has to mask them just as they were then.
"""

import re

from offrail.footprint.secrets.formats import WORD_START, cards
from offrail.language.patterns import regex

_KEY = regex(
    WORD_START
    + r"""(?:
      (?:sk|pk|rk)[-_](?=[\w-]{0,64}[0-9A-Z])[\w-]{16,}+      # OpenAI, Anthropic, Stripe, Langfuse
    | (?:gh[pousr]|github_pat|hf|gsk|npm|lsv2|whsec|r8)_(?=\w{0,64}[0-9A-Z])\w{20,}+
    | (?:xox[a-z]|xapp|glpat|xai|pplx|tvly|pypi)-(?=[\w-]{0,64}[0-9A-Z])[\w-]{15,}+
    | (?:AKIA|ASIA)[0-9A-Z]{16}\b                             # AWS
    | AIza[\w-]{30,}+ | ya29\.[\w-]{20,}+                     # Google
    | SG\.[\w-]{20,}+\.[\w-]{20,}+                            # SendGrid
    | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+                      # JSON web tokens
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = regex(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\w+/=\s]++|\\[nr/])*+(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
)
_URL_PASSWORD = regex(r"""://[^\s/:@"\\]{0,128}+:(?P<secret>[^\s/@"\\\[]{1,256}+)@""")
_SCHEME = regex(r"(?:[Bb]earer|BEARER|Basic) (?P<secret>(?=[\w.~+/-]{0,64}[0-9=])[\w.~+/=-]{12,}+)", re.ASCII)
_SECRET_NAME = regex(
    r"""(?: passw(?:or)?d | secret | (?:api|access|secret|private)[_-]?key
          | (?<!page)(?<!page_)(?<!next)(?<!next_)token )
    (?: (?:\\?["'])? \ {0,3} [:=] \ {0,3} \\?["'] (?P<secret>(?!\[redacted)[^"'\\\n]{4,512}+)
      | \ {0,3} [:=] \ {0,3} (?P<bare>(?=[^\s"'\\,;&]{0,64}\d)[^\s"'\\,;&()\[\]{}<>]{6,512}+)(?![(\[]) )""",
    re.VERBOSE | re.IGNORECASE,
)


def narrow_mask(text: str, mask: str) -> str:
    def masked(found: re.Match[str]) -> str:
        start, end = found.span(found.lastgroup or 0)
        return found.string[found.start() : start] + mask + found.string[end : found.end()]

    for pattern in (_PRIVATE_KEY, _KEY, _URL_PASSWORD, _SCHEME, _SECRET_NAME):
        text = pattern.sub(masked, text)
    for start, end in reversed([*cards(text, text.encode("ascii", "replace"))]):
        text = text[:start] + mask + text[end:]
    return text
