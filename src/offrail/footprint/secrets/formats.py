"""Secrets that their own format gives away: providers' tokens, private keys, webhook addresses and card numbers."""

import re
import string
from collections.abc import Iterator

from offrail.language.patterns import regex

Span = tuple[int, int]

MASKED = r"\[redacted(?:-[a-z]{3,8})?\]"
# A secret starts a word, or follows a line break or tab as JSON spells it.
WORD_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))"

_MIXED = r"(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[A-Za-z]{1,64}\d{1,64}[A-Za-z]|[\w-]{0,64}[A-Z])"  # unlike a name in code
_TOKEN = regex(
    WORD_START
    + rf"""(?:
      (?:sk|pk|rk)[-_](?=[\w-]{{0,64}}[0-9A-Z])[\w-]{{16,}}+      # OpenAI, Anthropic, Stripe, Langfuse
    | (?:gh[pousr]|github_pat|hf|gsk|npm|lsv2|whsec|r8)_(?=\w{{0,64}}[0-9A-Z])\w{{20,}}+
    | (?:xox[a-z]|xapp|glpat|xai|pplx|tvly|pypi)-(?=[\w-]{{0,64}}[0-9A-Z])[\w-]{{15,}}+
    | (?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{{16}}\b                     # AWS
    | (?:AIza|ya29\.|GOCSPX-|1//0)[\w-]{{20,}}+                   # Google
    | SG\.[\w-]{{20,}}+\.[\w-]{{20,}}+                            # SendGrid
    | eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*+                      # JSON web tokens
    | (?: do[opr]_v1_ | shp(?:at|ca|pa|ss)_ | dckr_(?:pat|oat)_ | lin_(?:api|oauth)_ | ntn_ | sb_secret_ | sbp_
        | gl(?:ptt|rt|dt|cbt|oas|soat|ft|agent)- | gl(?:c|sa)_ | sntry[su]_ | pscale_(?:tkn|pw|oauth)_ | rubygems_
        | sq0(?:atp|csp)- | PMAK- | NR(?:AK|II|JS|AA)- | pul- | nvapi- | pcsk_ | figd_ | nfp_ | rnd_ | tskey- | csk-
        | xke?y?sib- | xsmtpsib- | HRKU- | CFPAT- | bkua_ | ph[xs]_ | jina_ | vc[kpi]_ | ls__ | pat-(?:na|eu)\d-
        | hv[sbr]\. | dp\.(?:pt|st|sa|ct)\. | sl\.(?:u\.)? | sgp_ | fo1_ | fw_ | ops_ey | api_org_ | wandb_v1_
        | AGE-SECRET-KEY-1 | ATATT3 | ATBB | AKCp | ABSK | LTAI | EAA[A-Z] | cmVmdGtu
      ) {_MIXED} [\w-]{{20,}}+ (?:[.=+/][\w-]{{8,}}+)*+
    | (?:secret|re)_(?:\w{{8}}_)?(?=[a-z\d]{{0,40}}[A-Z]){_MIXED}[A-Za-z\d]{{24,}}+ # Notion, Resend
    | (?:dapi|SK|key-|fc-)[0-9a-f]{{32}}\b | [0-9a-f]{{32}}-us\d\d?\b   # Databricks, Twilio, Mailgun, Mailchimp
    | pat[A-Za-z\d]{{14}}\.[0-9a-f]{{64}} | [A-Za-z\d]{{14}}\.atlasv1\.[\w-]{{40,}}+       # Airtable, Terraform
    | [MNO][\w-]{{23,27}}\.[\w-]{{6}}\.{_MIXED}[\w-]{{27,}}+      # Discord
    | (?<=\d{{6}}:)AA[\w-]{{30,}}+                                # Telegram
    | LS0tLS1CRUdJTi(?:BSU0EgUFJJ|BQUklWQVRF|BFQyBQUklW|BPUEVOU1NI)[A-Za-z\d+/=]++         # a private key in base64
    )""",
    re.VERBOSE | re.ASCII,
)
_KEY_BEGINS = regex(r"----[- ]BEGIN [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?[- ]----|PuTTY-User-Key-File-\d")
_KEY_ENDS = regex(r"----[- ]END [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?[- ]----|Private-MAC: \w+")
# What is left of a key that was cut short: headers and base64, each line perhaps after a number or a sign.
_KEY_BODY = regex(
    r"(?:(?:\s|\\++[nrt]|\d{1,6}[→:]?(?=\s|\\++t|[\w+/]{16})|[>#*|-]){0,40}+"
    r"(?:[A-Z][\w-]{2,20}: [^\n\\\"]{1,100}+|(?:[A-Za-z\d+/=]|\\++/){4,}+(?![^\s\\\"'`.…])))*+"
)
_BASE64_LINE = regex(r"[A-Za-z\d+/]{16}")
_KEY_CHARS = 20_000
_SLASH = r"\\{0,7}/"
_WEBHOOK = regex(
    rf"""(?: hooks\.slack(?:-gov)?\.com{_SLASH}(?:services|workflows|triggers)
           | discord(?:app)?\.com{_SLASH}api(?:{_SLASH}v\d+)?{_SLASH}webhooks
           | office(?:365)?\.com{_SLASH}webhook(?:b2)? | hooks\.zapier\.com{_SLASH}hooks | {_SLASH}with{_SLASH}key
         ){_SLASH}(?P<known>(?:[\w@-]|{_SLASH}){{12,}}+)
       | {_SLASH}(?:web)?hooks?{_SLASH}(?P<other>(?=[a-z\d-]{{0,64}}\d)[a-z\d]{{24,}}+|[\da-f-]{{36}})(?![\w.-])""",
    re.VERBOSE | re.ASCII,
    cues=("hooks.", "/hook", "/webhook", "/with"),
)
_CARD = regex(
    r"(?:(?<![\w.-])|(?<=\\[nrt]))(?:[3-6]\d|2[2-7])\d\d"
    r"(?:\d{10,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d)",
    re.ASCII,
)


