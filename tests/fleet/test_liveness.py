import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offrail.fleet.liveness import STATES, Presence, State
from offrail.fleet.open_run import Phase
from offrail.fleet.signals import signals
from offrail.model.events import CallStarted, Generation, Prompt, RunEnded, ToolCall, ToolResult, Wait
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Held, Released, Shipment, SignalKind, Source
from tests.fleet.watch import START, Watch

HOUR = 3600
PROMPT = Prompt("user", "Go.")


def finding(rule, basis="exact"):
    return Finding("f", rule, 0, Severity.WARNING, basis, "the same call three times")


def test_the_table_is_whole_and_reaches_every_state():
    assert all(set(STATES[life]) == set(Phase) for life in Presence)
    assert {state for row in STATES.values() for state in row.values()} == set(State)


def test_a_dead_model_stream_in_a_live_process_is_stuck_and_then_offline():
    watch = Watch(beat_s=30).events(PROMPT).wait(1800)
    assert watch.states == ["IDLE", "BUSY", "POSSIBLY_STUCK", "STUCK"]
    assert watch.view.since == START + 300
    assert watch.view.reason == "no progress for 30 min; the limit is 5 min"
    assert watch.beating(None).wait(120).states[-2:] == ["UNKNOWN", "OFFLINE"]


def test_one_stall_is_one_page_and_one_resolve():
    watch = Watch(beat_s=30).events(PROMPT).wait(120 * 30).events(Generation("Back."))
    assert watch.pages == [("agent.stuck", "firing"), ("agent.stuck", "resolved")]
    assert watch.view.state == "BUSY"


def test_offline_comes_at_four_missed_heartbeats_and_grows_surer():
    watch = Watch(beat_s=30).beating(None).wait(119)
    assert (watch.view.state, watch.view.stale) == ("UNKNOWN", True)
    assert (watch.view.last_confirmed, watch.view.last_confirmed_at) == ("IDLE", START)
    assert (watch.wait(1).view.state, watch.view.confidence) == ("OFFLINE", 0.7)
    assert watch.wait(480).view.confidence == 0.94
    assert watch.view.ages == {"heartbeat": 600}
    assert watch.beating(30).pages == [("agent.offline", "firing"), ("agent.offline", "resolved")]


def test_a_clean_exit_is_no_incident_even_with_late_spans():
    watch = Watch(beat_s=30).events(PROMPT).exit().wait(3).events(Generation("Done."), source=Source.SPAN).wait(HOUR)
    assert (watch.view.state, watch.view.clean_exit, watch.pages) == ("OFFLINE", True, [])


def test_a_crash_pages_with_its_cause():
    watch = Watch(beat_s=30).exit(-9)
    assert (watch.view.reason, watch.pages) == ("killed by signal 9", [("agent.crashed", "firing")])


@pytest.mark.parametrize("beat_s", [30, None])
def test_forty_minutes_of_waiting_for_a_person_pause_the_stall_clock(beat_s):
    call = {"tool_name": "Bash", "tool_input": {"command": "make", "timeout": 60_000}}
    watch = Watch(beat_s).hook("UserPromptSubmit").hook("PreToolUse", tool_use_id="a", **call)
    watch.hook("PermissionRequest", **call).wait(2400)
    assert (watch.view.state, watch.view.reason) == ("WAITING", "waiting on a person: permission to use Bash")
    watch.hook("PostToolUse", tool_use_id="a", **call)
    assert (watch.states[-3:], watch.pages) == (["BUSY", "WAITING", "BUSY"], [])


def test_a_sibling_call_ending_does_not_end_the_wait():
    watch = Watch(30).hook("PreToolUse", tool_name="Read", tool_use_id="a")
    watch.hook("PreToolUse", tool_name="Edit", tool_use_id="b").hook("PermissionRequest", tool_name="Edit")
    assert watch.hook("PostToolUse", tool_use_id="a").wait(HOUR).view.state == "WAITING"


def test_a_held_call_gets_its_whole_time_after_approval():
    watch = Watch(30).events(CallStarted(ToolCall("a", "wire", '{"timeout": 100}')), Held("h", "wire")).wait(HOUR)
    assert watch.events(Released("h", "approved")).wait(100).states == ["IDLE", "WAITING", "BUSY"]


def test_a_rate_limit_is_a_wait_until_its_deadline_and_grace():
    watch = Watch(30).events(PROMPT, Wait("rate_limit", "429", until=650, at=50)).wait(609)
    assert watch.states == ["IDLE", "WAITING"]
    assert watch.wait(1).view.state == "STUCK"


