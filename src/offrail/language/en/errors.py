"""How a tool says that it failed, in English."""

import re

from offrail.language.patterns import regex
from offrail.language.tables.errors import ErrorWording

_HTTP_REASON = (
    r"bad request|unauthori[sz]ed|payment required|forbidden|not found|method not allowed|conflict|gone|unprocessable"
    r"|too many requests|internal server|bad gateway|service (?:temporarily )?unavailable|gateway time|request time"
    r"|client error|server error|overloaded"
)
# Text that differs between two runs of the same thing. All of it starts at a word's edge, which is tested once.
_TIMES = (
    r"(?<!eta )(?<!eta: )(?>\d(?:\d{3}-\d\d-\d\d[t ]\d\d:\d\d[\d:.,]{0,12}(?:z|[+-]\d\d:?\d\d)?"
    r"|\d?:\d\d:\d\d(?:[.,]\d+)?"
    r"|[\d.]{0,12} ?(?:[mnµu]?s|m\d+s|sec(?:ond)?s?|min(?:ute)?s?)\b))"
    r"(?! (?:remaining|left|to go|of \d)|/\d)"  # a countdown, or a position in a whole, is progress
)
_LABELLED = (
    r"(?:(?:request|req|trace|correlation|span|ray|call|chunk)[ _-]?id|pid|nonce|timestamp|ts|attempt|retry"
    r"|(?:took|elapsed|duration|latency|uptime|(?:response|query|wall|server)[ _]time)\w{0,10}|(?:checked|fetched)_at)"
    r"[\"']?[ :=#]{1,3}[\"']?(?=[a-z_-]{0,40}\d)[\w.:+-]{1,80}|req[_-]\w{1,60}"
)
_PLACES = r"(?<=[/\\])(?:tmp|var/folders|temp)[/\\][^\s:\"']{0,200}|0x[0-9a-f]{4,16}\b"
# In a failure, an unlabelled id is a request's, a numbered folder is scratch space, and a line number moves with
# every edit.
_INCIDENTAL = (
    r"[0-9a-f]{8}[0-9a-f-]{0,56}\b|line \d+|(?<=[a-z]:)\d+(?::\d+)?\b"
    r"|(?<=[/\\])(?=[a-z_.-]{0,40}\d)[\w.-]{1,80}+(?=[/\\])"
    r"|(?:seed|run|job|build|worker|thread|process|session|time|seconds)(?:[ _-]?id)?"
    r"[\"']?[ :=#]{1,3}[\"']?(?=[a-z_-]{0,40}\d)[\w.-]{1,80}"
)

# A number is an HTTP status by the words around it: an order or a room may have the same one.
_BEFORE_STATUS = (
    r"(?:^|\(|error|status|code|https?|http/[\d.]+|return(?:ed|s)|got(?: a)?|with|respon(?:se|ded)|exception|failed"
    r"|received|api|upstream|server|said|answered)\W{0,4}"
)
_AFTER_STATUS = r"\b(?!\W{0,3}(?:not found|does not|is not|rows?\b|items?\b|bytes\b))"

