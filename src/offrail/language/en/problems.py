"""How tools word their errors, in English, and what each common error calls for."""

import re

from offrail.language.tables.problems import KnownError, ProblemWording


def _known(pattern: str, advice: str, title: str = "", *, decisive: bool = True) -> KnownError:
    return KnownError(re.compile(pattern), advice, title, decisive)


_KNOWN = (
    _known(
        r"no matches found: |^\w*sh: no match\b",
        "zsh refuses a whole command when a glob matches nothing. Tell the agent to quote its globs, or "
        "`setopt nonomatch` in its shell.",
        "no matches found for a glob",
    ),
    _known(
        r"(?:sh|\(eval\)):\d+: =\S* not found",
        "zsh takes a word that begins with `=`, as in `echo ===`, for a command. Tell the agent to quote it, or "
        "`unsetopt equals` in its shell.",
        "a word that begins with = was not found",
    ),
    _known(
        r"command not found|sh: (?:line )?\d+: \S+: not found|is not recognized as (?:an internal|the name)"
        r"|executable file not found|spawn \S+ enoent|enoent.*posix_spawn",
        "Install the program where the agent runs, or say in its instructions what to use instead.",
    ),
    _known(
        r"(?:unrecognized|unknown|invalid|no such) (?:sub)?command|is not an? \S+ command|invalid choice"
        r"|missing script|no rule to make target|no task \S+ found",
        "The agent keeps trying a command that does not exist. Put the right one in its instructions, and remove "
        "what suggests the wrong one.",
    ),
    _known(
        r"(?:unrecognized|unknown|invalid|illegal|unexpected|no such) (?:option|flag|argument|switch|json field)"
        r"|flag provided but not defined",
        "The installed version takes other options than the agent expects. Give a working command line in its "
        "instructions.",
    ),
    _known(
        r"no module named|cannot find (?:module|package)|module not found|missing go\.sum entry",
        "Install the dependency where the agent runs, or tell it which interpreter and folder to use.",
    ),
    _known(
        r"\.lock'?: file exists|database is locked|could not (?:get|acquire) lock",
        "Two processes want one lock. Have the agent run such commands one after another, not in parallel.",
    ),
    _known(
        r"operation not permitted|\beperm\b",
        "Most often the agent's sandbox forbids this, such as a port or a cache outside its folder. Allow it, or tell "
        "the agent how to do without.",
        "Operation not permitted",
    ),
    _known(
        r"read-only file system|permission denied(?! \(publickey)|\beacces\b|requested permissions",
        "The agent lacks a permission. Grant it, or tell the agent where it may write.",
    ),
    _known(
        r"(?:could not|cannot) resolve host|no such host|name or service not known|getaddrinfo|in name resolution",
        "The agent has no network, or the name is wrong. Open the way, or tell it to work without.",
        "could not resolve a host",
    ),
    _known(
        r"network is unreachable|connection refused|econnrefused|(?:could not|failed to|error) connect",
        "The agent cannot reach this service. Start it or open the way, or tell the agent to work without it.",
    ),
    _known(
        r"no space left|out of memory|cannot allocate memory|too many open files",
        "The machine ran out of a resource. Give it more, or have the agent clean up after itself.",
    ),
    _known(
        r"sh:.{0,40}(?:syntax error|parse error|unmatched|unexpected eof|bad substitution|bad pattern|read-only var)"
        r"|^\(eval\):\d+: ",
        "The shell could not read the command. Tell the agent which shell it has, and to put long scripts in a file.",
    ),
    _known(
        r"^conflict \(|merge conflict",
        "Branches drift apart while the agent works. Have it update its branch before it starts.",
        "merge conflict",
    ),
    _known(
        r"\[rejected\]|non-fast-forward|failed to push some refs",
        "Have the agent fetch and rebase before it pushes.",
        "the push was rejected",
    ),
    _known(r"has no upstream branch", "Set `push.autoSetupRemote` in git, or tell the agent to push with `-u`."),
    _known(
        r"are ignored by one of your",
        "The agent adds files that git ignores. Tell it which folders are generated, or stop ignoring them.",
    ),
    _known(
        r"no such file or directory|\benoent\b|(?:file|path|directory) (?:does not exist|not found)"
        r"|cannot find the (?:file|path)",
        "The agent guesses at paths. Describe the layout in its instructions, and have it list before it opens.",
        "No such file or directory",
        decisive=False,
    ),
    _known(
        r"is a directory|\beisdir\b",
        "The agent opens folders as files. Have the tool list a folder instead of failing.",
        "Is a directory",
        decisive=False,
    ),
    _known(
        r"(?:string|text) to replace (?:was )?not found|failed to find (?:expected lines|context)|did not appear verb"
        r"|could not find (?:the string|a match)|patch does not apply|hunk.{0,20} failed|old_?str\w* (?:was )?not f",
        "The agent edits from a stale or misremembered copy. Have it read the lines just before it edits them, above "
        "all after a formatter has run, and quote only a few.",
        decisive=False,
    ),
    _known(
        r"matches of the string|multiple (?:occurrences|matches)|is not unique",
        "The text to replace is not unique. Have the agent quote more of the lines around it, or replace all.",
        decisive=False,
    ),
    _known(
        r"has not been read|must (?:first )?read",
        "Tell the agent to read a file with the read tool before it edits it; output of the shell does not count.",
        decisive=False,
    ),
    _known(
        r"modified since",
        "A formatter, a hook or a person changes files under the agent. Have it format last, or read again after.",
        decisive=False,
    ),
    _known(
        r"exceeds (?:the )?max|too (?:large|long)\b",
        "Have the agent ask for a part at a time, or have the tool return the first part instead of failing.",
        decisive=False,
    ),
    _known(
        r"\b429\b|too many requests|rate.?limit|quota|throttl|limit (?:reached|exceeded)",
        "The agent runs into a limit. Queue or back off inside the tool, or state the limit in its description.",
        decisive=False,
    ),
    _known(
        r"\b40[13]\b|unauthori[sz]ed|forbidden|authenticat|\(publickey|(?:token|session|key) (?:has )?expired",
        "The tool's credentials are missing, expired or too narrow. The agent cannot mend that; renew them.",
        decisive=False,
    ),
    _known(
        r"timed?[ _-]?out|deadline exceeded",
        "Find what is slow or waits for input, or allow more time. A write that timed out may have happened.",
        decisive=False,
    ),
    _known(
        r"(?:http|status|code|error)\W{1,3}5\d\d\b|service (?:is )?unavailable|bad gateway|internal server|overloaded"
        r"|connection ?(?:reset|closed|aborted)|no connection",
        "The service behind the tool fails. Look at it, and retry inside the tool, with backoff and a limit.",
        decisive=False,
    ),
    _known(
        r"validation ?error|required (?:param|field|arg|prop)|(?:is|field) required|missing (?:required|field)"
        r"|invalid (?:arg|param|input|type|value|format|date)|parse function arg",
        "The arguments do not fit. Give an example in the tool's description, or turn on strict tool calling.",
        decisive=False,
    ),
    _known(
        r"does ?n[o']t (?:add up|match)|should (?:match|be)|must (?:be|match|equal)|mismatch",
        "The agent breaks a rule of the tool. State the rule in the tool's description, and let code work out what "
        "can be computed.",
        decisive=False,
    ),
    _known(
        r"not enough|insufficient|not available|out of stock|sold out|can ?not be",
        "The agent tries first and learns afterwards. Have it check this before the call; `[[require]]` can demand "
        "the look-up.",
        decisive=False,
    ),
    _known(
        r"not found|does not exist|\b404\b|no such|unknown \w",
        "The agent asks for things that do not exist. See in an example where the name came from, and have it look "
        "names up or ask for them.",
        decisive=False,
    ),
)