def test_a_long_call_is_busy_until_its_own_timeout():
    build = Generation("", (ToolCall("a", "build", '{"timeout": 600}'),))
    assert Watch(30).events(build).wait(480).events(ToolResult("a", "ok")).states == ["IDLE", "BUSY"]
    hung = Watch(30).events(build).wait(610)
    assert hung.states == ["IDLE", "BUSY", "STUCK"]
    assert hung.view.reason.startswith("build has not returned")


@pytest.mark.parametrize(
    ("arguments", "seconds"),
    [('{"timeout": 600}', 600), ('{"timeout":120000}', 120), ('{"timeoutMs": 500}', 0.5), ('{"timeout": 0}', None)],
)
def test_declared_timeouts(arguments, seconds):
    assert signals(Source.HOOK, "run", CallStarted(ToolCall("a", "t", arguments)))[0].timeout_s == seconds


def test_esc_with_hooks_alone_is_unsure_and_does_not_page():
    watch = Watch().hook("UserPromptSubmit").wait(400)
    assert (watch.view.state, watch.view.stale) == ("POSSIBLY_STUCK", True)
    assert watch.view.confidence < 0.5
    watch.wait(HOUR)
    assert (watch.view.state, watch.view.last_confirmed, watch.pages) == ("UNKNOWN", "BUSY", [])


def test_an_interactive_agent_never_pages_for_silence():
    watch = Watch(30).signal("progress", interactive=True).wait(10 * HOUR)
    assert (watch.view.state, watch.pages) == ("STUCK", [])


def test_a_trace_that_ends_on_an_approval_pause_is_still_waiting():
    watch = Watch(30).events(Wait("person", "approval"), RunEnded(), source=Source.SPAN).wait(HOUR)
    assert watch.signal("progress", Source.SPAN).signal("run_ended", Source.SPAN).view.state == "WAITING"
    watch.events(PROMPT, RunEnded(), source=Source.SPAN, run="resumed")
    assert (watch.view.state, watch.pages) == ("IDLE", [])


def test_the_limit_is_learned_for_each_tool_and_has_a_floor():
    watch = Watch(30)
    for tool, seconds in [("read", 1), ("train", 200)] * 10:
        watch.signal("call_started", call="a", tool=tool).wait(seconds).signal("call_ended", call="a")
    assert watch.signal("call_started", call="a", tool="train").wait(999).view.state == "POSSIBLY_STUCK"
    watch.signal("run_ended").signal("call_started", call="a", tool="read")
    assert [watch.wait(119).view.state, watch.wait(1).view.state] == ["POSSIBLY_STUCK", "STUCK"]


def test_a_fixed_limit_for_one_agent():
    assert Watch(1, stall_s={"ag*": 10}).events(PROMPT).wait(10).view.state == "STUCK"


def test_agreeing_sources_add_confidence_and_the_highest_wins_a_dispute():
    assert Watch(30).view.confidence == 0.6
    assert Watch().line("[RUNNING]").wait(5).view.confidence == 0.6
    assert Watch(30).line("[RUNNING]").view.confidence == 0.92
    assert Watch(30).line("[RUNNING]").signal("progress").view.confidence == 0.99
    disputed = Watch().signal("idle").wait(1).line("[RUNNING]")
    assert disputed.view.state == "IDLE"
    assert disputed.view.confidence < 0.6
    assert disputed.wait(4).states == ["IDLE", "BUSY"]


def test_an_older_status_line_does_not_return_when_a_hook_goes_stale():
    watch = Watch(30).line("[RUNNING]").wait(1).hook("PermissionRequest").wait(60)
    assert watch.states == ["IDLE", "BUSY", "WAITING"]


def test_late_spans_and_plain_output_do_not_overrule_an_open_wait():
    watch = Watch(30).hook("PermissionRequest").wait(6).events(Generation(""), source=Source.SPAN)
    assert watch.signal("output", Source.STATUS).wait(HOUR).states == ["IDLE", "WAITING"]


def test_the_end_of_a_supervised_run_is_no_hook():
    assert set(Watch().line("[DONE]").events(RunEnded()).view.ages) == {"status"}


def test_a_plain_program_is_busy_while_it_prints():
    watch = Watch(30)
    for _ in range(10):
        watch.signal("output", Source.STATUS).wait(100)
    assert watch.states == ["IDLE", "BUSY"]
    assert watch.wait(200).view.state == "STUCK"


def test_one_slow_run_does_not_make_a_working_instance_stuck():
    watch = Watch(30).events(PROMPT, run="hung")
    for _ in range(10):
        watch.events(Generation("")).wait(100)
    assert watch.states == ["IDLE", "BUSY"]
    assert (watch.events(RunEnded()).view.state, watch.view.run) == ("STUCK", "hung")


