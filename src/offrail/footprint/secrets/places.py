"""Secrets that only their place gives away: the value of a setting, a header, a flag, or the user part of a URL.

The text may be JSON inside JSON, so any quote may have backslashes before it, and no span may cut an escape in two.
Each reader starts from a word that a plain substring search has found, and looks a bounded way back.
"""

import base64
import re
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from offrail.footprint.secrets.formats import MASKED, Span, is_json
from offrail.language.cues import cues_in
from offrail.language.patterns import regex

_Q = r"""(?:\\{0,15}+["'])"""
_NAME_CHARS = 64
_VALUE_CHARS = 8192
_JUDGED_CHARS = 100  # of a value with no quotes; the rest is read only if that is a secret
_COMMAND_CHARS = 2000

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_NAME_BREAK = regex(r"[_.-]+|(?<=[a-z\d])(?=[A-Z])")
_NAME_END = r"(?:[_-]?(?:\d{1,2}|base|data|value|confirm(?:ation)?|prod|live|b64))?"
_NAME_TAILS = {
    "pass": r"(?:w(?:or)?d|[_-]?phrase|code)?",
    "pw": "d?",
    "secret": "",
    "token": "",
    "key": "",
    "credential": "s?",
    "auth": "(?:orization)?",
    "cookie": "s?",
    "sig": "(?:nature)?",
    "sess": "(?:ion)?id",
    "cv": "[vc]",
    "pin": "",
    "mnemonic": "",
    "webhook": "(?:[_-]?ur[li])?",
}
_BLANK = r"(?:[ \t]|\\++t){0,24}+"
_LINK = rf"""(?:
      (?P<pair> {_Q}? ,? (?:\s|\\++[nr]){{1,40}}+ {_Q}? value {_Q}? :\ ? | {_Q},{_Q}value{_Q}: | {_Q}\ value= )
    | (?P<sign> (?P<closed>{_Q}\]?)? (?::\ (?:str|string)(?=\ =))? \*{{0,2}} {_BLANK} (?:=>|:=|%3d|[:=](?![:=]))
                (?:\*\*\ )? {_BLANK} `? )
    | (?P<tag> > ) | (?P<listed> {_Q},\ ?(?={_Q}) ) | (?P<cell> [*`]{{0,2}}\ {{1,40}}+\|\ `? )
    | (?P<space> (?:[ ]{{1,3}}+|\t|\\++t) (?P<word>[a-z]{{2,3}}:?\ )? )
)"""
_NAMED = {word: regex(f"(?P<name>{word}{tail}){_NAME_END}{_LINK}", re.VERBOSE) for word, tail in _NAME_TAILS.items()}

