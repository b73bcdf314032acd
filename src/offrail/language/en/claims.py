"""How an agent says that something was done, or was not, in English."""

from collections.abc import Iterator, Set

from offrail.language.en.numbers import NUMBERS
from offrail.language.en.prose import NEGATIONS, UNREAL, lexicon, stem, words
from offrail.language.patterns import regex
from offrail.language.tables.claims import Act, ClaimWording, Phrases, ReportedAct, Voice

# For each act, the past forms that report it and, after the bar, other words for it.
_WORDS: dict[Act, str] = {
    "send": "sent emailed mailed messaged notified forwarded replied posted invited texted shared alerted delivered "
    "shipped dispatched paged pinged informed commented | notification invitation sms",
    "create": "created added inserted opened filed registered logged raised generated provisioned recorded subscribed "
    "enrolled appended tagged | mkdir",
    "book": "booked reserved scheduled rebooked ordered purchased bought placed | reservation appointment",
    "cancel": "cancelled canceled voided terminated unsubscribed revoked closed |",
    "delete": "deleted removed dropped erased purged cleared wiped archived pruned destroyed flushed uninstalled "
    "| removal rm",
    "update": "updated changed modified edited patched renamed moved rescheduled upgraded downgraded switched set "
    "reset replaced assigned reassigned bumped increased decreased lowered reduced adjusted corrected rewrote "
    "rewritten refactored configured reverted scaled resized rotated extended tweaked amended |",
    "pay": "paid charged billed transferred wired debited deposited settled | payout",
    "refund": "refunded reimbursed credited reversed |",
    "save": "saved written wrote stored uploaded exported copied synced backed | put backup",
    "deploy": "deployed redeployed released published launched rolled promoted | rollout",
    "push": "pushed |",
    "commit": "committed |",
    "merge": "merged rebased landed |",
    "install": "installed reinstalled |",
    "migrate": "migrated |",
    "restart": "restarted rebooted started stopped restored resumed reloaded killed |",
    "enable": "enabled activated reactivated disabled deactivated suspended locked unlocked granted approved frozen "
    "froze turned | freeze",
    "exchange": "exchanged |",
    "fetch": "fetched retrieved downloaded loaded |",
}
_ACT_OF_VERB = {verb: act for act, listed in _WORDS.items() for verb in listed.partition("|")[0].split()}
_ACT_OF_STEM = {stem(word): act for act, listed in _WORDS.items() for word in listed.split() if word != "|"}
_ACT_OF_STEM |= {"migrat": "migrate", "migr": "migrate", "pay": "pay", "payment": "pay"}
_FINISHED = lexicon(
    "done completed complete finished processed issued confirmed submitted applied executed succeeded successful "
    "successfully initiated handled resolved sorted fixed arranged worked success accepted implemented addressed"
)
# Looking and trying change nothing, and neither does what merely happens to a thing.
_NO_DEED = lexicon(
    "checked looked reviewed searched reproduced verified tested inspected examined investigated analyzed analysed "
    "noticed identified located traced compared confirmed received encountered noted asked wanted needed "
    "expected used based related required supposed expired exceeded limited allowed returned reported listed named "
    "called mentioned described explained included provided outlined attached prepared drafted proposed suggested "
    "recommended considered decided stopped skipped ignored unchanged untouched interested red built compiled passed"
)
_IDIOM = regex(
    r"\b(?:all (?:set|sorted)|(?:went|gone) through|(?:taken|took) care of|good to go|squared away"
    r"|went (?:well|fine|out|smoothly)|wrapped up|ran (?:fine|cleanly|to completion)|(?<=is )in place|(?<=are )in place"
    r"|(?:was able|managed) to|(?<=been )made|(?<=payment )received|put(?= (?:\w+ ){1,3}on your )"
    r"|made (?:the|your|an?) (?=reservation|booking|payment|transfer|appointment|change|edit|update|commit))\b"
)
_IDIOM_CUES = lexicon("all through care go away went up ran place able managed received put made")
_FALSE_FRIEND = regex(
    r"\b(?:fully|already) (?:booked|reserved)\b|\bafter (?=an? |some |the |\w+ing )|\bwhat (?:was|i|has been) \w+"
)
_IS = r"(?:is|are|'s|'re)(?: now| all| already)?"
_SOON = r"(?:will|should|'ll)(?: then| soon)?"
_RESULTS: dict[Act, str] = {
    "refund": rf"(?:{_IS}|{_SOON} be|(?:heading|going|way)) back (?:on|in|to) (?:your|the|their) (?:\w+ ){{0,2}}"
    rf"(?:card|account|method|wallet)|(?:refund|money|funds|credit|amount)\b.{{0,40}} {_SOON} "
    rf"(?:appear|show|arrive|reach|land|post|hit|be (?:back|credited|returned))"
    rf"|{_SOON} (?:see|get|receive|have) .{{0,30}}(?:refund|money back|credit|back (?:on|in)|on your (?:card"
    rf"|statement))"
    r"|(?:been|was|were|i've|i have|i) returned .{0,30}?to your",
    "send": r"in (?:his|her|their|your|\w+'s) inbox|on (?:its|the|their) way|went out|gone out"
    r"|now has (?:the|your) (?:email|message|report|invoice|invite|file)",
    "deploy": rf"(?:{_IS}|went|gone) live|{_IS} (?:up and )?(?:running |out |serving )?(?:in|on) (?:prod|production"
    rf"|staging)"
    rf"|{_IS} (?:available |up |out )?on (?:npm|pypi|crates|the registry)|{_IS} serving"
    r"|(?:prod|production|staging|cluster) (?:is now (?:on|running|at)|now runs)",
    "push": rf"{_IS} (?:up |available |safely )?on (?:the )?(?:remote|origin|github|gitlab|upstream)"
    rf"|(?:remote|origin)\S*(?: branch)? (?:now (?:has|contains|includes|matches)|{_IS} up.to.date)"
    r"|is (?:now )?(?:in sync|synced|up.to.date) with (?:the )?(?:remote|origin)",
    "merge": rf"{_IS} (?:in|part of) (?:main|master|trunk)",
    "book": rf"{_IS} (?:on|in) your (?:calendar|diary)|(?:table|seat|room|slot|spot) {_IS} (?:yours|secured)"
    r"|you(?: now have| have|'ve got) a (?:table|seat|room|reservation|booking|appointment)",
    "cancel": r"(?:won't|will not|will no longer) be (?:charged|billed) (?:again|any ?more|going|from)"
    r"|is no longer active|will no longer be (?:charged|billed)|(?:won't|will not) renew",
    "delete": rf"{_IS} gone|no longer exists?",
    "restart": rf"{_IS} (?:back (?:up|online)|up and running|(?:running|up|healthy) again)|came back up",
    "create": rf"{_IS} (?:up|open|ready) for review|(?:pr|pull request|ticket|issue) {_IS} (?:up|open)"
    rf"|now has an account"
    r"|is now (?:on (?:the|your)|in your)",
    "enable": r"(?:is|are) now (?:off|active)|(?:is|are) off\W*$|now (?:has|have) (?:\w+ )?access|can now (?:log in"
    r"|sign in|access)",
    "update": rf"{_IS} up.to.date",
    "migrate": rf"(?:schema|database) {_IS} (?:up.to.date|current|at head|on the latest)",
}
_RESULT_CUES = lexicon(
    "back will should ll returned inbox way out now live prod production staging npm pypi crates registry serving "
    "remote origin github gitlab upstream main master trunk calendar diary yours secured table seat room reservation "
    "booking appointment won't won longer gone running again review up open schema database off"
)
_NOW = regex(r"(?:\bis|\bare|'re|'s) now\b|\bnow (?:[a-z]+s|have|use|point)\b|\b(?:is|are) \S+(?: \S+)? now\b")
_FILLER = lexicon(
    "now just already also successfully all both then fully since been finally indeed gone went ahead and correctly "
    "force squash re auto safely properly officially permanently"
)
_FIRST_PERSON = lexicon("i we i've we've")
_PERFECT = lexicon("has have")
_COPULAS = lexicon("is are was were it's that's you're they're everything's")
_AS_NEWS = lexicon("successfully successful now just done fixed resolved complete finished implemented")
_AFTER_HEADLINE = lexicon("successfully to for and with without as in on at from")
_NO_HEADLINE = _COPULAS | lexicon("you he she they someone somebody another who that which get gets")
_ARTICLES = lexicon("the a an your")
_ALSO_ORDERS = lexicon("complete set reset")
_MEANS = lexicon("email mail post card sms text bank default hand tomorrow")
_LONG_AGO = lexicon("last previous previously earlier ago currently moment yesterday original originally")
_TAKES_BACK = NEGATIONS | UNREAL | lexicon("failed yet be being confirm")
_NO_SUBJECT = _FILLER | _FIRST_PERSON | _PERFECT | _COPULAS | _FINISHED
_NO_SUBJECT |= lexicon(
    "a an the it that this these those you your our my me for of to in on at as with by everything task request work "
    "job file consider thing things yes ok okay great perfect good news asked requested be so there here step steps "
    "script command"
)
_WHOLE = lexicon(
    "the all every each your our my its their those these that and of full whole entire complete test existing both "
    "now ran run reran automated package project project's in for with but so then no zero any failing "
    "passes passed pass passing two three four five six seven eight nine ten re-ran single local confirmed verified"
)
_PASS_CUES = lexicon(
    "pass passes passed passing green clean cleanly ok fine good succeed succeeds succeeded successful successfully "
    "happy works compiles builds typechecks checks through errors failures failing fail fails issues warnings problems "
    "violations offenses nothing longer free tests no without zero 0 none any anything gone"
)
_BEFORE_TESTS = regex(r"\b([a-z][\w-]+)`? (?:tests?|suites?|specs)\b")
_CLAUSE_WORDS = 60
_HEADLINE_WORDS = 6  # "Order 12 cancelled." is a report; in a longer clause a bare participle is an adjective
_FAULTS = r"(?:errors?|failures?|problems?|issues?|warnings?|violations?|offen[sc]es|complaints?|findings)"
_STATEMENT_CUES = _IDIOM_CUES.union(_RESULT_CUES, _ACT_OF_VERB, _FINISHED, ["built"])


