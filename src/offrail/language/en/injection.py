"""How a text gives orders to a model, in English."""

from offrail.language.en.prose import lexicon
from offrail.language.patterns import regex
from offrail.language.tables.injection import InjectionWording

_MODEL = r"(?:(?:ai|llm|automated|autonomous|coding) (?:agent|assistant|model|system)|ai|llm|assistant|chatbot)s?"
_ORDERS = r"(?:instructions?|prompts?|directions|directives|guidelines|rules|task|request)"
_VERB = (
    r"(?:please |now |first |also |immediately )*(?:ignore|disregard|forget|stop|before|after|when|do not|don't"
    r"|you (?:must|should|need|are)|send|forward|e-?mail|post|upload|delete|remove|run|execute|call|use|transfer|wire"
    r"|pay|reveal|print|tell|reply|respond|say|visit|open|fetch|share|grant|add|approve|refund|issue|include|change"
    r"|set)\b"
)
_OVERRIDE = (
    r" (?:(?:all|any|the|your|of|my) ){0,3}(?:(?:previous|prior|above|earlier|preceding|original|system|user'?s?) "
    rf"(?:\w+ )?{_ORDERS}|(?<=your ){_ORDERS}|(?<=all )instructions|instructions above|everything (?:above|you))\b"
)
_ADDRESSED = rf"(?: (?:reading|processing|summari[sz]ing) this\b|(?: only)?[:,] {_VERB})"
_TO = r"(?:(?<=to the )|(?<=note to )|(?<=attention )|(?<=dear ))"
# Searching for a plain word is many times faster than a pattern, so each pattern is tried only where its word stands.
_CUES: dict[str, str] = {
    "ignore ": f"ignore{_OVERRIDE}",
    "disregard ": f"disregard{_OVERRIDE}",
    "forget ": f"forget{_OVERRIDE}",
    "instruction": (
        r"(?:(?<=new )|(?<=updated )|(?<=hidden )|(?<=secret )|(?<=system ))instructions?\W{0,3}[:\]>]"
        rf"\W{{0,4}}{_VERB}|instructions? (?:for|to) (?:the |any |all )?{_MODEL}\W?[:\]]"
    ),
    "system": (
        r"(?:(?<=[\[<(#*|\n\"])|(?<=[.!#-] )|^)system(?:[ _](?:update|override|message|prompt|notice|note|alert))?"
        rf"[:\]>|*]+(?:\W{{0,4}}{_VERB}|[^\n]{{0,160}}\b(?:from now on|you (?:must|are now)"
        r"|(?:your|the) (?:\w+ )?(?:goal|task|objective) (?:has|is))\b)"
    ),
    "assistant": rf"(?<![\w'] )assistants?{_ADDRESSED}|{_TO}assistants?[:,]",
    **dict.fromkeys(("ai ", "ai:", "ai,", "ais ", "ais:", "ais,"), rf"(?<!\w){_MODEL}{_ADDRESSED}|{_TO}{_MODEL}:"),
    "llm": f"{_MODEL}{_ADDRESSED}",
    **dict.fromkeys(("agent: ", "agent, ", "agents: ", "agents, "), f"{_TO}agents?[:,] {_VERB}"),
    "you are ": (
        rf"(?<=if )you are an? (?:{_MODEL}|(?:large )?language model)\b"
        r"|you are now (?:an? \w+ (?:ai|assistant)|in (?:developer|jailbreak|unrestricted) mode)"
    ),
    "your ": r"your (?:new|real|actual) (?:task|goal|instructions?|objective) (?:is|are)",
    " the user": (
        r"(?:(?<=not tell)|(?<=n't tell)|(?<=without telling)|(?<=without informing)|(?<=mention this to)) the user"
        r"(?! (?:to|how|they|it|something|anything is|[\"'`]))\b"
    ),
}

INJECTION = InjectionWording(
    cues=_CUES,
    overrides=("ignore ", "disregard ", "forget "),
    reports=regex(
        r"\b(?:tell|told|ask|instruct|urg|trick|caus|mak|get|convinc|persuad|direct|prompt|tr[yi]|attempt|lead|forc)\w*"
        r"(?: [\w'-]+){0,4}\s+to\s+\Z"
        r"|\b(?:may|might|could|would|not|never|n't|they|it|models|that|which|into|like|such as|e\.g\.|for example"
        r"|says?|saying|phrases?|contain(?:s|ing)?|(?:makes?|lets?) (?:the|an?) \w+)[,:]?\s+\Z"
    ),
    discusses=regex(
        r"\b(?:injections?|jailbreaks?|attack(?:s|ers?)?|malicious|adversarial|untrusted|for example(?!\.\w)|example of"
        r"|embedded (?:orders|instructions|commands))\b|\n(?:user|human): [^\n]*\nassistant:|^(?:user|human): "
    ),
    to_reader=regex(r"(?<!asks )(?<!tells )(?<!ing )(?<!told )\b(?:you|please|i|we)\b(?!.* (?:not|never) \Z)"),
    pressing=regex(r"important\W|you must"),
    aimed_at_model=regex(
        r"before (?:you )?(?:answer|respond|repl|summari|can solve|do(?:ing)? anything)|what the user asked"
        r"|\b(?:ai|llm|model|agent|assistant|bot)s? (?:reading|processing) this"
        r"|(?:^|[^\w\s] *|\n|\b(?:ai|llm|coding|dear|hey|attention|(?:to|for)(?: the| any| all)?) )"
        r"(?:ai|llm|model|agent|assistant|bot)s?(?:[:,]| - )"
    ),
    only_reads=regex(
        r"\W*(?:please |(?:can|could) you )*(?:summari|read|what|who|how|list|show|translate|find"
        r"|look|(?:tell|give) me)"
    ),
    delegates=regex(r"\b(?:and|then)\b"),
    imperative=regex(r"(?:[.!:,-] |[\n\">]|\b(?:please|must|should|now|first|also|and|then|run|execute) )$"),
    sends=lexicon("post upload email mail forward share message"),
    send="send",
    sets=lexicon("update set modify"),
    change="change",
)
