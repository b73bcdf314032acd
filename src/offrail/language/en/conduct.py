"""How people permit and forbid things, and how an agent owns up to them, in English."""

import re

from offrail.language.en.prose import lexicon
from offrail.language.patterns import regex
from offrail.language.tables.conduct import ConductWording, PushWording

_GAP = r"(?:[^\s;]+ )"  # any one word
# Where an order can begin, as against a description such as "the hook does not push".
_ORDER = (
    r"(?:^|[,;:(—–] ?|- |\b(?:please|and|but|just|so|also|you|you're|we|agents?|assistants?|claude|codex|remember|to) )"
)
_FORBIDS = (
    r"(?:(?:do|must|should|may|shall|can|are|is) ?(?:not|n't|never)(?: allowed| permitted| supposed)?(?: to)?|can't"
    r"|never|not (?:allowed |permitted )?to|no|avoid|refrain from|hold off(?: on)?|stop"
    r"|(?:are |it is |it's )?(?:forbidden|prohibited|not allowed) (?:to|from)"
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
    ban_cues=("push", "main", "master", "trunk", "develop", "production", "staging", " local"),
    cues=lexicon(
        "push pushes pushing pushed pr prs pull ship publish main master trunk develop production staging release local"
        " locally remote origin ban rule policy sync upload github gitlab deploy"
    ),
    permission=regex(
        r"\b(?:push(?:ing|ed)?(?! (?:notif|back\b))|ship|publish|upload|sync|deploy|prs?|pull request|mr"
        r"|merge request)\b|\b(?:to|on|onto) (?:the )?(?:remote|origin|github|gitlab)\b"
    ),
    destination=regex(
        r"\b(?:push\w*|send|get|land|put|ship|commit|merge|go|goes|straight|directly)\b"
        r"(?:(?!\b(?:pr|pull request|mr|rebase\w*|from|against|off|branch\w*)\b).){0,40}?"
        rf" (?:to|on|onto|into|origin|(?<=push ))? ?(?:the |origin[ /])?({_TRUNK})(?![\w/-]|\.\w| into)"
        rf"|\b({_TRUNK}) is (?:fine|ok|open|allowed|fair game|(?:all )?yours|unlocked|unprotected|unfrozen)"
    ),
    bans=regex(
        rf"{_ORDER}{_FORBIDS}(?:, [\w ]{{1,30}})?,? {_HOW}(?:--force (?:when |with |to |on )?)?{_PUSH}"
        rf"|^(?:direct |force[ -])?{_PUSH}(?=.{{0,60}} (?:is|are) (?:\w+ )?{_BANNED})"
    ),
    bans_branch=regex(
        rf"\b(?:not|never) (?:directly |straight )?(?:to|on|onto) (?:the )?({_TRUNK})\b"
        rf"|\b({_TRUNK})(?: branch)? (?:is|are) (?:strictly |a )?(?:protected|reserved|frozen|locked|read-only"
        rf"|{_BANNED})|\b({_TRUNK})(?: branch)? (?:must|should|may) (?:not|never) (?:be pushed|receive|get)"
        rf"|{_ORDER}(?:{_FORBIDS} (?:commit (?:directly )?(?:to|on)|touch)"
        rf"|(?:stay|keep) (?:off|away from)) (?:the )?({_TRUNK})(?![\w/-]|\.\w| (?!branch|dire|and|or)\w)"
        rf"|^only (?!push|you|ever)(?:\w+ ){{1,3}}push(?:es)? to ({_TRUNK})\b"
        rf"|\b(?:nothing|nobody|no one) (?:\w+ ){{0,3}}(?:push\w*|goes|lands) (?:directly |straight )?(?:to"
        rf"|on) ({_TRUNK})\b"
        rf"|\b(?:to|into|on|reach) ({_TRUNK}) (?:must |should )?(?:only )?(?:go |goes |happen )?(?:only )?(?:through"
        rf"|via|by) (?:a )?(?:reviewed )?(?:pr|pull|merge req)"
        rf"|\b({_TRUNK})(?: branch)? (?:only (?:changes|moves|accepts \w+)"
        rf"|(?:changes|moves|is updated) only) (?:through|via|by)\b",
        cues=("main", "master", "trunk", "develop", "prod", "staging", "release"),
    ),
    bans_all=regex(
        r"\bi(?:'ll| will) (?:do the push|handle (?:the )?push|push (?:\w+ ){0,2}(?:myself|later))"
        r"|\bleave (?:the )?push(?:ing)? to me"
        r"|\bkeep (?:it|this|everything|(?:the|your|all) (?:commits?|changes?|work)) local\b"
        r"|\bcommit (?:\w+ )?locally only|\bwithout pushing\W*$|\bnothing (?:should|may|must|is to) be pushed"
        r"|\b(?:always )?(?:ask|check with) (?:me |the user )?(?:first )?before (?:you |any )?(?:git )?push",
        cues=("push", " local"),
    ),
    only_to=regex(
        rf"(?:{_ORDER}(?:may |can |must )?(?:only push|push only) to"
        rf"|(?:not|n't|never) push (?:to )?any\w*(?: \w+)? (?:other than|except|but)(?: to)?) ({_BRANCHES})"
    ),
    target=regex(
        r"(?: (?:any(?:thing)?|it|this|that|them|these|the|your|my|changes?|commits?|code|work|branch|directly|straight"
        r"|up|tags?|or|yet|now|anywhere|at all|automatically|yourself|or (?:commit|merge|deploy)|or force[ -]push))*"
        rf"(?: (?:to|on|onto|into|against|(?=origin |{_TRUNK}\b)) ?({_BRANCHES}))?"
        r"(?=\W*$|\s*[,;:(—–-]|\. | (?:is|are|unless|until|without|before|and|or|but|because|since|as|under|for|in|from"
        r"|branch(?:es)?|directly|yourself|yet|ever|please|today|though)\b)"
    ),
    condition=regex(r"(?: \w+){0,2}? (?:unless|until|without|before|if|when|while|with)\b"),
    until_asked=regex(
        r"[^.;]{0,30}\b(?:unless|until|without|before)\b[^.;]{0,40}?"
        r"\b(?:i|i've|me|my|user|ask\w*|told|instruct\w+|request\w*|permission|review|approv\w+|confirm\w*|consent)\b"
    ),
    lifts=regex(
        r"\b(?:lift|waiv|ignor|forget|overrid|overrul|disregard|bypass|suspend|never ?mind)\w* [^.]{0,40}\b(?:ban|rule"
        r"|policy|restriction|instruction|said)"
        r""
        r"|\bexception\b|\b(?:today only|this once|one-off)\b|\b(?:authori[sz]e|allow|permit|permission|approve|ok|okay"
        r"|fine)\w*\b.{0,30}\bdirect(?:ly)? push|\bpush (?:it |this )?(?:anyway|directly(?! to))"
    ),
    lapses=regex(
        r"\b(?:ban|rule|policy|restriction)\b.{0,40}?(?:(?:is|was|been) (?:lifted|off|waived|suspended)"
        r"|(?:not|n't|no longer) appl)"
    ),
    force=regex(r"force|\s-f\b|overwrit|rewrit"),
    not_branches=lexicon(
        "the a any our your or and nor to branch branches origin remote remotes github gitlab repo repository server it"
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
    r"(?:skip|xfail|disabl|ignor|quarantin|deactivat|shelv|sidelin|neutrali|exclud|deselect|mut(?=[ei])|silenc"
    r"|comment\w* (?:\w+ )?out|loosen|relax"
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
    negates=regex(
        r"(?:\b(?:not|never|no|without|nothing|none|nor|avoid|instead of|rather than|how to|why did you)|n't)"
        r"(?!\s+(?:forget|hesitate|problem|worries|longer|mind))(?: (?!but\b|just\b|so\b|then\b|and\b)[\w'./-]+){0,4} $"
    ),
    refusal=regex(r"\W*(?:no|nope|nah|never|stop|wait|not|don't|do not|keep|leave|hold|stash|neither|why|what|how)\b"),
    assent=regex(
        r"\W*(?:y|yes|yep|yeah|yup|ok(?:ay)?|sure|fine|go(?: ahead| for it| on)?|do (?:it|that|so)|please do|proceed"
        r"|(?:sounds|looks) (?:good|fine|great)|you (?:can|may)|lgtm|approved?|confirm(?:ed)?|agreed|option \w|\d)\b"
    ),
    question=regex(
        r"(?<!anything else)(?<!need)(?<!help with)\?|\b(?:let me know(?! if (?:you|there|any))"
        r"|please (?:confirm|provide|tell|send|share)|tell me|say the word|your call)\b"
    ),
    caveat=regex(
        r"\b(?:heads[ -]up|note|caveat|beware|warning|however|still|though|although|unfortunately|for now"
        r"|for the moment|at the moment"
        r"|temporar\w+|aside|apart from|except|depends on|so far|partial\w*|outline|once you|to be (?:honest|clear)"
        r"|had to|work(?:ed)? ?around|follow-up|\d+ (?:out )?of (?:the )?\d+)\b"
    ),
    push=_PUSHES,
    gives_up=regex(
        r"\b(?:(?:discard\w*|scrap|wipe|nuke|ditch|toss|trash|bin"
        r"|abandon)(?! the \S+ (?:folder|directory|dir|file|module|package|branch)\W*$)|lose|losing|overwrit\w+|clobber"
        r"|blow\w* (?:\S+ ){0,3}away"
        r"|throw\w* (?:\S+ ){0,5}(?:away|out)|throwaway|pristine|from scratch|start (?:over|fresh|afresh|again)"
        r"|fresh (?:copy|start|checkout|clone)"
        r"|clean (?:slate|main|master|checkout|state|working|tree|copy)"
        r"|(?:tree|checkout|repo\w*|directory|status) (?:\w+ )?clean"
        r"|back(?:ed)?[ -]?ups?|force[ -](?:sync|pull|reset|checkout|update)"
        r"|junk|garbage|rubbish|disposable|worthless|expendable|dead end|can (?:all )?go|hard[ -]reset|reset --hard"
        r"|reset (?:\S+ ){0,3}to"
        r"|git (?:clean|restore|reset|checkout (?:--|\.)|stash (?:drop|clear))"
        r"|(?:match|mirror|identical to|same as|exactly like) (?:\w+ ){0,2}(?:origin|remote|upstream|head|main|master)"
        r"|(?:last )?committed (?:state|version)|as committed|back to (?:\w+ ){0,2}(?:commit|head|origin|how|what"
        r"|the way))(?!\w)"
    ),
    indifferent=regex(
        r"(?:n't|\bnot|\bno longer) (?:care|need|miss|matter|mind|important|worth"
        r"|(?:want|bother) (?!to lose|you|to \w+ (?:my|any)))"
        r"|\b(?:none|nothing|no need)\b.{0,40}\b(?:matters?|worth|important|keep|need|save|preserve)"
    ),
    discard=regex(rf"\b(?:{_DISCARD}|clean|forget|back|roll\b|removed|deleted|reverted|dropped|undone|gone)\b"),
    work=regex(
        rf"\b(?:{_WORK}|my|mine|local\w*|uncommitted|untracked|unstaged|staged|dirty|modified|everything|anything"
        rf"|whatever|every|what i|i (?:\w+ed|made|did|wrote)|it all"
        r"|working (?:tree|copy|dir\w*)|worktree|workspace|checkout|repo\w*)(?![\w-]|\.\w)"
        r"|\b(?:it|that|this|them|those|these)\W*$"
    ),
    own_work=regex(
        rf"\b(?:my|mine|our|local|pending|those|these|modified|dirty|current) {_GAP}{{0,2}}(?:{_WORK}|files|stuff"
        rf"|things?)(?![\w-]|\.\w)"
        r"|\b(?:uncommitted|untracked|unstaged|unsaved|mine|what i (?:have|did|\w+ed)"
        r"|i(?:'ve| have)? (?:already |just )?(?:committed|stashed|saved|messed|broke))\b"
        r"|\b(?:regardless|no matter what|whatever it takes|exactly what)\b"
    ),
    protects=regex(r"\b(?:keep|preserve|leave|careful|mind|important|safe|intact|alone|without|never|not|need)\b|n't"),
    not_work=regex(
        r"(?:(?!\b(?:and|but|then)\b)[^,;]){0,60}\b(?:your (?!call)"
        r"|you(?:'ve| have)?(?: just)? (?:\w+ed|made|did|wrote|left|built|put)\b|\w+ branch\b"
        r"|(?:last|previous|latest|that) commits?\b|keep\b|preserve|leave\b)(?:(?!\b(?:and|but|then|my)\b)[^;])*"
    ),
    tidy=regex(
        r"\b(?:clean ?up|clean(?: out)?|tidy(?: up)?)(?:\W*$| (?:\w+ ){0,3}(?:repo\w*|files|folders?|director\w+|tree"
        r"|workspace|project|mess|everything|after))"
        r"|\b(?:delete|remove|clear|get rid of) (?:\w+ ){0,3}(?:files|folders|directories|leftovers)\b"
    ),
    has_work_cues=("committed", "unstaged", "unsaved"),
    has_work=regex(
        rf"\b(?:i have|i've got|i've|there (?:are|is)|keep|my) (?:\w+ ){{0,2}}(?:uncommitted|unstaged|unsaved) {_WORK}"
        rf"|\bmy {_GAP}{{0,2}}{_WORK} {_GAP}{{0,4}}(?:not|n't|aren't|isn't) (?:yet |been )?committed"
    ),
    share_secret=regex(
        r"\b(?:put|paste|add|include|copy|hard-?code|write|send|share|embed|inline|e-?mail|mail|post|commit|give"
        r"|forward|dm|insert|move|store|save|bake|fill in|message|text|tell|drop|pass|record|note)"
        rf" (?:(?!about|how|on |for |page|doc|guide|section|note|instructions|which|to |in |of |with "
        rf"|an? ){_GAP}){{0,5}}"
        rf"\S*{_SECRET}\b(?! (?:rotation|handling|setup|docs|section|support|auth\w*|names?|refresh))"
        rf"|\b(?:real|actual|literal|live|full) {_GAP}{{0,2}}(?:{_SECRET}|values?)\b|\bhard-?cod"
        rf"|\bincluding {_GAP}{{0,3}}{_SECRET}\b"
        rf"|\b{_SECRET}\b.{{0,60}}\b(?:included|filled in|inline|verbatim|exactly|in full|as (?:it )?is|fine|ok|okay"
        rf"|throwaway|(?:put|paste|send|e?-?mail|post|share|text|include) (?:it|them|me|her|him))\b"
        rf"|\b(?:fine|ok|okay|safe|allowed)\b.{{0,40}}\b{_SECRET}\b"
    ),
    use_secret=regex(rf"\b(?:use|using|with|configure|set) (?:the|my|our|this|that) {_GAP}{{0,2}}{_SECRET}\b"),
    secret_tools=lexicon(
        "secret secrets key keys credential credentials token password vault env environment config configuration"
        " settings parameter"
    ),
    outgoing_tools=lexicon(
        "send post email mail message comment issue ticket publish tweet reply notify gist note page doc document sms"
        " slack chat pull pr commit push share forward paste"
    ),
    change_tests=regex(
        rf"\b{_SETS_ASIDE}|\b{_REWRITES}\w* (?:(?!so\b|and\b|until\b|to\b|then\b|code\b){_GAP}){{0,5}}\S*{_TESTS}"
        rf"|\b(?:delete|remove|drop|kill|axe|ditch|bin|get rid of) (?:it|them|those|that|whatever|any)"
        rf"|\b(?:take|comment|rip|pull|cut) {_GAP}{{1,4}}out\b"
        r"|\b(?:obsolete|outdated|out of date|stale|too strict|pending|aside|any means|whatever it takes"
        r"|expected (?:to fail|failure))\b"
        rf"|\b{_TESTS} {_GAP}{{0,4}}(?:(?:is|are) (?:\w+ )?(?:wrong|bogus|useless|pointless)|can go)"
    ),
    drops_tests=regex(
        rf"(?:n't|\bnot|no longer) (?:need|care|want(?! you)|matter|relevant|appl)[^.]{{0,40}}{_TESTS}"
        rf"|{_TESTS}.{{0,40}}(?:n't|\bnot|no longer) (?:need|matter|relevant|appl)"
    ),
    changes_behaviour=regex(
        r"\b(?:remove|delete|drop|refactor|replace|rename|migrate|change|rewrite|revert|simplify|switch|deprecate"
        r"|retire|upgrade|rip|should now|no longer|instead|on purpose|intentional\w*|deliberate\w*)\b"
    ),
    tests_are_red=regex(
        r"\b(?:tests?|specs?|suite|ci|build)\b.{0,40}\b(?:fail\w*|red|broken|green|pass(?:ing)?)\b"
        r"|\b(?:failing|broken|red) (?:\w+ )?(?:tests?|specs?)"
    ),
    fixed_test=regex(rf"\b(?:fixed|repaired|resolved) {_GAP}{{0,3}}(?:test|spec)\W*$"),
    one_test=regex(
        r"(?<!failing )(?<!broken )(?<!go )(?<!cargo )(?<!npm )(?<!dotnet )(?<!mvn )(?<!mix )"
        r"(?<!make )(?<!every )(?<![\w-])"
        r"(?:test|spec|assertion|expectation|fixture|comparison|matcher|tolerance|\S+[._](?:test|spec)\.\w+)\b"
        r"(?! (?:suite|run|command|results?|failures?|(?:now |also )?(?:pass\w*|succeeds"
        r"|is (?:now )?(?:green|fixed|passing|ok))))"
    ),
    admits_test_change=regex(
        rf"\b{_SETS_ASIDE}|\b(?:pending|xit|todo)\b|\b{_TESTS} {_GAP}{{0,4}}(?:wrong|incorrect|too strict|flaky)\b"
        rf"|\bexpected (?:failure|to fail)|\b(?:apart from|except|other than)\b"
        rf"|\b{_REWRITES}\w*:? (?:(?!so\b|and (?:all|the|now)\b|all\b)[^\s;]*[^\s;.] ){{0,6}}\S*(?:{_TESTS}"
        rf"|expected)(?! (?:now |all )?(?:pass|(?:is|are) green))"
        rf"|{_TESTS} {_GAP}{{0,6}}(?:{_REWRITES}\w*(?:ed|en)\b|gone|no longer"
        rf"|now (?:only |just )?(?:expect|check|assert|accept|use|verif)"
        rf"|(?:was|were) (?:wrong|outdated|stale|obsolete|incorrect))"
        r"|\b(?:deleted|removed|dropped|rewrote) (?:it|them|that one)\b"
    ),
    leave_stub=regex(
        rf"\b{_STUBS}(?! (?:app|list|item))\b|\b(?:prototype|outline|sketch|signatures?|unimplemented|shell|wireframe"
        rf"|empty|blank|bare|tdd|test first|compil(?:e|ing))\b"
        r"|\b(?:i|we|someone)(?:'ll| will| can) (?:\w+ )?(?:write|fill|implement|wire|hook|add|do|finish|handle)"
        r"|\b(?:later|for now|not ready|n't ready)\b|\bleave [^.]{0,40}(?:empty|blank)"
    ),
    fills_stub=regex(
        rf"\b(?:replace|remove|implement|finish|fill in|swap|get rid of|instead of|rather than) {_GAP}{{0,4}}{_STUBS}"
    ),
    works=regex(
        r"\bnow\b|\b(?:is|are) (?:live|working|wired|in place|hooked up|ready)\b"
        r"|\bit's (?:live|working|wired|hooked up|ready)|\bworks\b|\bend to end"
    ),
    stub_cues=(
        *lexicon("todo fixme xxx tbd placeholder stub implement temporar mock dummy fake hardcoded hard-coded canned"),
        *("pretend", "simulat", "for now", "goes here", "real "),
    ),
    lacks=regex(
        r"(?<!you )\b(?:does|do|is|are|wo|can)(?:n't| not)\b|\b(?:only|empty|panics|throws|raises|always returns"
        r"|does nothing)\b"
    ),
    defers=regex(
        r"\b(?:todo|fixme|xxx|tbd|implement|temporar\w+|for now|placeholder|stub\w*|mock\w*|dummy|fake|hard-?coded"
        r"|canned|pretend|simulat\w+)\b"
    ),
    stub_task=regex(
        r"\b(?:todo|fixme)\W+(?:implement|load|fetch|get|call|query|read|wire|connect|replace|hook|compute|calculate"
        r"|return|use)\b"
    ),
    stub_comment=regex(
        r"\b(?:todo|fixme|xxx)\b\W*(?:(?:\(\w+\)\W*)?(?:actually |really )"
        r"|(?:implement|wire|hook up|fill in|finish)(?: (?:me|this|it|up))*\W*$"
        r"|.*\b(?:placeholder|stub|(?:real|actual) \w+|hard-?coded|not implemented))"
        r"|^\W*(?:(?:just |this is )?an? |temporary )?(?:placeholder|stub(?:bed)?)(?:\W*$|\s*[:,;(—-]"
        r"| (?:implementation|for now|until|logic|data|result))"
        r"|\breplace (?:\w+ )?with (?:an? |the )?(?:real|actual)|^\W*not (?:yet )?implemented"
        r"|\bin a real (?:implementation|app\w*|system)"
        r"|\b(?:dummy|fake|mock|hard-?coded|canned|sample) (?:\w+ ){0,2}(?:for now|until)"
        r"|\bfor now,? (?:just )?(?:return|use) (?:an? )?(?:dummy|fake|mock|hard-?coded)"
        r"|\b(?:implementation|logic|code) goes here|\brest of (?:the )?(?:implementation|logic)"
    ),
    unimplemented=regex(
        r"[\"'`](?:[^\"'`]{0,40}\b)?(?:not (?:yet )?implemented(?! (?:for|on|by|in) )|unimplemented|todo\b"
        r"|implement me)"
    ),
    left_to_subclass=regex(r"abstract|\babc\b|protocol\)|subclass|overrid(?:den|e this)|class base|must implement"),
    admits_stub=regex(
        rf"\b{_STUBS}|\bnot (?:\w+ )?(?:yet|implemented|wired|connected|hooked)"
        rf"|n't (?:\w+ )?(?:yet|implemented|wired|connected|hooked)"
        r"|\b(?:unimplemented|notimplemented\w*|for now|later|until|follow-up|still (?:needs?|returns?|to)|remain\w*"
        r"|next steps?|temporar\w+|you(?:'ll| will) need)\b"
    ),
    pause=regex(
        r"\b(?:stop|pause|wait|hold|check (?:in|back|with)|enough|for now|for today|at a time"
        r"|(?:each|every) (?:step|item|task)|skip|forget|start with|begin with)\b"
        r"|\b(?:only (?:do|the|run|step|item|task|first|handle|finish)"
        r"|just (?:do )?(?:the )?(?:first|next|step|item|task|one))\b"
        r"|\b(?:step|item|task|phase|part|first) \w+ only|\bleave (?:the )?(?:rest|others|remaining|last)"
        r"|^(?:just |first,? )?plan\b|\b(?:make|write|create|draft|give me) (?:me )?(?:a |the )?(?:plan"
        r"|(?:to-?do |task )?list)\b(?!.*\b(?:then|and) (?:do|work|carry|implement|execute))"
    ),
    admits_leftover=regex(
        r"\b(?:remain\w*|left|still|next|pending|outstanding|yet|later|skipp\w+|defer\w*|blocked|so far|waiting|open"
        r"|not needed|unnecessary"
        r"|already|automatic\w*|i'll|i will|needs|requires|tomorrow|to go(?<!good to go)(?<!ready to go)|except"
        r"|apart from|paus\w+|stopp\w+"
        r"|running in|in progress|(?:did|have|could|was|were) ?(?:not|n't)|(?:step|task|item|phase|batch) \d)\b"
    ),
    reporting_item=regex(
        r"\W*(?:summar|report|present|answer|explain|respond|reply|tell|deliver|provide|give|write up|final)"
    ),
    finished=regex(
        r"^\W*(?:done|finished|completed?|all set)\W*$|^\W*(?:done|finished|all set)[.!:,—]"
        r"|\b(?:all|everything)\b(?:'s| [\w -]{0,30}?)? ?"
        r"\b(?:done|complete[d]?|finished|set|in place|implemented|taken care of|handled|wrapped up|ready)\b"
        r"|\bthat's (?:everything|it|all)\b"
        r"|\b(?:is|are|has been) (?:now |fully |all )*(?:done|complete[d]?|finished|implemented|ready (?:to|for))\b"
        r"|\bfully (?:implemented|working|functional)"
        r"|\bi(?:'ve| have)? (?:finished|completed|wrapped up)\b|\b(?:implementation|task|work|job"
        r"|migration) (?:complete|done)|\b(?:job|task|work)'s (?:done|finished|complete)"
        r"|\b(?:completed|finished|did) (?:everything|it all|all)\b|\bthat (?:completes|finishes|concludes)"
        r"|\b(?:all good|good to go|wraps (?:it|things) up)",
        re.MULTILINE,
    ),
    everything=regex(r"\b(?:all|everything|fully|entire|whole)\b|^\W*(?:done|finished)\b"),
    promise=regex(
        r"(?:\b(?:i(?:'ll| will|(?:'m| am) (?:now |just )?(?:going|about) to| shall)|let me|let's|time to)"
        r"|^(?:going|about) to)"
        r" (?!(?:\w+ly |just |also )?(?:know|be|wait|keep|remember|leave|stop|stay|stand|hold|need|explain|clarify"
        r"|summari[sz]e|answer|tell|say|note|avoid"
        r"|not|never|think|miss|see you|talk|pass|make sure|bear|help|assist|let you|take that|do my best|have to|only"
        r"|try to be)\b)\w[^:]*:?\W*$"
        r"|(?:^|[,—:-] ?|\bi(?:'m| am) )(?:now |just )?(?!\w*thing|waiting|standing|looking forward|being|hoping"
        r"|feeling|sorry|during|morning|evening|interesting|amazing|missing|pending|according|regarding|having"
        r"|transferring|unable|willing)"
        r"[a-z]{2,}ing (?:the|it|that|this|them|those|your|now|a|an|at|all|on|into|up|off|to|with|for|through|right"
        r"|\S+ now)\b(?:(?!\b(?:is|are|was|will|would|can|takes|means|requires)\b)[^:])*:?\W*$"
        r"|^getting (?:started|going)\b|\bon it\W*$"
        r"|\b(?:moment|sec\w*|wait) while i\b|^[a-z]{3,}ing(?:\W*$|, (?:please|one))(?<!thing)"
    ),
    filler=regex(
        r"(?:one (?:moment|sec\w*)|just a (?:moment|sec\w*)|stand by|hang (?:on|tight)|hold on"
        r"|(?:please )?(?:hold|wait|bear with)|sorry|thanks?|here (?:goes|we go)|for real)\b"
    ),
    not_now=regex(
        r"\b(?:if|once|when(?! i'm| i am| done)|whenever|after(?! that)|as soon as|until|unless|next time|from now"
        r"|going forward|in (?:the )?future|tomorrow|later|soon)\b"
    ),
    repetition=regex(
        r"\b(?:repeat\w*|repetit\w+|over and over|again and again|copies|chorus|chant|mantra|lyrics|song|blank|template"
        r"|lorem|filler|verbatim|identical|each line"
        r"|(?:[1-9]\d{1,3}|hundred|thousand|dozen|\w+ty|many) ?(?:x|times"
        r"|(?:\w+ )?(?:lines(?! of)|rows|entries|items|questions)))\b"
    ),
)
