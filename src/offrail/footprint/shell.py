"""What a shell command does, as far as its words tell."""

import re
from enum import StrEnum

from offrail.language.en.prose import lexicon


class SideEffect(StrEnum):
    """Whether a call changes anything."""

    READ = "read"
    WRITE = "write"
    UNKNOWN = "unknown"  # such as a script, or a tool whose name tells nothing


names = lexicon


_COMMAND_CHARS = 2_000  # what follows is the body of a file or a script
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_REDIRECT = re.compile(r"(?<![-=])>>?\s*(?![\s&>=]|/dev/)")
_SEPARATOR = re.compile(r"[;|\n(]|&&")
_WRAPPERS = lexicon("sudo time nice env xargs nohup exec timeout npx uv poetry bundle run do then while until if !")
_READERS = lexicon(
    "cat head tail less more ls tree find fd grep egrep rg ag wc diff cmp stat file du df pwd cd echo printf which nl"
    " sort uniq cut tr awk sed jq ps top pgrep date sleep wait watch true test [ curl ping dig whoami uname printenv"
    " export set source done fi pytest tox nosetests jest vitest mocha rspec phpunit mypy flake8 pylint tsc squeue"
)
_WRITERS = lexicon(
    "rm rmdir mv cp mkdir touch tee ln chmod chown patch dd truncate install kill pkill rsync scp unzip wget"
    " apply_patch sendmail mail"
)
_WRITING_VERBS = lexicon(
    "add am apply checkout cherry-pick clean clone commit create delete deploy destroy i init install merge migrate"
    " mv patch publish pull push rebase remove reset restart restore revert rm scale start stash stop switch"
    " uninstall update upgrade"
)
_READING_VERBS = lexicon(
    "blame check checks describe diff get grep inspect lint list log logs ls plan ps pytest show status test unittest"
    " vet view watch"
)
_IN_PLACE = re.compile(r"\b(?:sed|perl) (?:-\w+ )*-\w*i|\s-delete\b|\s--(?:fix|write|in-place)\b")
_HTTP_WRITE = re.compile(r"\s(?:-X ?|--request )(?:POST|PUT|PATCH|DELETE)|\s(?:-d|-F|--data[\w-]*|--json)\s")
_SCRIPT_WRITE = re.compile(r"\.write(?:_text|_bytes|lines|FileSync)?\(|\bshutil\.|\bos\.(?:remove|rename|makedirs)\(")
_WAITS = re.compile(
    r"\b(?:sleep \d|wait\b|watch |tail -f|squeue|pgrep|(?:kubectl|docker|systemctl|gh) .{0,40}?"
    r"\b(?:get|ps|status|logs|checks|view)\b)|\bcurl .{0,200}?(?:status|health|ready)"
)


def command_effect(command: str) -> SideEffect:
    command = command[:_COMMAND_CHARS]
    bare = _QUOTED.sub("''", command) if "'" in command or '"' in command else command
    if "<<" in bare:
        bare = bare[: bare.find("\n", bare.find("<<")) + 1 or None]
    if (">" in bare and _REDIRECT.search(bare)) or (" -" in bare and _IN_PLACE.search(bare)):
        return SideEffect.WRITE
    if "curl" in bare and _HTTP_WRITE.search(bare):
        return SideEffect.WRITE
    effects = {_simple_effect(part.split()) for part in _SEPARATOR.split(bare)}
    if SideEffect.WRITE in effects:
        return SideEffect.WRITE
    return script_effect(command) if SideEffect.UNKNOWN in effects else SideEffect.READ


def script_effect(code: str) -> SideEffect:
    return SideEffect.WRITE if _SCRIPT_WRITE.search(code, 0, _COMMAND_CHARS) else SideEffect.UNKNOWN


def command_waits(command: str) -> bool:
    """Whether the command sleeps, or asks after something that runs elsewhere."""
    return _WAITS.search(command, 0, _COMMAND_CHARS) is not None


def _simple_effect(words: list[str]) -> SideEffect:
    for position, word in enumerate(words):
        if word in _WRAPPERS or "=" in word or word[0] in "-0123456789":
            continue
        program = word.rpartition("/")[2]
        if program in _READERS:
            return SideEffect.READ
        if program in _WRITERS:
            return SideEffect.WRITE
        for verb in words[position + 1 : position + 4]:
            if verb in _WRITING_VERBS:
                return SideEffect.WRITE
            if verb in _READING_VERBS:
                return SideEffect.READ
        return SideEffect.UNKNOWN
    return SideEffect.READ
