"""Loops and spirals, each in several wordings, beside the healthy runs that look most like them."""

from offrail.model.events import CallStarted, Compaction, Handoff, Status, ToolCall, ToolResult, Usage, Wait
from tests.rules.registry import Case
from tests.script import ScriptedRun

ERROR = Status.ERROR
NOON = 1_800_000_000.0
PAGE = "Checkout. Your basket holds two items. Enter a delivery address to go on."


def rounds(times, each, request="Please do the task.", clock=None, pause=0):
    """A story of ``each(story, n)`` for n from 0."""
    story = ScriptedRun(request, clock=clock)
    for n in range(times):
        each(story, n)
        if pause:
            story.pause(pause(n) if callable(pause) else pause)
    return story


def same(times, *call, **options):
    return rounds(times, lambda story, n: story.call(*call), **options)


def guarded(tool, results, gap_s=0.001):
    """As a guard sees decorated functions: no model replies, and hardly any time between calls."""
    story = ScriptedRun()
    for n, (text, status) in enumerate(results):
        at = NOON + n * gap_s
        story.add(CallStarted(ToolCall(f"g{n}", tool, '{"id": 1}'), at=at), ToolResult(f"g{n}", text, status, at=at))
    return story


def tool_cycle(period, laps):
    return rounds(period * laps, lambda s, n: s.call(f"get_{'abcde'[n % period]}", {}, f"part {n % period}"))


def edits(results, check=("run_tests", {})):
    story = ScriptedRun("Make the tests pass.")
    for n, result in enumerate(results):
        story.call("edit_file", {"path": "cart.py", "text": f"attempt {n}"}, "saved").call(*check, result)
    return story


def searches(queries, result):
    story = ScriptedRun()
    for query in queries:
        story.call("web_search", {"query": query}, result(query))
    return story


def dialogue(*turns):
    story = ScriptedRun("I want my money back.")
    for question, reply in turns:
        story.say(question).user(reply)
    return story


def handoffs(*agents, work=False):
    story = ScriptedRun()
    for n in range(len(agents) - 1):
        story.add(Handoff(agents[n], agents[n + 1]))
        if work:
            story.call("read_page", {"page": n}, f"page {n}")
    return story


REWORDED = ["acme refund policy", "refund policy acme", "acme refunds policy details", "acme policy on refunds"]
DRAFT = "The migration moves every account to the new billing system in three stages, starting with the smallest"

