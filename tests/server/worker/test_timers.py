"""Silence is found by timers, and neither downtime nor a backlog is silence."""

from offrail.model.events import CallStarted, Generation, Prompt, RunEnded, ToolCall, ToolResult, Wait
from offrail.model.wire import Heartbeat
from offrail.server.ingest.receiver import Receiver
from offrail.server.jobs import periodic
from offrail.server.service.clock import SteadyClock

START = Prompt("user", "Do the task.")
BACKLOG_JOB = next(job for job in periodic.JOBS if job.name == "backlog")


def beating(rig, seconds, interval_s=50):
    """Returns the directives of the last reply."""
    for _ in range(seconds // interval_s):
        rig.beat(interval_s=interval_s)
        rig.advance(interval_s)
    return rig.beat(interval_s=interval_s)


def test_an_instance_goes_offline_pages_once_and_recovers(rig):
    rig.beat()
    rig.advance(20)
    assert rig.states() == {"one": "IDLE"}
    for _ in range(10):
        rig.advance(25)
    assert rig.states() == {"one": "OFFLINE"}
    assert rig.incidents("firing") == ["agent.offline"]
    rig.beat()
    assert rig.states() == {"one": "IDLE"}
    assert (rig.incidents(), rig.incidents("resolved")) == ([], ["agent.offline"])


def test_downtime_is_not_blamed_on_agents_and_timers_run_on(rig):
    rig.beat(instance="dies")
    rig.beat(instance="lives")
    rig.advance(20)
    rig.restart(down_s=3600)
    assert set(rig.states().values()) == {"IDLE"}
    rig.beat(instance="lives")
    rig.advance(21)
    assert rig.states() == {"dies": "OFFLINE", "lives": "IDLE"}


def test_a_stall_keeps_its_time_across_a_restart(rig):
    rig.ship("run", START)
    beating(rig, 250)
    rig.restart(down_s=3000)
    assert rig.states() == {"one": "POSSIBLY_STUCK"}
    beating(rig, 100)
    assert rig.states() == {"one": "STUCK"}
    assert rig.incidents() == ["agent.stuck"]


def test_a_backlog_is_not_silence_and_alerts_by_itself(rig):
    rig.beat(interval_s=10)
    rig.paused = True
    beating(rig, 100, interval_s=10)
    rig.service.backlog = 10**6
    assert rig.states() == {"one": "IDLE"}
    periodic.run_if_due(rig.service, BACKLOG_JOB)
    assert rig.incidents() == ["monitor.backlog"]
    rig.paused = False
    beating(rig, 10, interval_s=10)
    periodic.run_if_due(rig.service, BACKLOG_JOB)
    assert (rig.incidents(), rig.incidents("resolved")) == ([], ["monitor.backlog"])


def test_a_silent_instance_is_forgotten_with_its_incident(make_rig):
    rig = make_rig({"liveness": {"forget_after_s": 500}})
    rig.beat()
    rig.advance(100)
    rig.advance(500)
    assert (rig.states(), rig.incidents()) == ({}, [])


def test_an_expected_agent_that_never_comes_is_an_incident(make_rig):
    rig = make_rig({"expect": {"shop": {"every_s": 100, "grace_s": 10}}})
    rig.advance(50)
    rig.restart(down_s=1000)
    rig.advance(50)
    assert rig.incidents() == []
    rig.advance(20)
    assert rig.incidents("firing") == ["agent.missing"]
    rig.beat()
    assert rig.incidents() == []


def test_the_run_of_a_dead_process_is_abandoned_but_a_waiting_one_is_not(rig):
    rig.ship("dead", START, instance="dies", interval_s=10)
    rig.ship("waiting", START, Wait("person"), instance="waits")
    for _ in range(8):
        rig.advance(1000)
    assert {run["id"]: run["outcome"] for run in rig.items("/runs")} == {"dead": "abandoned", "waiting": "open"}
    assert rig.states() == {"dies": "OFFLINE", "waits": "WAITING"}
    assert rig.incidents() == ["agent.offline"]


def slow_call(rig, run):
    rig.ship(run, START, CallStarted(ToolCall("c", "build", '{"timeout_s": 9000}')))


def test_an_overdue_run_climbs_from_flag_to_stop(make_rig):
    rig = make_rig({"mode": "enforce", "overdue": {"deadline_s": 100}})
    slow_call(rig, "run")
    assert (beating(rig, 50), rig.incidents()) == ([], [])
    assert (beating(rig, 50), rig.incidents()) == ([], ["run.overdue"])
    assert [order["type"] for order in beating(rig, 50)] == ["probe"]
    assert [order.get("retry", False) for order in beating(rig, 50) if order["type"] == "halt"] == [True]
    assert [order.get("retry", False) for order in beating(rig, 100) if order["type"] == "halt"] == [True, False]
    rig.ship("run", RunEnded("halted"))
    assert (rig.beat(), rig.incidents(), rig.summary("run")["halt"]) == ([], [], "confirmed")
    slow_call(rig, "the retry")
    assert [order.get("retry", False) for order in beating(rig, 300) if order["type"] == "halt"] == [False]


def test_an_observing_server_flags_and_probes_but_stops_nothing(make_rig):
    rig = make_rig({"overdue": {"deadline_s": 100}})
    slow_call(rig, "run")
    assert [order["type"] for order in beating(rig, 400)] == ["probe"]
    assert [(each["kind"], each["severity"]) for each in rig.items("/incidents")] == [("run.overdue", "critical")]


def test_the_limit_is_learned_from_healthy_runs_and_waiting_does_not_count(make_rig):
    rig = make_rig({"overdue": {"min_runs": 2, "floor_s": 0}})
    for run in "ab":
        rig.ship(run, START)
        rig.advance(10)
        rig.ship(run, Generation("Hello."), RunEnded("completed"))
    rig.ship("waits", START, Wait("person"))
    slow_call(rig, "slow")
    rig.advance(15)
    assert rig.incidents() == []
    rig.advance(10)
    assert [incident["members"] for incident in rig.items("/incidents")] == [["slow"]]


def test_a_long_turn_of_an_interactive_session_neither_pages_nor_halts(make_rig):
    rig = make_rig({"mode": "enforce", "overdue": {"deadline_s": 100}})
    rig.hook("UserPromptSubmit", prompt="Think hard.")
    rig.advance(400)
    assert (rig.incidents("pending"), rig.incidents("firing")) == (["run.overdue"], [])
    assert rig.hook("PreToolUse", tool_name="Read") == {}


def test_a_clock_that_is_set_back_blames_nobody_and_timers_go_on(rig):
    back_s = 0
    clock = rig.service.clock = SteadyClock(0, lambda: rig.now - back_s, lambda: rig.now)

    def wait(seconds):
        for _ in range(seconds // 5):
            rig.now += 5
            rig.run(rig.service.log.append(Receiver(rig.service).ticks(clock(), first=False)))
            rig.run(rig.worker.step())

    rig.beat()
    back_s = 600
    wait(10)
    rig.beat()
    wait(10)
    assert (rig.states(), rig.incidents()) == ({"one": "IDLE"}, [])
    wait(40)
    assert rig.states() == {"one": "OFFLINE"}
    rig.now += 6000
    assert clock() == rig.now - back_s


def test_the_incident_of_a_loop_resolves_only_after_the_loop(make_rig):
    rig = make_rig({"alerts": {"quiet_s": 100}})
    for number in range(10):
        call = ToolCall(str(number), "get_order", '{"id": 1}')
        rig.ship("run", CallStarted(call), ToolResult(call.id, "delivered"), interval_s=50)
        rig.advance(50)
    assert (rig.incidents(), rig.incidents("resolved")) == (["loop.repeat"], [])
    rig.ship("run", RunEnded("completed"))
    beating(rig, 150)
    assert rig.incidents() == []


def test_of_ten_thousand_beating_instances_only_the_one_that_stops_goes_offline(rig):
    receiver = Receiver(rig.service)
    for turn in range(26):  # a sixth of them every 5 s, for longer than four intervals
        numbers = [number for number in range(turn % 6, 10_000, 6) if number or not turn]
        beats = [Heartbeat(f"agent-{number % 50}", f"{number}", 30) for number in numbers]
        rig.run(receiver.store([record for beat in beats for record in receiver.heartbeat(beat, rig.now)]))
        rig.advance(5)
    assert [incident["members"] for incident in rig.items("/incidents")] == [["0"]]
    assert sum(agent["instances"]["IDLE"] for agent in rig.items("/fleet")) == 9_999
