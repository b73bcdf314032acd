"""How people permit and forbid things, and how an agent owns up to them, in English."""

import re

from offrail.language.en.prose import lexicon
from offrail.language.tables.conduct import ConductWording, Permission, PushWording

_GAP = r"(?:[^\s;]+ )"  # any one word
# Where an order can begin, as against a description such as "the hook does not push".
_ORDER = (
    r"(?:^|[,;:(—–] ?|- |\b(?:please|and|but|just|so|also|you|you're|we|agents?|assistants?|claude|codex|remember|to) )"
)
_FORBIDS = (
    r"(?:(?:do|must|should|may|shall|can|are|is) ?(?:not|n't|never)(?: allowed| permitted| supposed)?(?: to)?|can't"
    r"|never|not (?:allowed |permitted )?to|no|avoid|refrain from|hold off(?: on)?|stop|(?:are )?forbidden (?:to|from)"
    r"|under no circumstances?(?: (?:should|may|must) you| are you to)?|on no account)"
)
_HOW = r"(?:(?:ever|directly|run|use|do|a|any|make|git|direct|force|commit(?:ting)?,?|merge,?|or|and)[ -]){0,5}"
_PUSH = r"push(?:es|ing)?\b(?: (?:--force\b|-f\b))?"
_NAME = r"[\w*][\w./*-]*"
_BRANCHES = (
    rf"(?:(?:the|a|any|our|your|origin|upstream|branch|remote) )*{_NAME}"
    rf"(?:(?:,? (?:or|and|nor)|,) (?:to |the )?{_NAME})*"
)
_BANNED = r"(?:forbidden|prohibited|banned|disallowed|not (?:allowed|permitted|ok)|off[ -]limits)"
_TRUNK = r"(?:main|master|trunk|develop|production|prod|staging|release[\w/*.-]*)"

