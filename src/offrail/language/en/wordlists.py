"""English words that state no fact by themselves, and words that exclude one another."""

from offrail.language.en.prose import lexicon

FUNCTION_WORDS = lexicon(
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
FRAMING_WORDS = lexicon(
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


OPPOSITES = _opposites()
