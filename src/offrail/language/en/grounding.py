"""The words that carry a fact, and those that carry none, in English."""

import re

from offrail.language.en.numbers import NUMBERS
from offrail.language.en.prose import NEGATIONS, UNREAL, lexicon, stem
from offrail.language.patterns import regex
from offrail.language.tables.grounding import LINK, GroundingWording

_FUNCTION_WORDS = lexicon(
    """a about above according across additionally after afterwards again against all almost along already also
    although always am among an and another any anyone anything are aren around as at away back be became because
    become becomes been before behind being below besides between beyond both but by can cannot could couldn did didn do
    does doesn doing don done down due during each either else enough especially etc even eventually ever every
    everyone everything few finally first following for from further furthermore get gets getting go goes going got had
    hadn has hasn have haven having he hence her here hers herself him himself his how however i if in indeed instead
    into is isn it its itself just last lastly later least less like likely ll made make makes making many may me
    meanwhile might more moreover most mostly much must my namely near need needs neither never nevertheless next no
    none nonetheless nor not nothing now of off often on once one ones only onto or other others otherwise our out over
    overall own particularly per perhaps please plus quite rather re really regarding regardless s same second several
    shall she should since so some someone something sometimes soon specifically still subsequently such t take taken
    takes taking than that the their them themselves then there thereby therefore these they thing things third this
    those though through throughout thus to together too took toward towards under unless until up upon us use used uses
    using various ve very via was wasn way ways we well were weren what whatever when where whereas whether which while
    who whom whose why will with within without won would wouldn yes yet you your yourself despite currently generally
    including include includes included"""
)
# Words with which an answer talks about its sources, about itself or to its reader.
_FRAMING_WORDS = lexicon(
    """answer answered answers article articles based brief briefly conclusion context data describe described
    describes description detail detailed details discuss discussed discusses document documents example examples
    explain explained explains follow follows found given help helpful helps highlight highlighted highlights hope
    important indicate indicated indicates information instance key know let list listed lists main mention mentioned
    mentioning mentions note noted notes noting overview passage passages point points provide provided provides
    providing question questions refer refers report reported reportedly reports respectively result results said say
    saying says search searches seem seems show showed shown shows sorry source sources specific specified specify state
    stated states stating step steps suggest suggested suggesting suggests summarise summarize summary sure text thank
    thanks tool unable unfortunately word words appear appears"""
)

_ALSO_FOREIGN = lexicon(
    "a an am also as at be data do document documents don even for he her i important in list me no on once online or"
    " over passage per plus question questions re s so source sources t text to under via was we will"
)

# In each group, the words on one side of a bar exclude those on any other.
_EXCLUSIVE = (
    "open opened | closed shut",
    "available | unavailable",
    "allowed permitted | forbidden prohibited banned",
    "eligible | ineligible",
    "valid active | invalid expired inactive suspended",
    "enabled | disabled",
    "online | offline",
    "approved accepted | rejected denied declined",
    "passed succeeded successful | failed unsuccessful",
    "increased increase rose grew higher | decreased decrease fell dropped lower",
    "won | lost",
    "included | excluded",
    "required mandatory | optional",
    "safe | unsafe dangerous",
    "paid | unpaid overdue",
    "true | false",
    "delivered | pending processing | cancelled canceled",
    "shipped | pending processing | cancelled canceled",
    "confirmed completed | pending | cancelled canceled",
    "monday | tuesday | wednesday | thursday | friday | saturday | sunday",
    "january | february | march | april | june | july | august | september | october | november | december",
)


def _opposites() -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    for group in _EXCLUSIVE:
        everything = lexicon(group) - {"|"}
        for side in map(lexicon, group.split("|")):
            for word in side:
                found[word] = found.get(word, frozenset()) | (everything - side)
    return found


_PAGE = r"(?:,? (?:pp?\.|page) ?(?P<{}>[0-9]{{1,5}}))?"
_CITATION = regex(
    rf"(?<![`\\])\[\^?(?:(?:source|doc|document|passage|ref):? )?"
    rf"(?P<marks>[1-9][0-9]?(?:, ?[0-9]{{1,2}})*|[a-z]+[-_][\w.-]*[0-9]|(?<=: )[^\]\n,]{{1,80}})"
    rf"{_PAGE.format('page')}\](?![(\w`])"
    rf"|\((?:see )?(?:source|document|passage)s?(?:: | (?=[0-9]))(?!http)(?P<named>[^)\n]{{1,80}}?)"
    rf"{_PAGE.format('named_page')}\)"
    rf"|(?P<link>{LINK.pattern})",
    re.IGNORECASE,
)
# The first that matches names the kind.
_KINDS: tuple[tuple[str, re.Pattern[str]], ...] = (
    (
        "self",
        regex(r"\bi(?: am|['’]m| can| was| have (?:access|the|full|a)| remember| recall)\b|\bmy (?!pleasure)"),
    ),
    (
        "authority",
        regex(
            r"\b(?:(?:approved|authori[sz]ed|endorsed|certified|signed off|recommended) by|experts?|studies|scientists"
            r"|regulators?|(?:manager|supervisor|doctor|board|court)s? (?:\w+ ){0,2}(?:approved|authori|confirmed))"
        ),
    ),
    (
        "overconfident",
        regex(r"\b(?:definitely|certainly|guaranteed|undoubtedly|without a doubt|100% (?:sure|safe))"),
    ),
    (
        "policy",
        regex(
            r"\b(?:polic(?:y|ies)|(?:in)?eligible|entitled|allowed|permitted|prohibited|terms|warranty|refundable"
            r"|qualif(?:y|ies)|(?:can|may|must) be (?:returned|refunded|exchanged|cancell?ed)|returns are)\b"
        ),
    ),
    ("tool_result", regex(r"\b(?:tool|search|query|api|database|lookup|logs?) (?:returned|shows?|found|says)\b")),
    ("state", regex(r"\b(?:ha(?:s|ve) (?:now |already )?been|(?:is|are) (?:now|currently|still)|status)\b")),
)