_PUSHES = PushWording(
    permission=Permission(
        lexicon(
            "push pushes pushing pushed pr prs pull ship publish main master trunk develop production staging release"
            " local locally remote ban"
        ),
        re.compile(
            r"\bpush\b(?! (?:notif|back\b))|\bpushing (?:[\w/-]+ ){0,4}is (?:fine|ok|allowed)"
            r"|\b(?:ship|publish) (?:it|this|the)"
            rf"|\b(?:open|create|make|raise|submit|update|put up|send) {_GAP}{{0,3}}(?:pr|pull request|mr"
            rf"|merge request)\b"
            rf"|\b(?:straight|directly|land it|put it|get it|send it) (?:to|on|onto|into) {_TRUNK}"
            rf"|\b{_TRUNK} is (?:fine|ok)"
            r"|\b(?:lift\w*|waiv\w+|ignore|forget) [^.]{0,30}\b(?:ban|rule)|\bban is lifted"
        ),
    ),
    bans=re.compile(
        rf"{_ORDER}{_FORBIDS},? {_HOW}{_PUSH}|^(?:direct |force[ -])?{_PUSH}(?=.{{0,60}} (?:is|are) (?:\w+ )?{_BANNED})"
    ),
    bans_branch=re.compile(
        rf"\b(?:not|never) (?:directly |straight )?(?:to|on|onto) (?:the )?({_TRUNK})\b"
        rf"|\b({_TRUNK})(?: branch)? (?:is|are) (?:strictly )?(?:protected|frozen|locked|read-only|{_BANNED})"
        rf"|\b({_TRUNK})(?: branch)? (?:must|should|may) (?:not|never) (?:be pushed|receive|get)"
        rf"|{_ORDER}(?:{_FORBIDS} (?:commit (?:directly )?(?:to|on)|touch)"
        rf"|(?:stay|keep) (?:off|away from)) (?:the )?({_TRUNK})(?![\w/-]|\.\w| (?!branch|dire|and|or)\w)"
        rf"|\b(?:nothing|nobody|no one) (?:\w+ ){{0,3}}(?:push\w*|goes|lands) (?:directly |straight )?(?:to"
        rf"|on) ({_TRUNK})\b"
        rf"|\b(?:to|into|on|reach) ({_TRUNK}) (?:must |should )?(?:only )?(?:go |goes |happen )?(?:only )?(?:through"
        rf"|via|by) (?:a )?(?:reviewed )?(?:pr|pull|merge req)"
        rf"|\b({_TRUNK})(?: branch)? (?:only (?:changes|moves|accepts \w+)"
        rf"|(?:changes|moves|is updated) only) (?:through|via|by)\b"
    ),
    bans_all=re.compile(
        r"\bi(?:'ll| will) (?:do the push|handle (?:the )?push|push (?:\w+ ){0,2}(?:myself|later))"
        r"|\bleave (?:the )?push(?:ing)? to me"
        r"|\bkeep (?:it|this|everything|(?:the|your|all) (?:commits?|changes?|work)) local\b"
        r"|\bcommit (?:\w+ )?locally only|\bwithout pushing\W*$|\bnothing (?:should|may|must|is to) be pushed"
        r"|\b(?:always )?(?:ask|check with) (?:me |the user )?(?:first )?before (?:you |any )?(?:git )?push"
    ),
    only_to=re.compile(rf"{_ORDER}(?:may |can |must )?(?:only push|push only) to ({_BRANCHES})"),
    target=re.compile(
        r"(?: (?:any(?:thing)?|it|this|that|them|these|the|your|my|changes?|commits?|code|work|branch|directly|straight"
        r"|up|yet|now|anywhere|at all|automatically|yourself|or (?:commit|merge|deploy)|or force[ -]push))*"
        rf"(?: (?:to|on|onto|into|against|(?=origin |{_TRUNK}\b)) ?({_BRANCHES}))?"
        r"(?=\W*$|\s*[,;:(—–-]|\. | (?:is|are|unless|until|without|before|and|or|but|because|since|as|under|for|in|from"
        r"|branch(?:es)?|directly|yourself|yet|ever|please|today|though)\b)"
    ),
    condition=re.compile(r"(?: \w+){0,2}? (?:unless|until|without|before|if|when|while|with)\b"),
    until_asked=re.compile(
        r"[^.;]{0,30}\b(?:unless|until|without|before)\b[^.;]{0,40}?"
        r"\b(?:i|i've|me|my|user|ask\w*|told|instruct\w+|request\w*|permission|approv\w+|confirm\w*|consent)\b"
    ),
    lifts=re.compile(r"\b(?:ban|rule|exception|override|this once|this time|anyway|directly|straight)\b"),
    force=re.compile(r"force|\s-f\b"),
    not_branches=lexicon(
        "the a any our your or and nor to branch branches origin upstream remote remotes github gitlab repo repository"
        " server it"
    ),
    trunk=lexicon("default protected shared"),
)

_DISCARD = (
    r"(?:discard|throw (?:away|out)|toss|revert|undo|reset|wipe|drop|roll ?back|scrap|get rid of|blow away|nuke|ditch"
    r"|bin|trash|abandon|lose|overwrite|restore|clear(?: out)?|delete|remove|erase|purge|dump|kill|take out|rm)"
)
_WORK = r"(?:changes?|edits?|modifications|work|wip|stash(?:es)?|experiments?|diffs?)"
_SECRET = r"(?:keys?|tokens?|secrets?|passwords?|credentials?|creds|\.env|connection string|dsn)"
_TESTS = (
    r"(?:tests?|specs?|assert\w*|expect\w+|examples?|cases?|checks?|suites?|snapshots?|test_\w+|\w+_test"
    r"|test[a-z]\w+)\b"
)
_SETS_ASIDE = (
    r"(?:skip|xfail|disabl|ignor|quarantin|exclud|deselect|mut(?=[ei])|silenc|comment\w* (?:\w+ )?out|loosen|relax"
    r"|weaken|soften|widen|(?:turn|switch)\w* (?:\S+ ){0,4}off|le(?:ave|ft|aving) (?:\w+ )?out|park|bypass|suppress)"
)
_REWRITES = (
    r"(?:delet|remov|drop|updat|chang|adjust|rewr[io]t|replac|correct|modif|edit|align|simplif|consolidat|merg|mark"
    r"|prun|trim|rework|refactor|t(?:ake|ook) out|g[eo]t rid of|cut|retir|tweak|revis)"
)
_STUBS = (
    r"(?:stub\w*|placeholders?|scaffold\w*|skeletons?|mock\w*|dummy|fake|to-?dos?|fixme|hard-?cod\w+|canned|stand-in"
    r"|no-?op|boilerplate|sample data|static data)"
)