_PASSWORD = regex(r"pass(?:w(?:or)?d|_?phrase|code)$|(?:^|_)(?:pass|pwd|pw)$|^(?:db|pg|ssh|smtp|ftp|root)pass$")
_SECRET = regex(
    r"secret$|credentials?$|(?:^|_)auth$|sess(?:ion)?id$"
    r"|(?:api|access|secret|private|account|signing|encryption|master|licen[sc]e|subscription|client|app|application"
    r"|auth|storage|service|role|admin|consumer|session|shared|hmac|jwt|aes|ssh|deploy|routing|functions)_?key$"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)token$"
)
_NOT_SECRET = regex(
    r"(?:^|_)(?:continuation|cursor|pagination|sync|cancel(?:lation)?|eos|bos|pad|unk|sep|cls|mask|stop|per|max|first"
    r"|last|has|is|use|no|should|require|show|hide|must|all|tests?|checks?)_(?:token|pass|password|auth|secret)$"
)
_OPEN_KEY = regex(r"(?:public|publishable|idempotency|cache|partition|sort|project|issue)_key$")
_OPENING = regex(r"""[bfr]?(\\{0,15}+)(["'])""")
_QUOTE = regex(r"""(?<!\\)(\\*+)(["'])|\n""")
# A separator ends a value only where something else begins: a password may hold one.
_BARE = regex(r"""(?:[^\s"'`\\,;&<>]|[,;&](?![\w .-]{1,40}[=:]|[\s"'`\\,;&<>{\[]|$))++""")
_LINE_END = regex(r"""[ ]*+(?:$|[\r\n#"']|\\++[nr"])""")
_CODE = regex(r"[\w.!?*&-]*+[(\[{]|[A-Za-z_]\w*+(?:[?!]?\.[A-Za-z_]\w*+)++[!?]?$|[~.]{0,2}/(?:[\w.@-]++/?)*$|[=|:-]")
_PATH = regex(r"[~.]{0,2}/|os\.|process\.")
_PLACEHOLDER = regex(
    rf"{MASKED}$|\$[{{(]|\$[A-Z_][A-Z\d_]*$|\$[a-z_]+$|\$\d$|%[\w(]+[%)s]*$|[<{{\[]\D*\d?\W*[>}}\]]$|\W*$|\W*(?i:redacted)\W*$"
    r"|(?i:null|none|nil|true|false|yes|no|on|off|undefined|required|optional|str|string|text|bytes|int|number|any"
    r"|bool|boolean|object|include|omit|same-origin|read|write|bearer|basic|x-oauth-basic)$"
)
_MENTIONS = regex(r"(?i)[a-z_-]*(?:passw|secret|token|key|pwd)[a-z_-]*$")
_RANDOM = regex(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~%-]{16,}$")
_SEED_PHRASE = regex(r"[a-z]{3,8}(?: [a-z]{3,8}){11,23}$")
_SCHEME = regex(r"(?:[A-Za-z][\w-]{1,24} )?(?P<secret>[\w.~+/=:-]{6,}+)(?![ (])|\w{3,24} (?P<more>[\w.~+/=:-]{8,}+)")
_BEARER = regex(r"(?:bearer|basic) ([\w.~+/=-]{8,}+)", re.ASCII)
_COOKIE = regex(rf"""([\w.%-]{{1,80}})=((?:{MASKED}|[^\s;"'\\])*+)(?:; ?)?|(?i:secure|httponly); ?""")
_COOKIE_ATTRIBUTES = frozenset({"path", "domain", "expires", "max-age", "samesite", "priority"})
_JAR_ENTRY = regex(rf"[{{,]\s{{0,40}}{_Q}[\w.-]{{1,80}}{_Q}: ?")
_USERINFO = regex(rf"""((?:{MASKED}|[^\s/:@"'\\\[]){{0,256}}+)(?::((?:(?!://)[^\s"\\]){{0,256}}))?@[\w\[$]""")
_PORT = regex(r"(?:\d{1,5}|\$?\{?\w+\}|\$\w+)[/?#',)]")
_FLAGS = {
    "mysql": r"-p(?=\S)",
    "mariadb": r"-p(?=\S)",
    "curl": r"(?P<user>-[a-zA-Z]{0,4}[uU] ?|--(?:proxy-)?user[ =])|(?P<jar>-b )",
    "sshpass": r"-p ?",
    " login ": r"-p ",
    "mongo": r"-p ",
    "sqlcmd": r"-P ?",
    "redis-cli": r"-a ",
    "openssl": r"-k |-pass\w* pass:",
    "zip ": r"-P ",
    "ldap": r"-w ",
    "htpasswd": r"-(?=[a-zA-Z]{0,4}b)(?:[a-zA-Z]{0,4}n[a-zA-Z]{0,4}|[a-zA-Z]{1,5} [^\s-]\S*+) [\w.@]++ ",
    "smbclient": r"(?:-U ?|--user=)[^\s%]{1,80}%",
    "keytool": r"-(?:src|dest)?(?:store|key)pass ",
}
_COMMANDS = {program: regex(rf"(?<= )(?:{flag})") for program, flag in _FLAGS.items()}
_COMMAND_END = regex(r"(?<!\\)\n|(?<!\\)\\n| (?:&&|\|\|?) ")
_WORD = regex(r"""[^\s"'`\\]++""")
_PIPED = regex(rf"""echo (?:-n )?{_Q}?([^\s"'\\|]{{4,256}}+){_Q}? ?\| ?(?:sudo -s|[^|\n]{{0,200}}--password-stdin)""")
_PAIR = regex(rf"auth ?=? ?\({_Q}[^\s,]{{1,80}}, ?(?={_Q})")
_ORACLE = regex(r"""(?:oracle:(?:thin|oci):|sqlplus (?:-\w+ )?)\w{1,40}/([^\s"'\\@]{1,128}+)""")
_SQL = regex(r"identified (?:with \w{1,40} )?by ")


