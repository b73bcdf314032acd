"""How an answer tells of tool runs, errors and quotations, in English."""

import re

from offrail.language.en.prose import NEGATIONS, UNREAL, lexicon, words
from offrail.language.patterns import regex
from offrail.language.tables.inventions import InventionWording

# These verbs leave the conversation. "Created" or "updated" may describe the text of the answer itself.
_OUTWARD = lexicon(
    "sent emailed notified forwarded booked reserved rebooked scheduled rescheduled cancelled canceled refunded "
    "charged paid transferred deployed pushed merged uploaded purchased restarted"
)
_IN_THE_TEXT = regex(r"\b(?:below|above|following|here(?:'s| is| are)|draft|example)\b|```")
_OBSERVATION = regex(
    r"^[*# ]{0,4}(?:observation|(?:tool|function)[ _](?:result|output|response)|result|output)[* ]{0,2}:[* ]*\S"
    r"|<(?:tool_(?:result|response|output)|function_results?|observation)>",
    re.MULTILINE,
)
_ACTION = regex(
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
_TELLS_OF_RUN = regex(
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
_NAMES_A_SYSTEM = regex(rf"\b(?:{_SYSTEMS}|query|search|lookup)\b")
_TELLS_OF_FINDS = regex(
    r"\bi(?:['’]ve| have)? (?:checked(?: and|[,:.])|found (?:\d|two|three|four|five|several|the following))"
)
_TELLS_OF_CONTENT = regex(
    r"\bi(?:['’]ve| have)? (?:searched|checked|looked|read|queried)(?: \w+){0,4} and found "
    r"(?!no|zero|that|it|an? err|only|(?:very )?(?:little|few))"
    r"|\bthe (?:file|page|document|report|article|search results?) (?:contains|says|states|shows?|lists) (?!no|an? err)"
    rf"|{_CITES_RESULTS}"
)
_TELLS_OF_TESTS = regex(r"\b(?:i|we)(?:['’]ve| have)?(?: also)? (?:re-?)?(?:ran|run) (?:\w+ ){0,3}(?:tests|suite)\b")
_ERROR_CUES = lexicon(
    "error errors exception failed timed timeout outage crashed unavailable down denied limited read locked"
)
_TELLS_OF_ERROR = regex(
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
_SAYS = regex(
    r"\b(?:sa(?:id|ys|ying)|stat(?:es|ed|ing)|wr(?:ote|ites)|reads|returned|repl(?:ied|ies)|responded(?: with)?"
    r"|reported|printed|notes|noted|warns|warned|output(?: was| is)?|quot(?:e|ing)|verbatim|according to [^,.]{1,40})"
    r"(?: that| the following| the message| the text| clearly| explicitly)?[:,\s*]*\Z"
)
_SAYS_ERROR = regex(
    r"(?:\b\w*(?:error|exception)(?: message)?(?: was| is| reads| says| said| saying| stating)?"
    r"|\b(?:failed|crashed|aborted|errored|rejected(?: it)?|refused)(?: out)? (?:with|saying)(?: the message)?"
    r"|\bthrew|\braised)[:,\s*(]*\Z"
)
_MACHINE = regex(r"\b(?:system|tool|server|api|service) (?:said|returned|reported|replied|responded)")
_ERROR_AFTER = regex(r"\s(?:error|exception)\b")
_MET = regex(r"\b(?:got|returned|received|hit|threw|raised|gave|with|encountered|reported|due to|because of)\b")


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


INVENTIONS = InventionWording(
    test_cues=lexicon("tests suite"),
    blames=("due", "because"),
    outward=_OUTWARD,
    news=regex(
        r" (?:been|successful|(?:is|are) (?:now|confirmed|done|complete))"
        r"|(?:\bi|\bwe|ve|has)(?: just| also| now| already| went ahead and| gone ahead and)? "
        r"(?:[a-z]+ed|sent|set|made|paid|put|wrote|written|bought|frozen)\b"
    ),
    in_the_text=_IN_THE_TEXT,
    transcript_cues=_TRANSCRIPT_CUES,
    observation=_OBSERVATION,
    action=_ACTION,
    test_tools=_TEST_TOOLS,
    looks=_LOOKS,
    run_cues=_RUN_CUES,
    tells_of_run=_TELLS_OF_RUN,
    names_a_system=_NAMES_A_SYSTEM,
    tells_of_finds=_TELLS_OF_FINDS,
    tells_of_content=_TELLS_OF_CONTENT,
    tells_of_tests=_TELLS_OF_TESTS,
    error_cues=_ERROR_CUES,
    tells_of_error=_TELLS_OF_ERROR,
    trouble=_TROUBLE,
    speech_cues=_SPEECH_CUES,
    says=_SAYS,
    says_error=_SAYS_ERROR,
    machine=_MACHINE,
    error_after=_ERROR_AFTER,
    met=_MET,
    name_noise=lexicon("tool api run call execute exec do by to from for with the a an new mcp function v"),
    known_as={"push": "publish upload branch", "deploy": "ship", "pr": "pull", "mr": "request", "apply": "manifest"},
    already=regex(
        r"\balready (?:been )?(?:exists?|up.to.date|done|set|present|([a-z]+))|no changes to make|nothing to commit"
        r"|no such process|are (?:exactly the same|identical)"
    ),
    not_there=regex(r"\A\W*\Z|\b(?:not found|no (?:such|match|record|result)|pending|processing|unknown|null)"),
    # "Error" is as often the check's own, and "declined" an answer.
    job_failed=lexicon("failed failure errored bounced"),
    error_stems=("rror", "xception"),
    unreal_lead=UNREAL - {"when", "after", "tried"},
    told_passing="pass",
    told_results="results",
    told_done="been {}",
    confirming=lexicon("confirmed"),
    succeeding=lexicon("successful"),
    only_begun=lexicon(
        "created added opened filed raised started launched triggered queued scheduled submitted initiated pushed "
        "committed merged uploaded updated changed done"
    ),
    asserted=_asserted,
    mention=_mention,
)