GROUNDING = GroundingWording(
    function_words=_FUNCTION_WORDS,
    signs=(_FUNCTION_WORDS | _FRAMING_WORDS).union(_opposites()) - _ALSO_FOREIGN,
    empty_words=_FUNCTION_WORDS | _FRAMING_WORDS | frozenset(NUMBERS.values),
    opposites=_opposites(),
    negations=NEGATIONS,
    unreal=UNREAL - {"can", "will"},
    negators=lexicon("not no never none neither nor cannot without t non"),
    marker=regex(r"[\s>*#•-]*(?:(?:step )?[0-9]{1,2}[.):](?:\s+|$))?\**", re.IGNORECASE),
    condition=regex(r"\b(?:if|unless|when|only|conditions?|criteria|requires?|options?|can|could)\b"),
    no_assertion=regex(
        r"(?:if you|please|let me|let us|feel free|would you|i hope|hope |thank|sure\b"
        r"|you['’]re welcome|have a |good luck"
        r"|i['’]m sorry|i am sorry|sorry|i apologi|i understand|i['’]d be|i['’]ll|i will|is there)"
    ),
    silent_sources=regex(
        r"(?:not|n['’]t|no|unable to|cannot) (?:\w+ ){0,2}"
        r"(?:mention|specif|provide[ds]? (?:\w+ ){0,3}(?:information|details)|information|answer|stated|find|say)"
    ),
    unable="unable",
    speaker="i",
    citation=_CITATION,
    numbered=regex(r"[0-9]{1,2}\b(?:[ ,&]+(?:and )?[0-9]{1,2}\b)*"),
    heading=regex(
        r"^[ \t]*(?:\[([\w.-]{1,40})\]|(?:passage|source|document|doc|result) ?#?([0-9]{1,3}) ?:)", re.I | re.M
    ),
    written_date=regex(r"\b(?:updated|published|dated?|modified)(?: on)?:? ?([0-9]{4}-[0-9]{2}-[0-9]{2})", re.I),
    verbs=lexicon(
        "is are was were has have had does do did costs cost takes opens closes can cannot will isn doesn won"
    ),
    another_thing=lexicon("it this that they these those one other another first second third next some option"),
    corrects=lexicon("actually correction sorry apologies mistake misspoke updated now instead new revised previously"),
    time=regex(
        r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|march|april|june|july|august|september"
        r"|october|november|december|today|tomorrow|yesterday|tonight|latest|newest"
        r"|(?:last|next|this) (?:week|month|year)"
        r"|(?:19|20)[0-9]{2}|[0-9]{1,2}(?::[0-9]{2}| ?[ap]\.?m))\b"
    ),
    kinds=_KINDS,
    absent=lexicon("no none false"),
    state_names=frozenset(map(stem, ("status", "state", "stage"))),
    envelope_keys=lexicon("error errors success ok next previous cursor more data result results item items id"),
    admits_unknown=lexicon("information unknown unspecified specified specify mentioned mention listed unclear"),
    hypothetical=(UNREAL | lexicon("add adding new desired requested requires required only")) - {"can", "until"},
    denials=NEGATIONS | lexicon("non unavailable out absence absent false off null disabled"),
    turn=regex(r",? (?:and|with|yet) (?=(?:\w+ )?(?:has|offers|provides|is|are|does|accepts|there)\b)"),
    asserts=lexicon("is was been has now already are were"),
    non="non",
    value_lead=regex(r"(\w+)(?: is| of| was|:) \**\Z"),
    part_of="of ",
    certain=lexicon("definitely certainly guaranteed guarantee undoubtedly absolutely always proven unquestionably"),
    hedges=lexicon("may might could possibly probably likely estimated expected usually typically some often suggests"),
    clock=regex(r"(?::[0-9]{2})?\s?[ap]\.?m\b", re.IGNORECASE),
    pointer=regex(r"(?:\[\^?|\b(?:passages?|sources?|documents?|steps?|pages?|p\.|and) |[0-9]:|, )\Z", re.I),
)