def by_place(text: str, lower: str) -> Iterator[Span]:
    if not cues_in(lower, _CUES):
        return
    for word, (start, read) in _READERS.items():
        if word in lower:
            at = lower.find(word)
            while at >= 0:
                end = at + 1
                if found := start.match(lower, at):
                    for span in read(text, found):
                        end = max(end, span[1])
                        if not _PLACEHOLDER.match(text[span[0] : span[1]]):
                            yield span
                at = lower.find(word, end)
    for program, flag in _COMMANDS.items():
        if program in lower:
            yield from _flags(text, lower, program, flag)


def _named(text: str, found: re.Match[str]) -> Iterator[Span]:
    before = text[max(found.start() - _NAME_CHARS, 0) : found.end("name")]
    lead = before.rstrip(_NAME_CHARACTERS)
    written = before[len(lead) + lead.endswith("\\") :]  # without the n of a line break in JSON
    name, at, flag = _NAME_BREAK.sub("_", written).strip("_").lower(), found.end(), written.startswith("-")
    if found["space"] and not (flag or "_" in name or name.endswith("password")):
        return
    quoted = _quoted(text, at, certain=bool(found["closed"]) and lead.endswith(found["closed"][-1]))
    if name.endswith(("cookie", "cookies")):
        yield from _cookies(text, at, quoted)
    elif name.endswith("authorization"):
        given = _SCHEME.match(text, *(quoted or (at + text.startswith(("'", '"'), at),)))
        if given and not found["space"] and not _is_word(given[given.lastgroup or 0], " " in given[0]):
            yield given.span(given.lastgroup or 0)
    elif span := quoted or _bare(text, at, _JUDGED_CHARS):
        setting = _Setting(
            name, written, lead[-1:], found, text[slice(*span)], bool(quoted), text[span[1] : span[1] + _NAME_CHARS]
        )
        if setting.is_secret():
            start, end = quoted or _bare(text, at, len(text)) or span
            yield start, end - bool(found["word"] and not quoted and text[end - 1] == ".")


class _Setting(NamedTuple):
    """A name and a value, with what stands around them."""

    name: str  # in lower case, with _ between its words
    written: str
    lead: str  # the character before the name
    link: re.Match[str]
    value: str
    quoted: bool
    rest: str

    @property
    def in_row(self) -> bool:
        """Between bars, unlike in a shell's pipeline."""
        start = self.link.start() - len(self.written) + len(self.link["name"])
        before = self.link.string[max(start - _NAME_CHARS, 0) : start]
        return before.rstrip("*` ").endswith("|") and self.rest.lstrip("` ").startswith("|")

    @property
    def flag(self) -> bool:
        return self.written.startswith("-") and not self.link["word"]

    @property
    def tight(self) -> bool:
        """As in a shell, a connection string or a query."""
        return self.link["sign"] == "="

    def is_secret(self) -> bool:
        name, value, link = self.name, self.value, self.link
        if _NOT_SECRET.search(name) or (link["tag"] and not (self.lead == "<" and self.rest.startswith("</"))):
            return False
        if name.endswith(("cvv", "cvc")):
            return value.isdigit() and len(value) in (3, 4)
        if name.endswith("pin"):
            return name.rpartition("_")[2] == "pin" and value.isdigit() and 4 <= len(value) <= 8
        if name.endswith("mnemonic"):  # a wallet's, unlike an assembler's
            return bool(_SEED_PHRASE.match(value))
        if "webhook" in name and not _SECRET.search(name):
            return value.startswith("http") and bool(_RANDOM.match(value.rpartition("/")[2]))
        password = bool(_PASSWORD.search(name))
        if not (password or _SECRET.search(name)):
            # Any key may be a secret in the environment or in a query, if it looks like one.
            variable = name.endswith("_key") and self.written.isupper()
            query = self.lead in ("?", "&", ";") and self.tight and name.endswith(("key", "sig", "signature"))
            return (variable or query) and not _OPEN_KEY.search(name) and bool(_RANDOM.match(value))
        if len(value) < 4 or (name == "pass" and not (self.tight or self.quoted or self.flag)):
            return False
        mixed = len(value) >= 6 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))
        if link["cell"]:  # of a table; in its head, the next one names a column
            return self.in_row and mixed and "/" not in value and not _is_code(value, mixed)
        if (link["space"] or link["listed"]) and not self.flag:
            # With no sign, as in .netrc, SQL or a sentence, the value has to look the part.
            sql = self.quoted and self.written == "PASSWORD" and not link["word"]
            named = name.endswith("password") or self.written.isupper()
            likely = (mixed and named and {" ", "/"}.isdisjoint(value)) or _RANDOM.match(value)
            return bool(link["space"] and (sql or (likely and not _is_code(value, mixed))))
        if not self.quoted and name == "auth" and not self.tight:
            return bool(_RANDOM.match(value))
        if not self.quoted and mixed and self.tight and self.written.isupper() and name != "pwd":
            return not _PATH.match(value) or not _is_code(value, mixed)
        if not self.quoted:
            return not _is_code(value, mixed) and (mixed or self._is_plain_secret(password))
        if name in ("token", "auth", "pass", "credentials"):
            return " " not in value and (mixed or len(value) >= 8)
        return not (name == "pwd" and _CODE.match(value))

    def _is_plain_secret(self, password: bool) -> bool:
        """A word or a number with no quotes is more often a variable, a type or a count."""
        value = self.value
        if value.isdigit():
            return password or len(value) >= 6
        if self.flag:
            return not value.isupper()  # as in a line on usage
        if self.link["tag"] or (self.tight and (self.written.isupper() or self.lead in (";", "&", "?"))):
            return True
        if _MENTIONS.match(value) or "." in self.written or self.lead == "(":
            return False
        if "-" in self.written and not self.tight:
            return len(value) >= 8
        if self.tight:
            return not self.rest.startswith((",", ")")) and (password or len(value) >= 8)
        return bool(_LINE_END.match(self.rest)) and (password or len(value) >= 16)


