"""How waiting, planning and lack of progress are put, in English."""

from offrail.language.en.prose import lexicon
from offrail.language.patterns import regex
from offrail.language.tables.loops import LoopWording


def _without_ending(word: str) -> str:
    return word.removesuffix("s").removesuffix("ing").removesuffix("e") or word


LOOPS = LoopWording(
    under_way=regex(
        r"(?<![a-z])(?:running|pending|queued|waiting|processing|building|deploying|provisioning|starting|creating"
        r"|initiali[sz]ing|loading|in[ _-]?progress|not (?:yet|ready|done|finished|complete)|no new|still|yet)\b|\d ?%"
        r"|(?:done|ready|finished|completed?)\W{1,4}false"
        r"|(?:^|stat(?:e|us)\W{1,5})(?!nothing|missing|failing|warning)[a-z]{3,20}ing\W*(?:$|[\",])"
    ),
    told_to_wait=regex(r"\b(?:until|poll|wait|keep (?:checking|an eye)|monitor|when it(?:'s| is))\b"),
    waiting_tools=frozenset({"poll", "wait", "await", "watch", "output", "tail", "sleep"}),
    job_tools=frozenset(
        {
            "check",
            "job",
            "task",
            "build",
            "deploy",
            "deployment",
            "pipeline",
            "ci",
            "operation",
            "export",
            "batch",
            "run",
        }
    ),
    state_tools=lexicon("state"),
    moves=frozenset({"key", "keypress", "scroll", "swipe"}),
    clicks=lexicon("click tap press scroll hover swipe"),
    views=lexicon("screenshot snapshot page screen dom observe view html"),
    no_change=regex(r"no (?:\w+ )?(?:change|effect)|unchanged|nothing (?:happened|changed)|(?:not|n't) change"),
    acknowledgement=lexicon(
        "ok okay done success successful successfully true status result clicked click tapped pressed scrolled on the"
        " element button action performed executed completed was message at image"
    ),
    filler=lexicon(
        "a an the of in on at to for from by with and or is are was be do does did i me my we us our you your"
        " it its this that what which how where when who can could would will may please kindly tell give provide"
        " share send let know confirm need have so again sorry just s about"
    ),
    without_ending=_without_ending,
    nudge=regex(
        r"\W*(?:(?:ok(?:ay)?|yes|please|sure|continue|proceed|go(?: on| ahead)?|do it|keep going|next|then)\b\W*)*$"
    ),
    feedback=regex(r"\b(?:revis|reflect|critiq|improv|refine|rewrit|feedback|review|try again|redo)"),
    revising_tools=lexicon("reflect reflection critique revise revision refine rewrite draft improve"),
    intent=regex(
        r"\b(?:i(?:['’]ll| will| need to| should| am going to|['’]m going to)|let me|let['’]s|plan(?:ning)?|next step"
        r"|step 1|first,|approach|strategy)\b"
    ),
    request=regex(r"\bplease (?:provide|tell|give|share|send|enter|specify)|\bi(?: will|'ll| still)? need your"),
    courtesy=regex(r"\b(?:anything|something) else|\bother questions|\bfurther (?:help|assist)|\bcan i help"),
    yes_or_no=regex(
        r"\W*(?:shall|should|would you like|do you|does|is|are|ready|ok|okay|may i|can i|want|what next)\b"
    ),
    request_cues=("?", "please ", "need your"),
)