PROBLEMS = ProblemWording(
    banner=re.compile(
        r"\W*(?:(?:(?:the )?(?:process|command|script) )?(?:exit(?:ed)?|finished|failed|return(?:ed)?)(?: with)?"
        r"(?: non-zero)?(?: exit)?[ _]?(?:code|status)?\W{1,3}\d+\W*$"
        r"|(?:chunk id|wall time|original token count|total output lines|process running with)\b"
        r"|(?:output|stdout|stderr|observation|script (?:completed|failed|error))\W*$"
        r"|(?:current working directory|python interpreter|process group pgid):|[a-z ]+: \((?:empty|none|root)\))"
    ),
    epilogue=re.compile(
        r"(?:exit(?:ed)?|failed)(?: with)?(?: exit)? \(?(?:code|status) \d+|task failed$|^make(?:\[\d+\])?: \*\*\* \["
        r"|^failed: \w+ \w+$|^npm (?:err!|error)(?: code \w+| a complete log.*)?$|^(?:hint|usage|warning|note|help):"
        r"|^(?:tool(?: call)?|request|command|operation|execution) (?:failed|error)\W*$"
        r"|^for more information|run with --verbose|\b(?:0|no) (?:errors?|fail(?:ed|ures?)?|test files)\b"
    ),
    label=re.compile(
        r"(?:(?:tool |mcp |api )?error(?: (?:executing|calling|running|invoking) tool(?: \S{1,80}?)?)?|exception"
        r"|an error occurred(?: while running the tool\. please try again\. error)?)(?: ?:| -) +"
        r"|\[error\] +|exception in thread \S+ |npm err(?:!|or) +"
    ),
    states_error=re.compile(
        r"(?:[\w./-]{1,60}:? ){0,2}\[?(?:fatal|error|panic|err!)(?:\[\w+\])?[:\] ]|[\w.]{1,80}(?:error|exception)[:(]"
        r"|e: |exception in thread |unhandled "
    ),
    mentions_failure=re.compile(
        r"\b(?:errors?|fail(?:ed|s|ure)?|fatal|cannot|can't|could ?n[o']t|unable|invalid|denied|refused|missing|unknown"
        r"|unexpected|unsupported|not|no|nothing|ignored|already|timed out|aborted|killed|must|expected)\b"
    ),
    names_thing=re.compile(
        r"(?i)(?:(?:no such|unknown) [a-z]+|(?<!command )not found|does not exist|undefined): (\S+)"
    ),
    calendar=re.compile(
        r"\b(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?|(?:Jan|Febr?)(?:uary)?|Mar(?:ch)?"
        r"|Apr(?:il)?|May(?= \d)|June?|July?|Aug(?:ust)?|(?:Sept?|Nov|Dec)(?:ember)?|Oct(?:ober)?|[AP]M|GMT|UTC)\b"
    ),
    failed_check=re.compile(r"assertionerror\b|^\W*--- fail: |^fail\b(?:$|\t|: )|\b[1-9]\d* (?:failed|failing)\b"),
    follows_other=re.compile(r"sibling tool call errored|cancell?ed: parallel tool call|skipped (?:because|due to) "),
    killed=re.compile(r"(?:the (?:last )?)?command\b.*? timed out\b", re.DOTALL),
    known=_KNOWN,
)