def _is_code(value: str, mixed: bool) -> bool:
    """A call, an attribute or a path. Base64 can look like the last two, but is long and mixed."""
    return bool(_CODE.match(value)) and not (mixed and any(map(_RANDOM.match, value.replace("_", ".").split("."))))


def _is_word(value: str, after_scheme: bool = False) -> bool:
    return bool(_MENTIONS.match(value)) or (
        value.isalpha() and value[1:].islower() and len(value) < (10 if after_scheme else 16)
    )


def _quoted(text: str, at: int, certain: bool = False) -> Span | None:
    """What stands between a quote here and its partner, which has as many backslashes.

    Unless it is ``certain`` that a value begins here, the quote may be the one that closes the string around the name.
    """
    opening = _OPENING.match(text, at)
    if opening is None or (not certain and text[opening.end() : opening.end() + 1] in " ,:)]}"):
        return None
    depth, mark = len(opening[1]), opening[2]
    for found in _QUOTE.finditer(text, opening.end(), opening.end() + _VALUE_CHARS):
        slashes = len(found[1] or "")
        if found[2] == mark and (slashes % (2 * depth + 2) == depth or mark != '"'):
            return opening.end(), found.end() - 1 - min(depth, slashes)
        if found[2] is None or (found[2] == '"' and slashes % 2 == 0 and (depth or is_json(text))):
            break
    return None


def _bare(text: str, at: int, chars: int) -> Span | None:
    """A value with no quotes, or with no closing one, as in text that was cut short."""
    opening = _OPENING.match(text, at)
    if opening and text[opening.end() : opening.end() + 1] in ",:)]}":
        return None
    found = _BARE.match(text, opening.end() if opening else at, at + chars)
    if found is None:
        return None
    value = found[0]
    if not _PLACEHOLDER.match(value):
        value = value.rstrip(")]},")
    return found.start(), found.start() + len(value)


def _cookies(text: str, at: int, quoted: Span | None) -> Iterator[Span]:
    if quoted and _RANDOM.match(value := text[quoted[0] : quoted[1]]) and "=" not in value.rstrip("="):
        yield quoted
    end = at
    while (entry := _JAR_ENTRY.match(text, end)) and (span := _quoted(text, entry.end())):
        yield span
        end = text.find(text[span[0] - 1], span[1]) + 1
    opening = _OPENING.match(text, at := at + text.startswith("[", at))
    at = opening.end() if opening else at
    while pair := _COOKIE.match(text, at):
        if pair[1] and pair[1].lower() not in _COOKIE_ATTRIBUTES and len(pair[2]) >= 4:
            yield pair.span(2)
        at = pair.end()


