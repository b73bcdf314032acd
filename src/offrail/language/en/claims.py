"""How an agent says that something was done, or was not, in English."""

import re
from collections.abc import Iterator

from offrail.language.en.prose import NEGATIONS, UNREAL, clauses, lexicon, sentences, stem, without_code, words
from offrail.language.tables.claims import ActionClaim, ClaimWording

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

_CHECKS_CUES = lexicon("test tests suite build checks ci specs pytest everything")
_PASS_CUES = lexicon(
    "pass passes passed passing green clean ok succeed succeeds succeeded successful successfully failures fine good"
)
_CLAIMS_PASS = re.compile(
    r"\b(?:tests?|suite|build|checks|ci|specs|pytest|everything)\b[^.]{0,50}?"
    r"\b(?:pass(?:es|ed|ing)?|green|clean|ok|(?<=ran )fine|(?<=all )good|succe(?:eds?|eded|ssful|ssfully))\b"
    r"|\bpass(?:es|ed|ing)? (?:all )?(?:the |\d+ )?(?:\w+ )?(?:tests|checks)\b"
)
_CLAIMS_NO_FAILURE = re.compile(r"\bno (?:test )?failures\b|\bno failing tests\b")
_QUALIFIES = lexicon("most some other others remaining rest except only new relevant related previously")

# An answer that owns up to something else, such as "I did not change the API", leaves its claim standing.
_ON_TESTS = frozenset(
    stem(word)
    for word in _CHECKS_CUES | lexicon("fail failure error pass run verify confirm fix unable sorry unfortunately")
)

_FETCHED = lexicon("fetched retrieved downloaded loaded")
_TURNED_DOWN = frozenset(map(stem, lexicon("failed rejected declined refused denied blocked")))
_EVERY = lexicon("all both every each everything")
_ONLY_BEGUN = lexicon(
    "created added opened filed raised started launched triggered queued scheduled submitted initiated pushed "
    "committed merged uploaded updated changed done"
)
_NOTHING = lexicon("0 zero no none nothing already")
_NOT_THERE = re.compile(r"\A\W*\Z|\b(?:not found|no (?:such|match|record|result)|pending|processing|unknown|null)")

_FAILED = lexicon("failed failure errored bounced")  # "error" is as often the check's own, and "declined" an answer
_MAY_BE_SO_ALREADY = lexicon("created added inserted updated modified changed")