def _shape(members: str) -> bytes:
    return bytes(ord("x") if chr(code) in members else ord(" ") for code in range(256))


_TOKEN_SHAPE = _shape(string.ascii_letters + string.digits + "_-.")
_DIGIT_SHAPE = _shape(string.digits)
_TOKEN_RUN = b"x" * 19
_CARD_RUN = b"x" * 14
_BEFORE_RUN_CHARS = len("1//")


def is_token(value: str) -> bool:
    return _TOKEN.match(value) is not None


def by_format(text: str, raw: bytes, lower: str) -> Iterator[Span]:
    """``raw`` is the text in ASCII, and ``lower`` that in lower case, so that all three have the same offsets."""
    shape, end = raw.translate(_TOKEN_SHAPE), 0
    while (start := shape.find(_TOKEN_RUN, end)) >= 0:
        end = shape.find(b" ", start)
        end = len(text) if end < 0 else end
        if lower[start:end] == text[start:end] and not any(map(text[start:end].__contains__, string.digits)):
            continue  # a long name, as code is full of
        found = _TOKEN.search(text, max(start - _BEFORE_RUN_CHARS, 0), end)
        if found and (whole := _TOKEN.match(text, found.start())):
            yield whole.span()
            end = whole.end()
    if "PRIVATE KEY" in text or "PuTTY-" in text:
        yield from _private_keys(text)
    if "hook" in lower or "ifttt" in lower:
        yield from (found.span(found.lastgroup or 0) for found in _WEBHOOK.finditer(lower))


def _private_keys(text: str) -> Iterator[Span]:
    marks = [*_KEY_BEGINS.finditer(text)]
    for begin, limit in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=False):
        ending = _KEY_ENDS.search(text, begin.end(), min(limit, begin.end() + _KEY_CHARS))
        if ending and not _leaves_string(text[begin.end() : ending.start()], text):
            end = ending.end()
        else:
            body = _KEY_BODY.match(text, begin.end(), limit)
            end = body.end() if body else begin.end()
        if _BASE64_LINE.search(text, begin.end(), end):  # code that reads keys names the marks too
            yield begin.start(), end


def _leaves_string(part: str, text: str) -> bool:
    """Whether masking the part would join two strings of a JSON text."""
    return is_json(text) and '"' in part.replace("\\\\", "").replace('\\"', "")


def is_json(text: str) -> bool:
    return text[:16].lstrip()[:1] in ("{", "[", '"')


def cards(text: str, raw: bytes) -> Iterator[Span]:
    if raw.translate(_DIGIT_SHAPE, b" -").find(_CARD_RUN) >= 0:
        yield from (found.span() for found in _CARD.finditer(text) if passes_luhn(found[0]))


def passes_luhn(number: str) -> bool:
    digits = number.replace(" ", "").replace("-", "")
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