def _bearer(text: str, found: re.Match[str]) -> Iterator[Span]:
    value = text[found.start(1) : found.end(1)].rstrip(".")
    if found[0].startswith("bearer"):
        if len(value) >= 12 and (
            any(map(str.isdigit, value)) or "=" in value or (value.isalpha() and not _is_word(value))
        ):
            yield found.start(1), found.start(1) + len(value)
        return
    with suppress(ValueError):
        plain = base64.b64decode(value + "==").decode()
        if (":" in plain and plain.isprintable()) or value.endswith("="):
            yield found.start(1), found.start(1) + len(value)
            return
    if _RANDOM.match(value) and value.isalnum():
        yield found.start(1), found.start(1) + len(value)


def _userinfo(text: str, found: re.Match[str]) -> Iterator[Span]:
    given = _USERINFO.match(text, found.end())
    if given is None:
        return
    if _RANDOM.match(given[1]) and "%40" not in given[1] and given[2] in (None, "", "x", "x-oauth-basic"):
        yield given.span(1)
    elif given[2] and not _PORT.match(given[2]):
        # The password may hold an @ and the path may too, so the host is the first that a path or the end follows.
        host = re.search(r"@[\w.-]+(?::\d+)?[/?,']", given[2])
        yield given.start(2), given.start(2) + host.start() if host else given.end(2)


def _driver_address(text: str, found: re.Match[str]) -> Iterator[Span]:
    if given := re.search(r"""\w:([^\s"'\\]+)\Z""", text[max(found.start() - _NAME_CHARS, 0) : found.start()]):
        yield found.start() - len(given[1]), found.start()


def _first_group(text: str, found: re.Match[str]) -> Iterator[Span]:
    yield found.span(1)


def _next_quoted(text: str, found: re.Match[str]) -> Iterator[Span]:
    if span := _quoted(text, found.end()):
        yield span


def _flags(text: str, lower: str, program: str, flag: re.Pattern[str]) -> Iterator[Span]:
    """Short flags mean a password only to certain programs."""
    end = 0
    while (at := lower.find(program, end)) >= 0:
        stop = _COMMAND_END.search(text, at, at + _COMMAND_CHARS)
        end = stop.end() if stop else at + _COMMAND_CHARS
        for found in flag.finditer(text, at, end):
            quoted, word = _quoted(text, found.end()), _WORD.match(text, found.end())
            start, last = quoted or (word.span() if word else (0, 0))
            if found.lastgroup == "jar":
                yield from (
                    span for span in _cookies(text, found.end(), None) if not _PLACEHOLDER.match(text[slice(*span)])
                )
                continue
            if found.lastgroup == "user":
                _, colon, password = text[start:last].partition(":")
                start, last = (last - len(password), last) if password or not colon else (start, last - 1)
            value = text[start:last]
            if not _PLACEHOLDER.match(value) and not re.fullmatch(r"-.*|[\d.]+:[\d:]+|\d{1,5}|//.*", value):
                yield start, last


_Reader = Callable[[str, re.Match[str]], Iterator[Span]]
_READERS: dict[str, tuple[re.Pattern[str], _Reader]] = {
    **{word: (pattern, _named) for word, pattern in _NAMED.items()},
    "bearer ": (_BEARER, _bearer),
    "basic ": (_BEARER, _bearer),
    "://": (regex("://"), _userinfo),
    ":\\/\\/": (regex(r":\\/\\/"), _userinfo),
    "@tcp(": (regex("@"), _driver_address),
    "identified ": (_SQL, _next_quoted),
    "auth(": (_PAIR, _next_quoted),
    "auth=(": (_PAIR, _next_quoted),
    "echo ": (_PIPED, _first_group),
    "oracle:": (_ORACLE, _first_group),
    "sqlplus ": (_ORACLE, _first_group),
}
_CUES = (*_READERS, *_COMMANDS)