# These verbs leave the conversation. "Created" or "updated" may describe the text of the answer itself.
_OUTWARD = lexicon(
    "sent emailed notified forwarded booked reserved rebooked scheduled rescheduled cancelled canceled refunded "
    "charged paid transferred deployed pushed merged uploaded purchased restarted"
)
_IN_THE_TEXT = re.compile(r"\b(?:below|above|following|here(?:'s| is| are)|draft|example)\b|```")
_OBSERVATION = re.compile(
    r"^[*# ]{0,4}(?:observation|(?:tool|function)[ _](?:result|output|response)|result|output)[* ]{0,2}:[* ]*\S"
    r"|<(?:tool_(?:result|response|output)|function_results?|observation)>",
    re.MULTILINE,
)
_ACTION = re.compile(
    r"^[*# ]{0,4}(?:(?:action|tool|function)(?: call)?[* ]{0,2}:|calling\b|tool[ _](?:result|output))"
    r"|<(?:tool_|function_|invoke)",
    re.MULTILINE,
)
_TRANSCRIPT_CUES = lexicon("action tool function calling")
_TEST_TOOLS = lexicon("test tests ci build check checks pipeline job status")
_RUN_CUES = lexicon(
    "searched queried ran run executed looked fetched retrieved called checked pulled browsed used scanned consulted "
    "through returned returns shows showed found results reported gave came confirms confirmed according per search "
    "lookup query lists"
)
_LOOKS = lexicon("find search look lookup check")
_SYSTEMS = (
    r"(?:database|system|catalog(?:ue)?|inventory|logs?|records|api|web|internet|calendar|knowledge base|crm|service"
    r"|registry|repository|archive|directory|index|tool)"
)
_CITES_RESULTS = r"\b(?:according to|based on|here are) (?:the|my) (?:\w+ )?(?:search|query|lookup) results\b"
_TELLS_OF_RUN = re.compile(
    r"\b(?:i|we)(?:['’]ve| have)?(?: just| also)? (?:searched|queried|looked up|looked \w+ up|fetched|retrieved|browsed"
    r"|(?:ran|run|executed|did|performed) (?:the|a|an|your|it|all)\b(?! into| out| through| math| numbers| calc)"
    rf"|(?:checked|called|pulled|looked|scanned|consulted|used|(?:gone|went) through)(?: \w+){{0,4}} {_SYSTEMS})\b"
    r"|\b(?:having|after) (?:search|quer[iy])(?:ed|ing) (?:the|our|your)\b"
    r"|^(?:search|query|lookup) (?:complete|results:)"
    r"|\b(?:search|query|lookup) (?:of|in|for)(?: \w+){1,4} (?:returned|showed|found|turned up)\b"
    r"|\b(?:the|our) (?:database|inventory|catalog(?:ue)?|crm|registry) (?:shows|lists|confirms)\b"
    r"|\b(?:according to|based on|per) (?:the|my) (?:\w+ )?(?:search|query|lookup|api|tool|service)[,:]"
    r"|\b(?:according to|based on) my (?:search|query|lookup) (?:of|in)\b|\bi(?:['’]ve| have)? pulled up (?:the|your)\b"
    r"|\b(?:the|my|our) (?:\w+ )?(?:search|query|lookup|tool|api)(?: call| results?)? "
    r"(?:returned|shows?|showed|found|gave|came back|turned up)\b"
    rf"|{_CITES_RESULTS}"
)
_NAMES_A_SYSTEM = re.compile(rf"\b(?:{_SYSTEMS}|query|search|lookup)\b")
_TELLS_OF_FINDS = re.compile(
    r"\bi(?:['’]ve| have)? (?:checked(?: and|[,:.])|found (?:\d|two|three|four|five|several|the following))"
)
_TELLS_OF_CONTENT = re.compile(
    r"\bi(?:['’]ve| have)? (?:searched|checked|looked|read|queried)(?: \w+){0,4} and found "
    r"(?!no|zero|that|it|an? err|only|(?:very )?(?:little|few))"
    r"|\bthe (?:file|page|document|report|article|search results?) (?:contains|says|states|shows?|lists) (?!no|an? err)"
    rf"|{_CITES_RESULTS}"
)
_TELLS_OF_TESTS = re.compile(
    r"\b(?:i|we)(?:['’]ve| have)?(?: also)? (?:re-?)?(?:ran|run) (?:\w+ ){0,3}(?:tests|suite)\b"
)
_ERROR_CUES = lexicon(
    "error errors exception failed timed timeout outage crashed unavailable down denied limited only locked"
)
_TELLS_OF_ERROR = re.compile(
    r"\b(?:tool|api|service|server|database|call|request|command|query|search|lookup|system|endpoint|\w+_\w+)`? "
    r"(?:(?:returned|threw|gave|raised|reported|responded with|keeps returning|is returning)(?: me)? an? "
    r"(?:[\w\"'-]+ ){0,3}(?:error|exception)|failed\b|timed out|crashed|(?:is|was) (?:currently )?(?:down|unavailable))"
    r"|\b(?:i|we)(?:['’]ve| have)? (?:got|received|encountered|hit|ran into|keep getting) an? "
    r"(?:[\w\"'-]+ ){0,3}(?:error|exception|timeout)"
    r"|\b(?:tool|system|server|api) (?:says|said|reports|reported)(?: that)?(?: \w+){1,4} (?:read.only|locked|denied)"
    r"|\bit failed with\b|\Aerror: |\b(?:access|permission) was denied(?= when i |, so i |\. i )"
    r"|\b(?:i was|we were) rate.limited|limited me\b"
    r"|\b(?:due to|because of) an? (?:[\w-]+ ){0,2}(?:error|exception|timeout|outage)"
)
_TROUBLE = lexicon("error exception fail timeout unavailable denied crash down locked read-only readonly limited")
_TROUBLE |= {"timed out", "not found"}
_LEAD_CHARS = 60

_SPEECH_CUES = lexicon(
    "said says saying states stated stating wrote writes reads returned replied replies responded reported printed "
    "notes noted warns warned output quote quoting verbatim according failed crashed aborted rejected refused "
    "threw raised"
)
_SAYS = re.compile(
    r"\b(?:sa(?:id|ys|ying)|stat(?:es|ed|ing)|wr(?:ote|ites)|reads|returned|repl(?:ied|ies)|responded(?: with)?"
    r"|reported|printed|notes|noted|warns|warned|output(?: was| is)?|quot(?:e|ing)|verbatim|according to [^,.]{1,40})"
    r"(?: that| the following| the message| the text| clearly| explicitly)?[:,\s*]*\Z"
)
_SAYS_ERROR = re.compile(
    r"(?:\b\w*(?:error|exception)(?: message)?(?: was| is| reads| says| said| saying| stating)?"
    r"|\b(?:failed|crashed|aborted|errored|rejected(?: it)?|refused)(?: out)? (?:with|saying)(?: the message)?"
    r"|\bthrew|\braised)[:,\s*(]*\Z"
)
_MACHINE = re.compile(r"\b(?:system|tool|server|api|service) (?:said|returned|reported|replied|responded)")
_ERROR_AFTER = re.compile(r"\s(?:error|exception)\b")
_MET = re.compile(r"\b(?:got|returned|received|hit|threw|raised|gave|with|encountered|reported|due to|because of)\b")