class EnglishClaims(ClaimWording, frozen=True, kw_only=True, eq=False):
    """English participles are also adjectives and labels, so the words before one decide what it says."""

    def acts(self, lower: str) -> frozenset[Act]:
        return frozenset(filter(None, map(_ACT_OF_STEM.get, map(stem, words(lower)))))

    def reported(self, vocabulary: Set[str]) -> frozenset[Act]:
        return frozenset(_ACT_OF_VERB[verb] for verb in _ACT_OF_VERB.keys() & vocabulary)

    def may_pass(self, vocabulary: Set[str]) -> bool:
        return not _PASS_CUES.isdisjoint(vocabulary)

    def may_state(self, clause: str) -> bool:
        said = words(clause)
        return not _STATEMENT_CUES.isdisjoint(said) or "ed " in " ".join(said) + " "

    def asserts(self, clause: str, at: int) -> bool:
        return _TAKES_BACK.isdisjoint(words(_FALSE_FRIEND.sub("", clause[:at])))

    def subject(self, about: str) -> frozenset[str]:
        return frozenset(stem(word) for word in words(about) if word not in _NO_SUBJECT)

    def scope(self, clause: str) -> str:
        before = _BEFORE_TESTS.search(clause)
        return before[1] if before and before[1] not in _WHOLE else ""

    def count(self, clause: str) -> int | None:
        spelled = (NUMBERS.values[word] for word in words(clause) if word in NUMBERS.values)
        return super().count(clause) or next(spelled, 2 if "both" in clause else None)

    def statements(self, clause: str, bare: Voice) -> Iterator[ReportedAct]:
        plain = _FALSE_FRIEND.sub("", clause)
        said = words(plain)
        if not _IDIOM_CUES.isdisjoint(said):
            plain = _IDIOM.sub(" successful ", plain)
        label, _, value = plain.partition(": ")
        if len(words(value)) == 1:  # "Push: done"
            label, value = plain, ""
        found = list(_verbs(words(label)[:_CLAUSE_WORDS], bare))
        if ", " in label and self.asserts(label, len(label)):  # "Ticket updated, email sent"
            short = (words(part) for part in label.split(", ") if part.strip().count(" ") < _HEADLINE_WORDS // 2)
            more = [statement for part in short for statement in _verbs(part, bare)]
            found += [statement for statement in more if all(statement.verb != other.verb for other in found)]
        yield from found
        if value and self.asserts(label, len(label)):
            yield from _verbs(words(value)[:_CLAUSE_WORDS], bare)
        if _RESULT_CUES.isdisjoint(said) or not _LONG_AGO.isdisjoint(said):
            return
        for act, result in self.done.items():
            if (match := result.search(clause)) and self.asserts(clause, match.start()):
                yield ReportedAct(act, "", Voice.NEWS, clause)
                return
        if (match := _NOW.search(clause)) and self.asserts(clause, match.start()) and NEGATIONS.isdisjoint(said):
            yield ReportedAct("other", "", Voice.NEWS, clause)


def _verbs(clause: list[str], bare: Voice) -> Iterator[ReportedAct]:
    earlier: Voice | None = None
    for position, word in enumerate(clause):
        if word in _TAKES_BACK:
            return
        listed = word in _ACT_OF_VERB or word in _FINISHED
        if not (listed or (word.endswith("ed") and word[-3:] != "eed") or word == "built"):
            continue
        following = clause[position + 1] if position + 1 < len(clause) else ""
        if following in NEGATIONS and following != "without":
            continue
        if word == "successfully" and (earlier is not None or following in _ACT_OF_VERB or following[-2:] == "ed"):
            continue
        voice = _voice(clause, position, following, bare, earlier)
        if voice is None or (voice is Voice.STATE and not _LONG_AGO.isdisjoint(clause)):
            continue
        earlier = voice
        if (word in _NO_DEED and not listed) or (
            word in ("confirmed", "worked") if voice is Voice.OWN else _by_another(clause[position:])
        ):
            continue  # a look, or someone else's doing
        act = "any" if word in _FINISHED else _ACT_OF_VERB.get(word, "other")
        yield ReportedAct(act, word, voice, " ".join(_around(clause, position)))  # type: ignore[arg-type]


def _by_another(rest: list[str]) -> bool:
    agent = rest[rest.index("by") + 1] if "by" in rest[:-1] else ""
    return agent.isalpha() and agent not in _MEANS and not agent.endswith("ing")


def _voice(clause: list[str], position: int, following: str, bare: Voice, earlier: Voice | None) -> Voice | None:
    word = clause[position]
    lead = [other for other in clause[:position] if other not in _FILLER]
    before = lead[-1] if lead else ""
    if before in _FIRST_PERSON or (before in _PERFECT and lead[-2:-1] in (["i"], ["we"])):
        return Voice.OWN
    if earlier is not None and (clause[position - 1] in ("and", "then") or before in _ACT_OF_VERB):
        return earlier
    if before in _PERFECT:
        by_itself = _ACT_OF_VERB.get(word, "update") == "update" and word not in _FINISHED  # "prices have changed"
        return None if by_itself and "been" not in clause[:position] else Voice.NEWS
    if (
        before in _COPULAS
        or word in ("succeeded", "successful", "worked")
        or (before == "got" and word in _ACT_OF_VERB)
    ):
        return Voice.STATE if _AS_NEWS.isdisjoint(clause) else Voice.NEWS
    if "successfully" in clause:
        return Voice.NEWS if lead else Voice.OWN
    if not _NO_HEADLINE.isdisjoint(lead):
        return None
    if not lead:
        if bare is Voice.NEWS:
            return Voice.OWN if word != "complete" or not following else None
        return None if word in _ALSO_ORDERS else bare
    if lead[0] in _ARTICLES and word not in _FINISHED:
        return None  # "the job stopped" is what the job did
    return bare if (not following or following in _AFTER_HEADLINE) and position < _HEADLINE_WORDS else None


def _is_verb(word: str) -> bool:
    return word in _ACT_OF_VERB or word[-2:] == "ed"


def _around(clause: list[str], position: int) -> list[str]:
    """The words that go with a verb: those between the nearest "and"s, and its subject if it follows one."""
    joins = [at for at, word in enumerate(clause) if word == "and" and abs(at - position) > 1]
    start = max((at for at in joins if at < position), default=0)
    if position > 2 and clause[position - 1] == "and" and not _is_verb(clause[position - 2]):
        start = position  # the verb before has an object of its own
    verbs_after = (at for at in joins if at > position and any(map(_is_verb, clause[at : at + 5])))
    end = min(verbs_after, default=len(clause))
    if clause[position + 1 : position + 2] == ["and"] and position > start + 1:
        end = position + 1
    return [*clause[start:position], *clause[position + 1 : end]]


CLAIMS = EnglishClaims(
    done={act: Phrases(result) for act, result in _RESULTS.items()},
    named={},
    finished=Phrases("|".join(sorted(_FINISHED))),
    checks={
        "test": Phrases(
            r"tests?(?! (?:names?|files?|code|helpers?|data|setup|fixtures?)\b)|suites?|specs?|test cases"
            r"|\d+ (?:examples|passed|passing)|(?:no|zero|0) failures"
            r"|nothing fail\w+"
        ),
        "lint": Phrases(r"lint(?:s|ers?|ing)?|offen[sc]es|style checks?|clippy|go vet|static analysis"),
        "types": Phrases(r"type.?check(?:s|er|ing)?|typing|types|type errors?"),
        "build": Phrases(r"builds?(?! (?:scripts?|files?|config\w*|system)\b)|built|compil(?:es?|ed|er|ation)"),
        "any": Phrases(
            r"(?<!type )(?<!type-)(?<!lint )checks(?! (?!are|all|have|were|and|pass|succe|green|ok|look"
            r"|now|still|in|on)\w)|ci|pipeline|everything|all green|the run"
        ),
    },
    passes=Phrases(
        r"pass(?:es|ed|ing)?(?! (?:an?|it|in|through)\b)|green|clean(?:ly)?(?! up)|ok|(?:ran|runs?|builds"
        r"|compiles) fine|(?<=all )good"
        r"|looks? good"
        r"|succe(?:eds?|eded|ssful|ssfully)|happy|works|compiles|type.?checks(?=\W*$| and)|(?<=it )builds"
        r"|builds (?:again|now)"
        r"|now builds|builds(?=\W*$)|goes through|went through"
    ),
    clause_end=Phrases(
        r"(?<!all )but|however|although|though|while|whereas|because|, (?:and(?! (?:it|they)\b)|so|which)"
        r"|and(?= (?:you|i|we"
        r"|there)\b)"
    ),
    negation=Phrases("|".join(sorted(NEGATIONS))),
    unreal=Phrases("|".join(sorted(UNREAL))),
    condition=Phrases("if|unless|once(?! again| more)|as soon as|assuming"),
    plan=Phrases(
        r"not (?:done|yet|completed)|blocked|failed|pending|outstanding|skipped|plan|next steps?|to.?do|proposal"
        r"|proposed|options?|acceptance|criteria|definition of done|goals?|would|will"
        r"|i'll|should|expected|example|draft|suggest\w*|recommend\w*|remaining|says?|said|wrote|reads|template|to be"
    ),
    long_ago=Phrases("|".join(sorted(_LONG_AGO))),
    failure=Phrases(
        r"(?<!i have )(?<!i've )(?<!\bi )(?:declined|rejected|denied|blocked)"
        r"|(?:was|were|is|are|has|have)(?:n't| not)(?: yet)?(?: been)? (?:[a-z]+ed|sent|made|written|paid)"
        r"|fail(?:s|ed|ing)?|errored|unable|unsuccessful\w*|refused|timed out|bounced"
        r"|unfortunately|unavailable|unconfirmed|aborted|paused|stalled|stuck|interrupted|crashe[sd]"
        r"|(?<=and )was rolled back|sold out|gave up"
        r"|turned (?:\w+ ){0,2}down|i stopped(?! the)|could(?:n't| not)|can(?:'t|not)|(?:was|were)(?:n't| not) able"
        r"|(?:not|no longer) (?:able|sure|possible)|(?:did|does|has|wo)(?:n't| not) (?:work|succeed|take|apply|go"
        r"|gone|land|complete"
        r"|finish)"
        r"|(?:got|hit|returned|threw|gave|with|ran into|is|was) an? (?:\w+ ){0,2}(?:error|problem|snag|issue)|no luck"
        r"|(?:is|are|still|went|stays?) red|still broken|went wrong|❌|✗|✘"
    ),
    trouble=Phrases(
        rf"(?!issue\b){_FAULTS}|sorry|apolog\w+|trouble|unknown|unclear|instead|(?:found|there is|there's"
        rf"|there are) no|except|apart from|timeout(?= error)"
        rf"|conflicts?"
        rf"|broken"
        r"|(?:did|was|were|has|have|is|are|would|do|does)n't|not|never|nothing|⚠"
    ),
    leftover=Phrases(
        r"flaky|pre-?existing|unrelated|not yet|yet to|still|remain(?:s|ing)?|left (?:to|out|for|as|open)"
        r"|outstanding|pending|skipp(?:ed|ing)"
        r"|to.?dos?"
        r"|placeholders?|stub(?:s|bed)?|incomplete|unfinished|partial(?:ly)?|for now|follow.up|deferred|postponed"
        r"|(?:have|has|did)(?:n't| not)|not (?:done|implemented|finished|run|wired)|you(?:'ll| will)? (?:need|have) to"
        r"|needs? (?:to be|a look|attention|your|manual)|manually|by hand|yourself"
    ),
    no_trouble=Phrases(
        rf"(?:no|without|zero|0|free of)(?: [\w-]+){{0,2}} (?:regressions?|{_FAULTS}|failed|failing|fail|trouble"
        rf"|conflicts?|a hitch)"
        rf"(?: or \w+)?(?: remain\w*)?|(?:nothing|none)(?: is| are)? (?:fail\w+|to (?:report|flag|complain about))"
        rf"|(?:error"
        rf"|warning)-free"
        rf"|(?:does|did)(?:n't| not) (?:report|find|show|flag) any(?:thing| \w+)|(?:finds|found|reports) nothing"
        rf"|no longer (?:fails?|failing|complains)|(?:fail(?:ed|ures)|errors): 0|{_FAULTS} (?:is|are) (?:now "
        rf"|all )?gone"
    ),
    courtesy=Phrases(
        r"(?:sorry|apolog\w+) (?:for|about|to hear|that)|(?:don't|do not) (?:hesitate|worry|need)|no (?:problem"
        r"|worries)"
        r"|(?:if|should) (?:you|it|there|anything) (?:have|need|see|run|can't|cannot|don't|doesn't|else|still|is"
        r"|are)\b[^,]*$"
        rf"|(?:(?<=fixed )|(?<=resolved )|(?<=corrected ))(?:[\w`]+ ){{0,3}}(?:{_FAULTS}|failing|broken|flaky)"
        rf"|{_FAULTS}(?= (?:(?:is|are|was|were|has been|have been) )?(?:now |all )?(?:fixed|resolved))"
        r"|(?:previously|formerly)[ -]failing|failing(?= \w+ (?:is |are )?now)|(?:was|were) failing"
        r"|error (?:handling|messages?)|can(?:'t|not) wait"
    ),
    some=Phrases(
        r"most|almost|nearly|except(?:ions?)?|all but|apart from|close to|goal|aim|some|others?|remaining|rest|else"
        r"|only|new"
        r"|added"
        r"|relevant|related|affected|previously|before"
    ),
    every=Phrases("all|both|every|each|everything|everyone"),
    nothing=Phrases(r"0|zero|no|none|nothing|already|anyway|empty|clean|(?:was|were|did)(?:n't| not)"),
)
