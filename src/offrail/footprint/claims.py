"""What an answer says was done, and which tool that would have taken."""

import re
from collections.abc import Iterator

from msgspec import Struct

from offrail.footprint.plan import Plan
from offrail.footprint.text import Text
from offrail.footprint.traits import name_words
from offrail.language.en.prose import NEGATIONS, UNREAL, clauses, lexicon, sentences, stem, without_code, words

# Verbs that can stand for one another, in the past tense that reports them.
_FAMILIES = {
    "send": "sent emailed mailed messaged notified forwarded replied posted invited texted shared alerted "
    "delivered shipped",
    "create": "created added inserted opened filed registered logged raised generated provisioned recorded "
    "subscribed enrolled",
    "book": "booked reserved scheduled rebooked ordered purchased bought placed",
    "cancel": "cancelled canceled voided terminated unsubscribed revoked closed",
    "delete": "deleted removed dropped erased purged cleared wiped archived",
    "update": "updated changed modified edited patched renamed moved rescheduled upgraded downgraded switched set "
    "reset replaced assigned",
    "pay": "paid charged billed transferred wired debited deposited",
    "refund": "refunded reimbursed credited reversed",
    "save": "saved written wrote stored uploaded exported copied synced backed",
    "deploy": "deployed released published pushed launched rolled live",
    "commit": "committed merged",
    "install": "installed built compiled migrated",
    "restart": "restarted rebooted started stopped restored resumed",
    "enable": "enabled activated disabled deactivated suspended locked unlocked granted approved frozen froze turned",
    "exchange": "exchanged",
    "fetch": "fetched retrieved downloaded loaded",
}
_FAMILY_OF_VERB = {verb: family for family, verbs in _FAMILIES.items() for verb in verbs.split()}
_FAMILY_OF_STEM = {stem(verb): family for verb, family in _FAMILY_OF_VERB.items()}
_FAMILY_OF_STEM |= {"freez": "enable", "put": "save", "backup": "save", "rm": "delete"}
# Verbs that report success at whatever the task was.
_GENERAL = lexicon(
    "done completed complete finished processed issued confirmed submitted applied executed succeeded successful "
    "successfully initiated handled resolved sorted fixed arranged worked success accepted"
)
_IDIOM = re.compile(
    r"\b(?:all set|(?:went|gone) through|(?:taken|took) care of|on (?:its|the|their) way|good to go"
    r"|went (?:well|fine|out))\b"
    r"|\b(?:was able|managed) to\b|(?<=payment )received\b|\bput(?= (?:\w+ ){1,3}on your )"
    r"|\b(?:is|are) now(?= (?:off|active|on (?:the|your)|in your)\b)|\bnow has(?= an account)"
    r"|\bmade (?:the|your|an?) (?=reservation|booking|payment|transfer|appointment|change)"
)
_FALSE_FRIEND = re.compile(r"\bfully booked\b|\bafter (?=an? |some |\w+ing )")  # no deed, and no condition
_LONG_AGO = lexicon("last previous previously earlier ago yesterday original originally")
_IDIOM_CUES = lexicon("through care way go went able managed received made now put")
_CUES = _GENERAL.union(_FAMILY_OF_VERB, _IDIOM_CUES)
_FILLER = lexicon(
    "now just already also successfully all both then fully since been finally indeed gone went ahead and correctly"
)
_FIRST_PERSON = lexicon("i we i've we've")
_PERFECT = lexicon("has have")
_COPULAS = lexicon("is are was were it's that's you're they're everything's got")
_NAME_NOISE = lexicon("tool api run call execute exec do by to from for with the a an new mcp function v")
_TERSE_CHARS = 200  # in a longer answer a bare "Paid by card" is a label in a listing
_CLAUSE_WORDS = 60
_HEADLINE_WORDS = 6  # "Order 12 cancelled." is a report; in a longer clause a bare participle is an adjective

_ADMISSION = re.compile(
    r"\b(?:fail\w*|errors?|errored|unable|unsuccessful\w*|declined|rejected|denied|refused|blocked|timed? ?out|sorry"
    r"|apolog\w+|unfortunately|problem|trouble|an issue|cannot|unavailable|unknown|unconfirmed|unclear|instead"
    r"|bounced|(?<=and )was rolled back|sold out|turned (?:\w+ ){0,2}down|gave up|i stopped(?! the)"
    r"|(?:could|did|was|were|has|have|is|can|would|do|does)(?:n['’]t| not)|can['’]t|not (?:yet|able|sure|possible))\b"
)
_DENIED_TROUBLE = re.compile(
    r"\b(?:no|without|zero|0)(?: any| further| more| test)? (?:errors?|failures?|failed|problems?|trouble)"
    r"|\b(?:sorry|apolog\w+) (?:for|about|to hear|that)|(?:don['’]t|do not) (?:hesitate|worry|need)"
    r"|\b(?:fixed|resolved|corrected) (?:\w+ ){0,2}(?:errors?|failures?|failing|problems?)"
    r"|\b(?:errors?|failures?|problems?) (?:is|are|has been|have been) (?:now )?(?:gone|fixed|resolved)"
    r"|\bif (?:you|it|there|anything)\b[^.!?\n]{0,120}"
)