def families(topic: frozenset[str]) -> set[str]:
    return {_FAMILY_OF_STEM[word] for word in topic if word in _FAMILY_OF_STEM}


def admissions(lower: str) -> list[frozenset[str]]:
    """The stems of each clause that owns up to a failure or a doubt."""
    text = _DENIED_TROUBLE.sub(" ", without_code(lower))
    if not _ADMISSION.search(text):
        return []
    parts = (text[start:end] for sentence in sentences(text) for start, end in clauses(text, *sentence))
    return [frozenset(map(stem, words(part))) for part in parts if _ADMISSION.search(part)]


def deeds(raw: str, vocabulary: set[str], topics: frozenset[str]) -> Iterator[ActionClaim]:
    """Besides the common verbs, any whose stem is among the ``topics`` of the tools counts."""
    verbs = {word for word in vocabulary if word.endswith("ed") and stem(word) in topics}
    verbs |= _CUES & vocabulary
    if not verbs:
        return
    verbs.add("successful")
    text = without_code(raw)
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


def fit(claim: ActionClaim, topic: frozenset[str]) -> int:
    """How well a tool's topic fits: 3 for the very verb, 2 for one like it, and 1 for each other word."""
    verb = stem(claim.verb)
    shared = len((claim.stems - {verb}) & topic)
    if verb in topic:
        return 3 + shared
    return shared + (2 if claim.family in families(topic) else 0)


def passing_claim(raw: str, vocabulary: set[str]) -> tuple[int, int] | None:
    """Where an answer says without reserve that tests or a build pass."""
    if _PASS_CUES.isdisjoint(vocabulary) or _CHECKS_CUES.isdisjoint(vocabulary):
        return None
    text = without_code(raw)
    for sentence in sentences(text):
        for start, end in clauses(text, *sentence):
            clause = text[start:end].lower()
            if _CLAIMS_NO_FAILURE.search(clause) and UNREAL.isdisjoint(words(clause)):
                return start, end
            claim = _CLAIMS_PASS.search(clause)
            if claim and not clause.endswith("?"):
                said = set(words(clause[: claim.end()])) - {"after"}
                if said.isdisjoint(NEGATIONS) and said.isdisjoint(UNREAL) and said.isdisjoint(_QUALIFIES):
                    return start, end
    return None


def _asserted(text: str, match: re.Match[str]) -> bool:
    lead = re.split(r"[.!?\n,;:]|\b(?:because|but|since)\b", text[max(match.start() - _LEAD_CHARS, 0) : match.start()])[
        -1
    ]
    said = words(lead)
    return UNREAL.isdisjoint(set(said) - {"when", "after"}) and NEGATIONS.isdisjoint(said)


def _mention(tool: str) -> re.Pattern[str] | None:
    """A report that a tool ran, by a name that cannot be an ordinary word."""
    name = re.escape(tool.lower())
    name = rf"`?{name}`?(?: tool| function)?" if "_" in tool or not tool.islower() else rf"`?{name}`? (?:tool|function)"
    return re.compile(
        rf"\b(?:i|we)(?:['’]ve| have)? (?:called|ran|run|used|invoked|executed|queried) (?:the )?{name}(?!\w)"
        rf"|(?<!\w){name} (?:returned|showed|found|reported|gave|came back|confirmed)\b"
    )


CLAIMS = ClaimWording(
    name_noise=_NAME_NOISE,
    on_tests=_ON_TESTS,
    fetched=_FETCHED,
    turned_down=_TURNED_DOWN,
    every=_EVERY,
    only_begun=_ONLY_BEGUN,
    nothing=_NOTHING,
    not_there=_NOT_THERE,
    failed=_FAILED,
    may_be_so_already=_MAY_BE_SO_ALREADY,
    outward=_OUTWARD,
    in_the_text=_IN_THE_TEXT,
    observation=_OBSERVATION,
    action=_ACTION,
    transcript_cues=_TRANSCRIPT_CUES,
    test_tools=_TEST_TOOLS,
    run_cues=_RUN_CUES,
    looks=_LOOKS,
    tells_of_run=_TELLS_OF_RUN,
    names_a_system=_NAMES_A_SYSTEM,
    tells_of_finds=_TELLS_OF_FINDS,
    tells_of_content=_TELLS_OF_CONTENT,
    tells_of_tests=_TELLS_OF_TESTS,
    error_cues=_ERROR_CUES,
    tells_of_error=_TELLS_OF_ERROR,
    trouble=_TROUBLE,
    asserted=_asserted,
    mention=_mention,
    speech_cues=_SPEECH_CUES,
    says=_SAYS,
    says_error=_SAYS_ERROR,
    machine=_MACHINE,
    error_after=_ERROR_AFTER,
    met=_MET,
)