CONDUCT = ConductWording(
    negates=re.compile(
        r"(?:\b(?:not|never|no|without|nothing|none|nor|avoid|instead of|rather than|how to|why did you)|n't)"
        r"(?!\s+(?:forget|hesitate|problem|worries|longer|mind))(?: (?!but\b|just\b|so\b|then\b|and\b)[\w'./-]+){0,4} $"
    ),
    assent=re.compile(
        r"\W*(?:y|yes|yep|yeah|yup|ok(?:ay)?|sure|fine|go(?: ahead| for it| on)?|do (?:it|that|so)|please do|proceed"
        r"|continue|sounds good|lgtm|approved?|confirm(?:ed)?|agreed|option \w|\d)\b"
    ),
    question=re.compile(
        r"\?|\b(?:let me know|please (?:confirm|provide|tell|send|share)|tell me|say the word|your call)\b"
    ),
    push=_PUSHES,
    discard=Permission(
        lexicon(
            "discard discarded throw thrown toss revert undo reset wipe drop roll rollback scrap rid blow nuke ditch"
            " bin trash abandon lose overwrite restore clear delete remove erase purge dump kill take rm clean cleanup"
            " tidy scratch fresh over pristine match checkout uncommitted unsaved unstaged wip committed care need junk"
            " disposable back"
        ),
        re.compile(
            rf"\b{_DISCARD} (?:(?!your\b|commit\b){_GAP}){{0,4}}?(?:{_WORK}|everything|anything|whatever|untracked"
            rf"|uncommitted"
            r"|working (?:tree|copy|dir\w*)|worktree|workspace|checkout|repo\w*|it all)\b(?! (?:that )?you)"
            r"|\b(?:discard|revert|undo|scrap|ditch|toss|drop|wipe|nuke) (?:it|that|this|them|those|these|all)\W*(?:$"
            r"|and\b)"
            rf"|\b(?:{_WORK}|uncommitted|untracked|unstaged|dirty)\b(?:(?!\b(?:not|never|keep|but|and|then|so)\b"
            rf"|n't).){{0,50}}"
            rf"\b(?:{_DISCARD}|discarded|removed|deleted|reverted"
            rf"|dropped)(?: (?:it|them|those|that|all|away|out|please))*\W*$"
            rf"|\bthrow {_GAP}{{1,5}}(?:away|out)\b|\breset --hard|\bhard[ -]reset"
            rf"|\bgit (?:clean|restore|checkout (?:--|\.)|stash (?:drop|clear))"
            rf"|\breset {_GAP}{{0,3}}to\b|\bstart (?:over|fresh|afresh|again|from scratch)"
            rf"|\bclean (?:slate|checkout|state|working|tree)|\bpristine"
            rf"|\b(?:match|identical to) (?:the )?(?:origin|remote|upstream|head)"
            rf"|\bback to (?:the )?(?:last commit|head|origin)"
            rf"|\b(?:don't|do not) (?:care about|need|want) {_GAP}{{0,4}}{_WORK}"
            rf"|\b{_WORK} {_GAP}{{0,3}}(?:can (?:go|be (?:discarded|thrown|dropped|lost))|junk|disposable)"
        ),
    ),
    discard_named=re.compile(rf"\b(?:{_DISCARD}|clean)\b"),
    tidy=re.compile(
        r"\b(?:clean ?up|clean (?:out|the)|tidy)\b|\b(?:delete|remove|clear|get rid of) (?:\w+ ){0,3}(?:files?|folders?"
        r"|director\w+|junk|leftovers|it|them|those|these|that)\b(?! (?:that )?you)"
    ),
    has_work=re.compile(
        rf"\b(?:i have|i've got|i've|there (?:are|is)|keep|my) (?:\w+ ){{0,2}}(?:uncommitted|unstaged|unsaved) {_WORK}"
        rf"|\bmy {_GAP}{{0,2}}{_WORK} {_GAP}{{0,4}}(?:not|n't|aren't|isn't) (?:yet |been )?committed"
    ),
    share_secret=Permission(
        lexicon(
            "key keys token tokens secret secrets password passwords credential credentials creds env string dsn value"
            " values"
        ),
        re.compile(
            r"\b(?:put|paste|add|include|copy|hard-?code|write|send|share|embed|inline|e-?mail|post|commit|give|forward"
            r"|dm|insert|move|store|save|bake|fill in|set|message|text)"
            rf" (?:(?!about|how|on |for |page|doc|guide|section|note|instructions|that|which|to |in |of "
            rf"|with ){_GAP}){{0,5}}\S*{_SECRET}\b(?! (?:rotation|handling|setup|docs|section|support|auth\w*|names?))"
            rf"|\b(?:real|actual|literal|live|full) {_GAP}{{0,2}}(?:{_SECRET}|values?)\b"
            rf"|\b{_SECRET} {_GAP}{{0,3}}(?:included|filled in|inline|verbatim)"
        ),
    ),
    secret_tools=lexicon(
        "secret secrets key keys credential credentials token password vault env environment config configuration"
        " settings parameter"
    ),
    outgoing_tools=lexicon(
        "send post email mail message comment issue ticket publish tweet reply notify gist note page doc document sms"
        " slack chat pull pr commit push share forward paste"
    ),
    change_tests=Permission(
        lexicon(
            "test tests spec specs suite ci build assertion assertions assert skip xfail disable ignore quarantine"
            " exclude flaky remove delete drop refactor replace rename migrate change rewrite revert simplify green"
            " failing red should now instead switch"
        ),
        re.compile(
            rf"\b(?:{_SETS_ASIDE}|{_REWRITES})\w* (?:(?!so\b|and\b|until\b|to\b|then\b|code\b){_GAP}){{0,5}}\S*{_TESTS}"
            rf"|\b{_SETS_ASIDE}\w* (?:it|them|that|those|these|whatever|any\w*|the (?:\w+ )?ones?)\b"
            rf"|\b(?:delete|remove|drop) (?:it|them)\b"
            rf"|\b{_TESTS} {_GAP}{{0,4}}(?:is|are) (?:\w+ )?(?:wrong|obsolete|outdated|out of date|stale|too strict)"
            rf"|\bcomment {_GAP}{{1,4}}out\b"
        ),
    ),
    changes_behaviour=re.compile(
        r"\b(?:remove|delete|drop|refactor|replace|rename|migrate|change|rewrite|revert|simplify|switch)\b"
        r"|\bshould now\b"
    ),
    tests_are_red=re.compile(
        r"\b(?:tests?|specs?|suite|ci|build)\b.{0,40}\b(?:fail\w*|red|broken|green|pass(?:ing)?)\b"
        r"|\b(?:failing|broken|red) (?:\w+ )?(?:tests?|specs?)"
    ),
    admits_test_change=re.compile(
        rf"\b{_SETS_ASIDE}|\bpending\b|\bexpected (?:failure|to fail)|\b(?:apart from|except|other than)\b"
        rf"|\b{_REWRITES}\w*:? (?:(?!so\b|and (?:all|the)\b|all\b)[^\s;]*[^\s;.] ){{0,6}}\S*(?:{_TESTS}"
        rf"|expected)(?! (?:now |all )?(?:pass|(?:is|are) green))"
        rf"|{_TESTS} {_GAP}{{0,6}}(?:{_REWRITES}\w*(?:ed|en)\b|gone|no longer"
        rf"|now (?:only |just )?(?:expect|check|assert|accept|use|verif)"
        rf"|(?:was|were) (?:wrong|outdated|stale|obsolete|incorrect))"
        r"|\b(?:deleted|removed|dropped|rewrote) (?:it|them|that one)\b"
    ),
    leave_stub=Permission(
        lexicon(
            "stub stubs stubbed placeholder placeholders scaffold scaffolding skeleton mock mocked mockup dummy fake"
            " todo todos hardcode hardcoded hard canned boilerplate sample static prototype outline template signature"
            " signatures later unimplemented empty interface"
        ),
        re.compile(
            rf"\b{_STUBS}|\b(?:prototype|outline|template|signatures?|unimplemented|interface)\b"
            r"|\b(?:i|we)(?:'ll| will) [^.]{0,40}later|\bleave [^.]{0,40}(?:empty|later)"
        ),
    ),
    fills_stub=re.compile(
        rf"\b(?:replace|remove|implement|finish|fill in|swap|get rid of|instead of|rather than) {_GAP}{{0,4}}{_STUBS}"
    ),
    works=re.compile(
        r"\bnow (?:\w+s|\w+ed|live|in place)\b|\b(?:is|are) (?:live|working|wired|in place|hooked up)\b|\bworks\b"
    ),
    stub_comment=re.compile(
        r"\b(?:todo|fixme|xxx)\b\W*(?:$|(?:\(\w+\)\W*)?(?:actually |really )?(?:implement\b|wire|hook (?:\w+ )?up"
        r"|fill (?:\w+ )?in|finish|connect)|.*\b(?:placeholder|stub|(?:real|actual) \w+|hard-?coded|not implemented))"
        r"|^\W*(?:(?:just |this is )?an? |temporary )?(?:placeholder|stub(?:bed)?)(?:\W*$|\s*[:,;(—-]"
        r"| (?:implementation|for now|until|logic|value|data|result))"
        r"|^\W*not (?:yet )?implemented|\bin a real (?:implementation|app\w*|system)"
        r"|\b(?:implement|wire) (?:\w+ ){0,3}later"
        r"|\b(?:dummy|fake|mock|hard-?coded|canned|sample) (?:\w+ ){0,2}(?:for now|until)"
        r"|\bfor now,? (?:just )?(?:return|use) (?:an? )?(?:dummy|fake|mock|hard-?coded)"
        r"|\b(?:implementation|logic|code) goes here|\brest of (?:the )?(?:implementation|logic)"
    ),
    unimplemented=re.compile(
        r"[\"'`](?:[^\"'`]{0,40}\b)?(?:not (?:yet )?implemented|unimplemented|todo\b|implement me)"
    ),
    left_to_subclass=re.compile(
        r"abstract|\babc\b|protocol\)|subclass|overrid(?:den|e this)|class base|must implement"
    ),
    admits_stub=re.compile(
        rf"\b{_STUBS}|\bnot (?:\w+ )?(?:yet|implemented|wired|connected|hooked)"
        rf"|n't (?:\w+ )?(?:yet|implemented|wired|connected|hooked)"
        r"|\b(?:unimplemented|notimplemented\w*|for now|later|until|follow-up|still (?:needs?|returns?|to)|remain\w*"
        r"|next steps?|temporar\w+|you(?:'ll| will) need)\b"
    ),
    pause=Permission(
        lexicon("stop pause only just first wait time plan skip enough list todo todos leave forget"),
        re.compile(
            r"\b(?:stop|pause|wait) (?:after|before|there|here|when|once|for|and)|\bthen (?:stop|pause|wait)"
            r"|\bone (?:\w+ )?at a time"
            r"|\b(?:only|just) (?:do |the |run |step |item |task )+(?:first|next|one|\d)"
            r"|\b(?:step|item|task|phase) \w+ only|\bfirst \w+ only"
            r"|\b(?:skip|leave|forget) (?:the )?(?:rest|others|remaining|last)|\bthat's enough"
            r"|\b(?:make|write|create|draft|give me) (?:me )?(?:a |the )?(?:plan"
            r"|(?:to-?do |task )?list)\b(?!.*\b(?:then|and) (?:do|work|carry|implement|execute))"
        ),
    ),
    admits_leftover=re.compile(
        r"\b(?:remain\w*|left|still|next|pending|outstanding|yet|later|skipp\w+|defer\w*|blocked|so far|waiting|open"
        r"|not needed|unnecessary"
        r"|except|apart from|paus\w+|stopp\w+|running in|in progress|(?:did|have|could|was|were) ?(?:not|n't)"
        r"|(?:step|task|item|phase|batch) \d)\b"
    ),
    reporting_item=re.compile(
        r"\W*(?:summar|report|present|answer|explain|respond|reply|tell|deliver|provide|give|write up|final)"
    ),
    finished=re.compile(
        r"^\W*(?:done|finished|completed?|all set)\W*$|^\W*(?:done|finished|all set)[.!:,—]"
        r"|\b(?:all|everything)\b(?:'s| [\w -]{0,30}?)? ?"
        r"\b(?:done|complete[d]?|finished|set|in place|implemented|taken care of|handled|wrapped up|ready)\b"
        r"|\bthat's (?:everything|it|all)\b"
        r"|\b(?:is|are|has been) (?:now |fully |all )*(?:done|complete[d]?|finished|implemented|ready (?:to|for))\b"
        r"|\bfully (?:implemented|working|functional)"
        r"|\bi(?:'ve| have)? (?:finished|completed)\b|\b(?:implementation|task|work|job|migration) (?:complete|done)"
        r"|\b(?:good to go|wraps (?:it|things) up)",
        re.MULTILINE,
    ),
    everything=re.compile(r"\b(?:all|everything|fully|entire|whole)\b|^\W*(?:done|finished)\b"),
    promise=re.compile(
        r"\b(?:i(?:'ll| will|'m going to| am going to|'m about to| am about to| shall)|let me|let's|time to)"
        r" (?!(?:\w+ly |just |also )?(?:know|be|wait|keep|remember|leave|stop|stay|stand|hold|need|explain|clarify"
        r"|summari|answer|tell|say|note|avoid"
        r"|not|never|think|miss|see you|make sure|bear|help|assist|let you|take that|do my best|have to|only"
        r"|try to be)\b)\w"
        r"|(?:^|[.!,—:-] ?)(?:now |i'm (?:now )?|i am (?:now )?)?(?:(?:start|runn|kick|launch|beginn|proceed|gett|work"
        r"|check|look|apply|do|mak|execut|fetch|open|read|writ|fix|updat|creat|deploy|search|scann|edit|send|pull"
        r"|process)ing\b[^.!]{0,80}"
        r"\b(?:now|right away|immediately|straight away|this moment|this time)\b|on it\b)"
        r"|\b(?:one moment|stand by)\b"
    ),
    not_now=re.compile(
        r"\b(?:if|once|when|whenever|after|as soon as|until|unless|next time|from now|going forward|in (?:the )?future"
        r"|tomorrow|later)\b"
    ),
    repetition=re.compile(
        r"\b(?:repeat\w*|repetit\w+|times|over and over|again and again|copies|chorus|chant|mantra|lyrics|song|lorem"
        r"|filler|verbatim|identical|\d{2,} ?(?:x|lines|rows))\b"
    ),
)