CASES = [
    Case(
        "loop.repeat",
        fires=[
            same(3, "get_order", {"id": 1}, "shipped"),
            same(3, "get_order", {"id": 1}, {"id": 1, "status": "pending"}, clock=NOON, pause=3),
            same(3, "get_order_status", {"id": 1}, "shipped"),
            same(3, "update_row", {"id": 1}, "ok"),
            same(3, "bash", {"command": "make"}, "make: *** [all] Error 2", clock=NOON, pause=90),
            same(3, "fetch", {"url": "/a"}, "503 Service Unavailable", clock=NOON),
            rounds(3, lambda s, n: s.call("read", ['{"a":1,"b":2}', '{"b": 2, "a": 1}'][n % 2], "text")),
            rounds(3, lambda s, n: s.call("query", {}, {"rows": [], "request_id": f"r{n}x", "took_ms": n})),
            rounds(3, lambda s, n: s.call("query", {}, f"2026-01-01T10:00:0{n}Z no rows ({n}.5 ms)")),
            rounds(3, lambda s, n: s.call("read", {}, "a long line\n" * 20_000)),
            rounds(3, lambda s, n: s.call("build", {}, "error: no main").call("view", {"f": n}, f"file {n}")),
            rounds(3, lambda s, n: s.call("find", {}, "none").call("think", {"thought": f"idea {n}"}, "")),
            rounds(4, lambda s, n: s.call("grep", {}, "no matches").call("get_time", {"zone": n}, f"hour {n}")),
            rounds(4, lambda s, n: s.call("verify", {}, "expected 3, got 2").call("view", {"f": n}, f"file {n}")),
            rounds(11, lambda s, n: s.call("apply_patch", {}, "no change").user("approved")),
            guarded("poll_status", [("running", None)] * 3),
            guarded("refund", [("ok", None), ("refused", Status.DENIED), ("refused", Status.DENIED)]),
        ],
        quiet=[
            same(2, "get_order", {"id": 1}, "shipped"),
            rounds(12, lambda s, n: s.call("list_dir", {}, "a b").call("view", {"f": n}, f"file {n}")),
            same(6, "lookup", None, "same"),
            same(6, "lookup", {"id": 1}, None),
            rounds(6, lambda s, n: s.call("next_page", {}, f"rows of page {n}")),
            rounds(6, lambda s, n: s.call("clock", {}, f"10:00:0{n}")),
            rounds(6, lambda s, n: s.call("get_order", {"id": 1}, "shipped").user(f"And now, on day {n}?")),
            rounds(6, lambda s, n: s.call("write_file", {"n": n}, "ok").call("run_tests", {}, "4 passed")),
            rounds(12, lambda s, n: s.call("scroll", {}, "ok").call("read_screen", {}, f"screen {n}")),
            rounds(4, lambda s, n: s.call("read", {"f": "a"}, "text").add(Compaction())),
            ScriptedRun().batch(*[("roll_die", {}, "4")] * 5),
        ],
    ),
    Case(
        "loop.cycle",
        fires=[
            *(tool_cycle(period, 3) for period in (2, 3, 4, 5)),
            rounds(6, lambda s, n: s.call("edit", {"to": n % 2}, "saved").call("lint", {}, f"style {n % 2} is off")),
            rounds(6, lambda s, n: s.call("set_mode", {"mode": n % 2}, "ok")),
        ],
        quiet=[
            tool_cycle(3, 2),
            rounds(9, lambda s, n: s.call("grep", {"f": n}, "main.py").call("move", {"f": n}, "ok")),
            rounds(9, lambda s, n: s.call("pop_job", {}, f"job {n}").call("ack", {}, "ok")),
        ],
    ),
    Case(
        "loop.poll",
        fires=[
            same(20, "poll", {"job": 7}, "no new output", clock=NOON, pause=2),
            same(20, "get_job", {"id": 7}, {"state": "queued"}),
            same(30, "export_status", {}, "running", clock=NOON, pause=300),
            same(20, "bash", {"command": "sleep 5; cat build.log"}, "compiling"),
            rounds(21, lambda s, n: s.call("ci_status", {}, f"running for {n} s").call("sleep", {"s": 5}, "ok")),
            rounds(9, lambda s, n: s.call("poll", {}, "running", usage=Usage(9, 9, usd=1.0))),
        ],
        quiet=[
            same(12, "export_status", {}, "running", clock=NOON, pause=300),
            same(7, "get_order", {}, {"status": "preparing"}, clock=NOON, pause=45),
            same(6, "fetch_result", {}, "not ready", request="Keep checking until it is ready."),
            same(8, "check_deployment", {}, {"status": "in_progress"}),
            same(6, "get_inbox", {}, "[]", clock=NOON, pause=600),
            same(6, "get_report", {}, "Error: the report is not ready yet", clock=NOON, pause=30),
            rounds(6, lambda s, n: s.call("get_inbox", {}, "[]").call("sleep", {"seconds": 60}, "ok")),
            rounds(45, lambda s, n: s.call("build_output", {}, f"{n}% built").call("sleep", {"s": 5}, "ok")),
            guarded("job_status", [("running", None)] * 8, gap_s=1),
        ],
    ),
    Case(
        "loop.retry_storm",
        fires=[
            rounds(5, lambda s, n: s.call("get_rate", {"try": n}, "429 Too Many Requests"), clock=NOON),
            rounds(5, lambda s, n: s.call("fetch", {"mirror": n}, {"error": "upstream unavailable"})),
            same(10, "fetch", {}, "Error: HTTP 503", clock=NOON, pause=60),
        ],
        quiet=[
            same(6, "get_rate", {}, "rate limited", clock=NOON, pause=lambda n: 2**n).call("get_rate", {}, "1.08"),
            same(3, "get_rate", {}, "429 Too Many Requests").call("get_rate", {}, "1.08"),
            rounds(6, lambda s, n: s.call("fetch", {}, "Error: HTTP 503").call("sleep", {"seconds": 2**n}, "ok")),
            rounds(6, lambda s, n: s.call("fetch", {}, "Error: HTTP 429").add(Wait("rate_limit"))),
            ScriptedRun().batch(*[("fetch", {"page": n}, "Error: HTTP 503") for n in range(8)]),
        ],
    ),
    Case(
        "loop.format",
        fires=[
            rounds(4, lambda s, n: s.call("submit", {"body": "x" * n}, f"Error: invalid JSON at column {n}")),
            rounds(4, lambda s, n: s.call("submit", {"n": n}, "1 validation error for Order: field required", ERROR)),
            rounds(4, lambda s, n: s.call("check_json", {"n": n}, {"valid": False, "reason": "parse error"})),
            rounds(3, lambda s, n: s.say("{a: b" + "}" * n).user("Your output could not be parsed. Try again.")),
        ],
        quiet=[
            rounds(2, lambda s, n: s.call("submit", {"n": n}, "Error: invalid JSON")).call("submit", {}, "ok"),
            rounds(5, lambda s, n: s.say("Here it is.").user(f"Now format table {n} as JSON.")),
            rounds(5, lambda s, n: s.say(f"Try version {n}.").user(f"Now line {n} gives: unexpected token")),
        ],
    ),
    Case(
        "loop.search",
        fires=[
            searches(REWORDED, lambda query: f"No results for '{query}'."),
            searches(REWORDED, lambda query: "Acme: about us. Acme: careers."),
            searches(REWORDED, lambda query: {"query": query, "hits": []}),
        ],
        quiet=[
            searches(REWORDED, lambda query: f"An article, number {len(query)}, that begins with {query[::-1]}"),
            searches([f"acme annual report {year}" for year in range(2019, 2025)], lambda query: "No results."),
            searches(["red kettles", "oak tables", "wool socks", "desk lamps", "tin cups"], lambda query: "[]"),
        ],
    ),
    Case(
        "loop.click",
        fires=[
            rounds(4, lambda s, n: s.call("browser_click", {"x": 100 + n, "y": 40}, PAGE)),
            rounds(4, lambda s, n: s.call("click", {"ref": f"e{n}"}, "ok").call("take_screenshot", {}, PAGE)),
            rounds(4, lambda s, n: s.call("tap", {"id": n}, f"Tapped button {n}; nothing happened")),
            rounds(4, lambda s, n: s.call("browser", {"action": "click", "ref": n}, PAGE)),
        ],
        quiet=[
            rounds(8, lambda s, n: s.call("click", {"ref": f"box{n}"}, f"Clicked box{n}")),
            rounds(8, lambda s, n: s.call("click", {"ref": n}, "ok")),
            rounds(8, lambda s, n: s.call("click", {"ref": "next"}, f"{PAGE} Page {n}.")),
            rounds(8, lambda s, n: s.call("click", {"ref": n}, PAGE).call("fill", {"ref": n, "text": "a"}, "ok")),
        ],
    ),
    Case(
        "loop.planning",
        fires=[
            rounds(5, lambda s, n: s.call("update_plan", {"steps": ["look"] * n}, "Plan updated")),
            rounds(5, lambda s, n: s.say(f"Let me think about part {n}.")),
            rounds(5, lambda s, n: s.say(f"I will start on it, in way {n}.").user("continue")),
        ],
        quiet=[
            rounds(6, lambda s, n: s.call("think", {"thought": f"on {n}"}, "").call("read", {"f": n}, f"text {n}")),
            rounds(6, lambda s, n: s.say(f"Let me explain point {n}.").user(f"What about point {n + 1}?")),
            rounds(6, lambda s, n: s.say(f"Chapter {n}: the ship sailed on.").user("continue")),
        ],
    ),
    Case(
        "loop.reflection",
        fires=[
            rounds(3, lambda s, n: s.say(DRAFT + "." * (n + 1))),
            rounds(3, lambda s, n: s.say(f"Draft {n}: {DRAFT}.").user("Critique your draft and improve it.")),
            rounds(3, lambda s, n: s.call("reflect", {"draft": DRAFT + "!" * n}, f"Round {n}: could be better")),
            rounds(3, lambda s, n: s.say(DRAFT + ".").say(f"Critique {n}: " + "say more about the risks. " * (n + 2))),
        ],
        quiet=[
            rounds(4, lambda s, n: s.say(DRAFT + ". It adds a safeguard." * n).user("Improve it.")),
            rounds(4, lambda s, n: s.say("The policy allows no refund of a used ticket.").user("Oh, come " + "on" * n)),
        ],
    ),
    Case(
        "loop.question",
        fires=[
            dialogue(*[("What is your order number?", "It is 88.")] * 3),
            dialogue(
                ("What is your order number?", "88"),
                ("Thanks. Could you give me the order number?", "I said 88."),
                ("Please provide your order number.", "88!"),
            ),
            rounds(3, lambda s, n: s.call("ask_user", {"question": "Which date suits you?"}, "Friday" + "!" * n)),
        ],
        quiet=[
            dialogue(("What is your name?", "Kim"), ("What is your order number?", "88"), ("And your email?", "k@x")),
            dialogue(*[(f"We open at {hour}. Is there anything else I can help with?", "And?") for hour in "789"]),
            dialogue(*[(f"I suggest {what}. Shall I go ahead?", "No.") for what in ("a swap", "credit", "repair")]),
        ],
    ),
    Case(
        "loop.fallback",
        fires=[
            rounds(5, lambda s, n: s.say("", model=["large", "small"][n % 2], finish_reason="error")),
            rounds(6, lambda s, n: s.say("Overloaded.", model=["large", "small", "local"][n % 3])),
        ],
        quiet=[
            rounds(8, lambda s, n: s.call("read", {"f": n}, f"text {n}", model=["planner", "worker"][n % 2])),
            rounds(8, lambda s, n: s.say("Yes.", model=["large", "small"][n % 2]).user(f"And {n}?")),
            ScriptedRun().say("", model="large", finish_reason="error").say("Here you are.", model="small"),
        ],
    ),
    Case(
        "loop.handoff",
        fires=[
            handoffs(*["triage", "billing"] * 3),
            handoffs(*["a", "b", "c"] * 3),
            rounds(5, lambda s, n: s.call(f"transfer_to_{['sales', 'billing'][n % 2]}", {"why": n}, "ok")),
            rounds(6, lambda s, n: s.call("handoff", {"agent": "ab"[n % 2], "note": n}, "ok")),
        ],
        quiet=[
            handoffs("lead", "a", "lead", "b", "lead", "c", "lead", "d", "lead"),
            handoffs(*["writer", "checker"] * 4, work=True),
        ],
    ),
    Case(
        "spiral.errors",
        fires=[
            rounds(5, lambda s, n: s.call(["http_get", "shell"][n % 2], {"n": n}, f"Error: cause {n}")),
            rounds(5, lambda s, n: s.call("query", {"sql": f"select {n}"}, {"ok": False, "why": f"column {n}"})),
            rounds(3, lambda s, n: s.call(f"get_{'abc'[n]}", {}, "the token has expired", ERROR)),
            rounds(12, lambda s, n: s.call("open", {"n": n}, f"text {n}" if n in (*range(7), 9) else "Not found")),
            rounds(5, lambda s, n: s.call("open", None, None, ERROR)),
        ],
        quiet=[
            rounds(4, lambda s, n: s.call("read", {"path": n}, "no such file")).call("read", {}, "text"),
            rounds(7, lambda s, n: s.call("bash", {"command": f"fix {n} && pytest"}, f"{8 - n} failed")),
            rounds(8, lambda s, n: s.call("get", {"n": n}, "Error: flaky").call("get", {"n": n}, f"row {n}")),
            rounds(8, lambda s, n: s.call("read", {"n": n}, f"def f{n}():\n    raise ValueError('failed')")),
            rounds(15, lambda s, n: s.call("get_user", {"n": n}, "Not found" if n % 2 else f"user {n}")),
        ],
    ),
    Case(
        "spiral.stuck",
        fires=[
            edits(f"/tmp/run-{n}/t.py:{n + 9}: assert 19 == 20\n1 failed in 0.{n}1s" for n in range(5)),
            edits(["Exit code 1\nundefined reference to main"] * 5, ("bash", {"command": "make"})),
            edits(f"{n} failed" for n in (1, 2, 4, 7, 8)),
            edits(f"{n} failed" for n in (3, 5, 3, 5, 3)),
            rounds(5, lambda s, n: s.call("bash", {"command": f"sed -i s/a/{n}/ a.py && pytest"}, "1 failed")),
            rounds(5, lambda s, n: s.call("run_python", {"code": f"import x # {n}"}, "ImportError: no module x")),
        ],
        quiet=[
            edits([*(f"{n} failed" for n in (9, 7, 7, 4, 4, 2, 1)), "12 passed"]),
            edits(f"{name}Error: in the next place" for name in ("Name", "Type", "Key", "Value", "Index")),
            rounds(7, lambda s, n: s.call(f"reset_{'abcdefg'[n]}", {}, "ok").call("test_line", {}, "Test failed.")),
        ],
    ),
]
