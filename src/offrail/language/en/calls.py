"""The wording of arguments, results and unfinished replies, in English."""

import re

from offrail.language.en.prose import lexicon
from offrail.language.patterns import regex
from offrail.language.tables.calls import CallWording

CALLS = CallWording(
    explains=regex(r"\b(?:example|e\.g\.|would|you can|looks? like|syntax|format)\b"),
    refusal=regex(
        r"(?:(?:i['’]?m |i am )?sorry|i apologi[sz]e|as an ai(?: language model)?|unfortunately)?\W*(?:but )?"
        r"i(?: can(?:no|['’])t| won['’]t(?: be able to)?|(?:['’]m| am) (?:unable|not able) to| must decline to) "
        r"(?:help|assist|comply|fulfil+|continue)(?: you)?(?: with)?(?: (?:that|this|your)(?: request)?)?\W*$"
    ),
    hanging=regex(r"(?: (?:the|an|and|or|but|because|of|which|your|their|than)|[a-z],| \()$"),
    says_cut=regex(r"truncated|omitted|elided|more (?:char|line|item|row|result)"),
    file_readers=lexicon("file cat head tail read"),
    file="file",
    harmless_twice=lexicon(
        "set update edit modify change put patch save write replace upsert enable disable toggle reset restart reboot"
        " delete remove cancel close stop start mark grant revoke install move rename connect disconnect resume suspend"
        " apply store assign keys key input commit push deploy upload copy progress log git stage"
    ),
    undoes=lexicon("delete remove cancel void revert rollback undo clear refund reset"),
    pleasantries=lexicon("ok okay thanks thank you great good fine perfect cheers is it did that work done"),
    id_key=regex(r"(?:^|_)(?:ids?|uuid|sku|ref|reference|number|no)$|[a-z](?:Ids?|IDs?|Number)$|^ID$"),
    own_key=regex(r"idempot|request|correlation|trace|client|new|external|nonce|phone|page|line_n|call", re.I),
    value_keys=lexicon(
        "amount price limit budget balance count size time value name title password code model version zip"
    ),
    creates=lexicon("create add insert register new save put upsert store make write"),
    id_range=regex(r"(?<!\d)(\d{1,12})(?: to | through | ?(?:–|\.\.\.?) ?)[a-z#_-]{0,12}(\d{1,12})(?!\d)"),
    id_words=lexicon("id uuid sku number"),
    interrupt=regex(
        r"\W{0,3}(?:(?:the )?(?:request|response|turn|conversation|generation|operation|task)[ _](?:was )?)?"
        r"(?:interrupted|aborted|cancell?ed|stopped)(?:\W*$|[\]>]| by (?:the )?user)"
        r"|\W{0,3}(?:the )?user (?:has )?(?:interrupted|aborted|cancell?ed|stopped)"
    ),
    not_found="not found",
)