ERRORS = ErrorWording(
    error_states=frozenset({"error", "failure", "fail", "failed", "declined", "rejected", "denied", "timeout"}),
    no_error=frozenset({"", "none", "null", "ok", "0", "false", "no", "no error", "success"}),
    opens_with_error=regex(
        r"[\s\[<*#╷│]*(?:"
        r"(?:tool[ _](?:use[ _]|call[ _]|execution[ _])?|api |http |mcp |rpc |fatal |unexpected |internal )?"
        r"(?:error|exception|fatal|failure|failed|panic|err)(?:\s*[:\]>!(\[]|\s+-|\s*$|\s+\d)"
        r"|error (?:while|when|in|on|at|from|during|occurred|code|calling|executing|running|invoking|fetching"
        r"|reading)\b"
        r"|error response from |upstream connect error|conflict \(\w|sqlstate\[|ora-\d{5}:"
        r"|thread '[^'\n]{1,80}' panicked"
        r"|\w{1,30}+\.(?:errors?|exceptions?|exc)\.\w+(?::|\(|\s*$)|[45]\d\d[ -][45]\.\d{1,3}\.\d{1,3} "
        r"|[\w./-]{1,90}+(?::\d+:\d+|\(\d+,\d+\)): (?:fatal )?error(?::| [a-z]{2}\d)"
        rf"|(?:!doctype html>\s*<)?html[^>]{{0,40}}>\s*<head>\s*<title>[45]\d\d (?:{_HTTP_REASON})"
        r"|an? (?:\w+ )?(?:error|exception) (?:has )?occurred"
        r"|[\w.]{6,90}+(?:(?<=error)|(?<=exception))(?::|\(| in | at |\s*$)"
        r"|traceback \(most recent call last\)"
        r"|(?:failed|unable) to \w"
        r"|http(?:/[\d.]+| error| status)?:? [45]\d\d\b|status(?: code)?[:=] ?[45]\d\d\b"
        rf"|[45]\d\d\W{{1,3}}(?:{_HTTP_REASON})"
        r"|npm err|e: \w|(?:net::)?err_[a-z_]{4}|fail(?:ed)? (?:\S+::|test\S* ?[-:])|! \[(?:remote )?rejected\]"
        r"|exit [1-9]\d*\s*$|curl: \(\d+\)|❌|✗|✘"
        r"|e(?:noent|acces|perm|connre\w+|timedout|notfound)\b"
        r")"
    ),
    says_failure=regex(
        r"(?:could ?n[o']t|cannot|can't|invalid|missing required|unknown (?:tool|function|command)|no such"
        r"|something went wrong|(?:sorry|unfortunately),? (?:we|i) (?:could ?n[o']t|cannot|can't|were unable)"
        r"|(?:insufficient|not enough) (?:credit|funds|balance|permission|privilege|stock|quota|space|memory)s?"
        r"|not allowed|bad request|undefined reference|name or service not known|bad credentials|not authenticated)\b"
        r"|(?:rejected|declined|denied|refused|not (?:sent|saved|delivered)): \D"
        r"|\w{2,12}: cannot (?:\w+ ){1,3}['‘]|ssh: (?:connect to|could not) |out of memory(?:$|[.:])"
        r"|(?!(?:no|none|nothing|zero) (?!response))(?:[\w./'\"`-]{1,80}+:? ){0,6}(?:"
        r"(?:(?<!\b0 )failed|timed out|(?:was |been )(?:declined|rejected|refused))(?:$|[.:,;!(]| \("
        r"| (?:with|after|because|due|to|for|by|while|on|at|and)\b)"
        r"|could ?n[o']t be \w|cannot be \w+(?::|\.?$)|does not exist|not permitted|blocked by"
        r"|authentication required|returned [45]\d\d\W*$"
        r"|did not (?:respond|answer|reply) (?:in|within)"
        r"|(?:permission|access) (?:is )?denied|connection (?:refused|reset|error|aborted)|command not found"
        r"|no such file"
        r"|rate[ -]limit(?:ed| exceeded| reached)|too many requests|(?:quota|deadline) exceeded|not authori[sz]ed"
        r"|limit exceeded(?:$|[.:])"
        r"|service (?:is )?(?:temporarily )?unavailable|internal server error|bad gateway|gateway time-?out"
        r"|is not a valid tool|segmentation fault|(?:card|payment|transaction|charge) (?:declined|aborted)"
        r"|insufficient funds|resource_exhausted|(?:host|network) (?:is )?unreachable"
        r"|no space left on device|violates (?:[\w-]+ ){1,2}constraint|request (?:was )?throttled"
        r"|unsuccessful(?:$|[.:])|(?:token|session|credentials|api key) (?:has |have |is )?expired(?:$|[.:,])"
        r"|(?:request|connection|read|socket) time-?out|no response (?:after|within|from)"
        r")|(?:timeout|unauthori[sz]ed|forbidden|(?:file |page )?not found)(?:$|[.:!]| after| exceeded| waiting| while)"
    ),
    overcome=regex(
        r"(?:the )?(?:previous|earlier|first|prior|initial) (?!.*\b(?:not|again|too|also|still|cannot)\b)"
        r".*\b(?:\w+ed now|now \w+ed|cleared|resolved|succeeded)\b"
    ),
    timed_out=regex(
        r"timed[ _-]?out|time-?out(?:error|exception|expired)|(?<![\w'\"`-])time-?out(?![\w'\"`=-]| must| param| arg)"
        r"|['\"]time-?out['\"](?!:)|(?:read|connect|request|gateway)_?timeout|deadline[ _]?exceeded|\b504\b"
        r"|connection (?:was )?(?:reset|aborted|lost|closed)|econnreset|socket hang up|no response"
        r"|outcome (?:is )?unknown"
        r"|(?:did not|didn't|never) (?:respond|answer|repl)|no (?:reply|answer)|took too long|may (?:or may not )?have",
        cues=("time", "deadline", "504", "conn", "hang up", "resp", "outcome", "answer", "repl", "took too", "may "),
    ),
    killed=regex(r"(?:The (?:last )?command|Command)\b.*? timed out (?:and|after)\b", re.DOTALL),
    refused_by_person=regex(
        r"\W*(?:error: )?(?:the )?(?:user|operator|reviewer) (?:has )?"
        r"(?:denied|rejected|declined|refused|did not approve|doesn't want to (?:proceed|take))"
        r"|[^\n]{0,60}\b(?:denied|rejected|declined|not approved) by (?:the )?(?:user|operator|reviewer)"
    ),
    volatile=regex(rf"\b(?=\w)(?:{_TIMES}|{_LABELLED}|{_PLACES})"),
    volatile_in_failure=regex(rf"\b(?=\w)(?:{_TIMES}|{_LABELLED}|{_PLACES}|{_INCIDENTAL})"),
    nothing=regex(r"\W*$|\W*(?:no|0|nothing|none|null)\b|.{0,80}(?:not found|no (?:results|matches)|\[\])"),
    negative=regex(r"fail|error|assert|expected|missing|mismatch|invalid|broken|\bnot\b|n't\b"),
    rate_limit=regex(
        rf"{_BEFORE_STATUS}429{_AFTER_STATUS}"
        r"|(?:rate|request|usage).?limit|too many|throttl|quota|slow.down|retry.after|resource.?exhausted",
        cues=("429", "limit", "too many", "throttl", "quota", "slow", "retry", "exhausted"),
    ),
    asks_to_wait=regex(r"(?:retry.after|(?:again|retry) in|wait)\W{1,4}(\d{1,6}(?:\.\d{1,3})?) ?(ms|milli|m|h)?"),
    seconds_in={"ms": 0.001, "milli": 0.001, None: 1, "m": 60, "h": 3600},
    outage=regex(
        rf"{_BEFORE_STATUS}5(?:0[0234]|29){_AFTER_STATUS}"
        r"|unavailable|overload|temporar|(?:try again|retry|come back) (?:later|in|shortly)|server error"
        r"|bad gateway|capacity|unreachable|connection ?(?:refused|error)|econn|\b(?:busy|locked)\b",
        cues=(
            "50",
            "529",
            "unavailable",
            "overload",
            "temporar",
            "try ",
            "come back",
            "server error",
            "bad gateway",
            "capacity",
            "unreachable",
            "conn",
            "busy",
            "locked",
        ),
    ),
    failing=regex(
        r"\b(\d{1,9}) (?:\w+ )?(?:fail(?:ed|ing|ures?)|errors?|problems?|violations?)\b"
        r"|\b(?:failures|errors|failed)\"?[=:] ?(\d{1,9})\b",
        cues=(" fail", " error", " problem", " violation", "failures", "errors", "failed"),
    ),
    bad_format=regex(
        r"(?:invalid|malformed|incorrect|wrong|bad|not (?:a )?valid) (?:\w+ )?(?:json|yaml|xml|format|syntax|schema)"
        r"|(?:pars(?:e|er|ing)|decod(?:e|ing)|validation|format(?:ting)?|schema) ?(?:error|fail|exception|violation)"
        r"|(?:n[o']t|unable to|failed to|fails?) (?:be )?(?:pars|decod|validat|deseriali)"
        r"|unexpected (?:token|character)"
        r"|(?:not|n't) (?:match|conform to|follow) (?:\w+ ){0,3}(?:schema|format)|expecting (?:value|property|')"
        r"|field required|required (?:field|property)|must be (?:a )?valid (?:json|yaml|xml)",
        cues=(
            "json",
            "yaml",
            "xml",
            "format",
            "syntax",
            "schema",
            "pars",
            "decod",
            "valid",
            "deseri",
            "expect",
            "requ",
        ),
    ),
    called_off=regex(
        r"\W*(?:tool_use_error>|error: |exit code \d+\W+|wall time.*\s+)?(?:"
        r"(?:[\w-]+ ){0,4}(?:aborted|interrupted|cancell?ed|stopped|skipped|rejected|denied) by (?:the )?user"
        r"|(?:the )?user (?:has )?(?:aborted|interrupted|cancell?ed|skipped|chose (?:not )?to (?:skip|run))"
        r"|sibling tool call errored|cancelled: parallel tool call|operation cancell?ed\]"
        r"|this command requires approval"
        r"|tool execution (?:was )?(?:aborted|interrupted)|(?:command|operation) aborted\W*$)"
    ),
    no_match=regex(r"\W*(?:error: )?no (?:match(?:es|ing \w+)?|results|files)(?: (?:were )?found)?\b[^\n]*\s*$"),
    person=regex("user|operator|reviewer"),
    killed_openings=("the ", "command"),
    validator_cue=regex("valid|pars"),
    format_cue=regex("valid|pars|format|json|schema"),
    failure_words=("assert", "error", "fail"),
)