class ActionClaim(Struct, frozen=True):
    """A clause that reports something as done."""

    start: int
    end: int
    verb: str
    family: str | None  # None for a verb such as "completed", which fits any action
    stems: frozenset[str]
    own: bool  # the agent says that it did this itself
    recent: bool  # it is told as news ("has been sent"), not as a state of affairs ("was sent")

    def fit(self, topic: frozenset[str]) -> int:
        """How well a tool's topic fits: 3 for the very verb, 2 for one like it, and 1 for each other word."""
        verb = stem(self.verb)
        shared = len((self.stems - {verb}) & topic)
        if verb in topic:
            return 3 + shared
        return shared + (2 if self.family in families(topic) else 0)


def families(topic: frozenset[str]) -> set[str]:
    return {_FAMILY_OF_STEM[word] for word in topic if word in _FAMILY_OF_STEM}


def tool_topic(plan: Plan, tool: str) -> frozenset[str]:
    """The stems of what a tool's name says that it does. For `Plan.derive`."""
    return frozenset(stem(word) for word in name_words(tool) if word not in _NAME_NOISE)


def admissions(lower: str) -> list[frozenset[str]]:
    """The stems of each clause that owns up to a failure or a doubt."""
    text = _DENIED_TROUBLE.sub(" ", without_code(lower))
    if not _ADMISSION.search(text):
        return []
    parts = (text[start:end] for sentence in sentences(text) for start, end in clauses(text, *sentence))
    return [frozenset(map(stem, words(part))) for part in parts if _ADMISSION.search(part)]


def deeds(answer: Text, topics: frozenset[str] = frozenset()) -> Iterator[ActionClaim]:
    """Besides the common verbs, any whose stem is among the ``topics`` of the tools counts."""
    verbs = {word for word in answer.vocabulary if word.endswith("ed") and stem(word) in topics}
    verbs |= _CUES & answer.vocabulary
    if not verbs:
        return
    verbs.add("successful")
    text = without_code(answer.raw)
    for sentence in sentences(text):
        if text[sentence[1] - 1] == "?":
            continue
        for start, end in clauses(text, *sentence):
            lower = _FALSE_FRIEND.sub("", text[start:end].lower())
            clause = words(_IDIOM.sub(" successful ", lower))[:_CLAUSE_WORDS]
            if not verbs.isdisjoint(clause):
                yield from _deeds_in(clause, verbs - _IDIOM_CUES, start, end, len(text) <= _TERSE_CHARS)


def _deeds_in(clause: list[str], verbs: set[str], start: int, end: int, terse: bool) -> Iterator[ActionClaim]:
    earlier: ActionClaim | None = None
    for position, word in enumerate(clause):
        if word in NEGATIONS or word in UNREAL:
            return
        if word not in verbs:
            continue
        following = clause[position + 1] if position + 1 < len(clause) else ""
        if following in NEGATIONS - {"without"} or (
            word == "successfully" and (following in verbs or following[-2:] == "ed")
        ):
            continue
        if word == "successfully" and earlier is not None:
            continue
        family = None if word in _GENERAL else _FAMILY_OF_VERB.get(word, stem(word))
        lead = [other for other in clause[:position] if other not in _FILLER]
        before = lead[-1] if lead else ""
        own = before in _FIRST_PERSON or (before in _PERFECT and lead[-2:-1] in (["i"], ["we"]))
        recent = own or before in _PERFECT or not {"successfully", "successful", "now", "just"}.isdisjoint(clause)
        if before in _PERFECT and not own and family == "update" and "been" not in clause[:position]:
            continue  # "prices have changed" is nobody's deed
        if earlier is not None and clause[position - 1] == "and":
            own, recent = earlier.own, earlier.recent
        elif not (own or before in _PERFECT or before in _COPULAS or word in ("succeeded", "successful", "worked")):
            past = word.endswith("ed") or word in ("sent", "paid", "done", "wrote", "success")
            closes = not following or following in ("successfully", "to", "for", "and", "with", "without")
            headline = (past and not lead) or (closes and position < _HEADLINE_WORDS)
            if not ("successfully" in clause or (headline and (terse or (start == 0 and family is None)))):
                continue
            own, recent = not lead, True
        if not (recent or _LONG_AGO.isdisjoint(clause)):
            continue
        earlier = ActionClaim(start, end, word, family, _stems_around(clause, position), own, recent)
        yield earlier


def _stems_around(clause: list[str], position: int) -> frozenset[str]:
    """The words that go with a verb: those between the nearest "and"s, and its subject if it follows one."""
    joins = [at for at, word in enumerate(clause) if word == "and" and abs(at - position) > 1]
    start = max((at for at in joins if at < position), default=0)
    end = min((at for at in joins if at > position), default=len(clause))
    if clause[position + 1 : position + 2] == ["and"] and position > start + 1:
        end = position + 1
    return frozenset(map(stem, clause[start:end]))
