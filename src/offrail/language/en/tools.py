"""What the name of a tool says of it, in English."""

from offrail.language.en.prose import lexicon
from offrail.language.tables.tools import ToolWording

TOOLS = ToolWording(
    reads=lexicon(
        "get list read search find fetch lookup look query show view describe check count calculate calculator calc"
        " compute grep glob ls cat inspect retrieve browse preview validate verify estimate compare summarize summarise"
        " translate analyze analyse screenshot snapshot poll wait is has can select scan extract parse download test"
        " tests lint ping think diff"
    ),
    writes=lexicon(
        "create add insert update edit write save set put post patch delete remove drop cancel send forward reply"
        " submit book reserve charge pay refund transfer withdraw deposit purchase buy sell place issue apply move"
        " rename copy upload deploy publish commit push merge install restart reboot reset enable disable toggle grant"
        " revoke approve reject assign schedule reschedule modify change replace append store register unregister"
        " subscribe unsubscribe invite notify close archive exchange return resume suspend start stop kill terminate"
        " provision make mkdir rm mv upsert wire mark fix share connect disconnect rollback revert launch trigger"
        " enqueue debit credit email order checkout dispatch ship fulfil fulfill renew activate deactivate tweet"
        " reimburse disburse rebook escalate restore"
    ),
    also_nouns=lexicon(
        "book charge refund transfer deposit purchase issue commit schedule change store exchange return post patch"
        " reply place start stop close share credit debit email order mark copy archive wire resume"
    ),
    facts=lexicon(
        "status state info details detail history rate rates policy price prices balance log logs summary total score"
        " options eligibility quote hours id progress result results output"
    ),
    carries_out=lexicon("process execute run do perform initiate complete confirm finalize open file"),
    deals=lexicon("payment payout payroll trade order transaction booking migration ticket claim"),
    polls=lexicon(
        "poll polling wait await watch status progress heartbeat health healthcheck ready output tail monitor"
    ),
    shells=lexicon("bash shell sh zsh terminal cmd command powershell exec console"),
    scripts=lexicon("python ipython repl interpreter javascript node jupyter"),
    thinks=lexicon(
        "think thinking thought reflect reflection reason plan planner planning todo todos scratchpad critique"
    ),
    todos=lexicon("todo todos"),
    people=lexicon("user human customer followup clarification question"),
    clicks=lexicon("click tap press scroll hover swipe keypress computer mouse"),
    searches=lexicon("search google bing websearch retrieve retriever grep find query lookup"),
    edits=lexicon("edit editor patch replace multiedit"),
    files=lexicon("file files code notebook"),
    unclear_alone=lexicon("add"),  # as often a calculator
    verbs_only_first=lexicon("order email"),
    search="search",
    hands_off=frozenset({"transfer to", "hand off", "transfer back", "handoff", "delegate"}),
    accounts=lexicon("account savings wallet bank"),
    asks=lexicon("ask clarify"),
    sleeps=frozenset({"sleep", "pause", "delay", "wait", "wait seconds", "sleep seconds"}),
    beside_thinking=lexicon("write update make create sequential sequentialthinking self tool"),
    code=lexicon("code"),
    runs=lexicon("run execute execution"),
    browsers=frozenset({"browser", "browser action", "browser use"}),
    editors=lexicon("write"),
)