def test_a_loop_is_stuck_until_the_agent_tries_something_else():
    watch = Watch(30).signal("call_started", tool="search")
    watch.instance.finding("run", finding("loop.repeat"))
    assert watch.signal("call_started", tool="search").view.state == "STUCK"
    assert watch.pages == []  # the finding has its own incident
    assert watch.signal("call_started", tool="edit").view.state == "BUSY"


@pytest.mark.parametrize("source", ["hook", "guard"])
def test_an_agent_with_one_tool_gets_out_of_a_loop_and_a_later_hang_pages(source):
    watch = Watch(30)

    def call(*commands):
        for command in commands:
            if source == "hook":
                watch.hook("PreToolUse", tool_name="Bash", tool_input={"command": command})
            else:
                watch.events(CallStarted(ToolCall("c", "Bash", command)))
        return watch.view.state

    call("make")
    watch.instance.finding("run", finding("loop.cycle"))
    assert call(*["make", "ls", "make clean"] * 8) == "STUCK"
    assert call(*(f"cat {number}.c" for number in range(10))) == "BUSY"
    assert watch.wait(700).pages == [("agent.stuck", "firing")]


@pytest.mark.parametrize("cause", ["profile", "lost events"])
def test_lowered_trust_delays_the_page(cause):
    watch = Watch(30).events(PROMPT)
    if cause == "profile":
        watch.instance.finding("run", finding("learned.departure", "statistical"))
    else:
        watch.instance.shipment(Shipment("agent", "one", "stream", dropped=3), watch.now)
    assert (watch.wait(300).view.state, watch.view.confidence, watch.pages) == ("STUCK", 0.49, [])
    assert watch.wait(900).pages == [("agent.stuck", "firing")]


def test_downtime_is_not_blamed_on_the_agent_and_does_not_reset_a_stall():
    watch = Watch(30).events(PROMPT).wait(200).down(HOUR)
    assert watch.view.ages["hook"] == 200 + HOUR
    assert watch.wait(99).states == ["IDLE", "BUSY", "POSSIBLY_STUCK"]
    assert watch.wait(1).view.state == "STUCK"


def test_other_sources_outlive_broken_heartbeats():
    watch = Watch(1).beating(None)
    for _ in range(10):
        watch.wait(3).events(Generation(""), source=Source.SPAN).wait(20)
    assert "OFFLINE" not in watch.states
    assert watch.wait(60).view.state == "OFFLINE"


@pytest.mark.parametrize(
    ("fields", "pause_s", "count", "fault"),
    [
        (lambda n: {"id": "same"}, 1, 30, "it repeats itself"),
        (lambda n: {"at": 1000.0 - n}, 1, 30, "its clock runs backwards"),
        (lambda n: {}, 1 / 250, 3000, "it floods"),
    ],
)
def test_a_source_that_misbehaves_is_shut_out_and_let_back(fields, pause_s, count, fault):
    watch = Watch(30).signal("idle", Source.SPAN)
    for n in range(count):
        watch.signal("progress", Source.STATUS, **fields(n)).wait(pause_s)
    assert (watch.view.state, watch.view.shut_out) == ("IDLE", {"status": fault})
    watch.wait(300)
    for _ in range(3):
        watch.wait(1).signal("progress", Source.STATUS)
    assert (watch.view.state, watch.view.shut_out) == ("BUSY", {})


def test_retries_bursts_and_late_parents_are_normal():
    watch = Watch(30)
    for n in range(300):
        watch.signal("progress", Source.STATUS, id=str(n // 3)).signal("progress", Source.SPAN, at=1000.0 - n)
    assert watch.view.shut_out == {}


def test_a_silent_instance_is_forgotten_and_needs_no_more_timers():
    watch = Watch(30).beating(None).wait(86_400)
    assert watch.instance.forgettable(watch.now, watch.settings)
    assert watch.instance.next_deadline is None


STEPS = st.lists(
    st.tuples(
        st.sampled_from(SignalKind.__args__),
        st.sampled_from([Source.HOOK, Source.STATUS, Source.SPAN]),
        st.sampled_from("ab"),
        st.sampled_from([None, 1, 200]),
        st.sampled_from([0, 1, 4, 7, 45, 100, 200, 700, 5000]),
    ),
    max_size=10,
)


@settings(max_examples=300)
@given(STEPS, st.sampled_from([None, 300]))
def test_deadlines_alone_give_the_state_that_a_scan_would(steps, beat_s):
    watch = Watch(beat_s)
    for kind, source, name, timeout_s, pause_s in steps:
        watch.signal(kind, source, name, call=name, tool=name, timeout_s=timeout_s, wait="person")
        for _ in range(4):
            view = watch.wait(pause_s / 4).view
            assert view.state == watch.states[-1]
            assert 0 <= view.confidence <= 0.99
            assert msgspec.json.decode(msgspec.json.encode(view), type=type(view)) == view
