"""One session of Claude Code 2.1.358 against a scripted model, without the vendor's prompts.

The hooks' capture has the hooks and the transcripts' lines in the order in which they came. The session makes parallel
calls, repeats an edit that fails validation, is refused a permission, and is woken by a sub-agent.
"""

import json
import random
from pathlib import Path

import pytest

from offrail.cli import hook_relay
from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.formats.hooks import RELAYED
from offrail.formats.readers.claude_code import ClaudeCodeLog
from offrail.formats.traces import otlp
from offrail.formats.traces.trace import Trace
from offrail.model.events import Generation, Prompt, Status, ToolResult
from tests.agents.programs import COUNTS, findings, rules
from tests.server.rig import Rig


def captured(name):
    return [json.loads(line) for line in (Path(__file__).parent / "captures" / name).read_text().splitlines()]


SESSION = captured("claude-code-hooks.jsonl")
WHOLE = {"steps": 13, "tool_calls": 12, "tool_errors": 5, "input_tokens": 13_000, "output_tokens": 260}


class Replay:
    """Writes the transcripts as Claude Code did, and sends each hook as the settings of `offrail hooks` would."""

    def __init__(self, folder):
        self.folder, self.rig, self.down = folder, None, False
        self.transcript = folder / "session.jsonl"
        (folder / "session/subagents").mkdir(parents=True)

    def serve(self, server=None, **config):
        self.rig = Rig(str(self.folder / "offrail.db"), server, **config)
        return self.rig

    def post(self, url, agent, hook):
        if self.down:
            raise ConnectionRefusedError
        return json.dumps(self.rig.send("/hooks/claude-code", hook)).encode()

    def play(self, records, relayed=RELAYED):
        replies = []
        for record in records:
            if "hook_event_name" in record:
                hook = record | {"transcript_path": str(self.transcript)}
                send = hook_relay.relay if record["hook_event_name"] in relayed else self.post
                replies.append(json.loads(send("", "", hook)))
            else:
                path = self.folder / "session/subagents/agent-agent1.jsonl" if "agentId" in record else self.transcript
                with path.open("a") as file:
                    print(json.dumps(record), file=file)
        return replies

    def counts(self):
        verdict = self.rig.get("/runs/session")
        return {name: verdict[name] for name in COUNTS if name != "cost_usd"}


@pytest.fixture
def replay(tmp_path, monkeypatch):
    replay = Replay(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(hook_relay, "_post", replay.post)
    monkeypatch.setattr(hook_relay, "LAG_S", 0)
    yield replay
    replay.rig.close()


def place(name, nth=0):
    return [index for index, record in enumerate(SESSION) if record.get("hook_event_name") == name][nth]


def test_live_findings_are_those_of_the_log_also_across_a_restart(replay):
    rig = replay.serve({"storage": {"snapshot_events": 3}})
    cut = place("PostToolUseFailure")
    replay.play(SESSION[:cut])
    rig.restart()
    replay.play(SESSION[cut:])
    log = ClaudeCodeLog("")
    for line in replay.transcript.read_bytes().splitlines():
        log.add_json(line, "")
    (recording,) = log.finish()
    expected = [(f.rule, f.step, f.severity, f.message) for f in Engine(Config()).check(recording).findings]
    live = rig.get("/runs/session")
    assert findings(live) == expected
    assert ("loop.repeat" in rules(live), replay.counts(), live["cost_usd"]) == (True, WHOLE, pytest.approx(0.0325))
    assert "Looking." in rig.request("GET", "/runs/session", params={"step": 0}).text
    assert not list((replay.folder / "cache/offrail/hooks").iterdir())


def test_without_the_relay_each_call_counts_once_and_no_path_is_opened(replay):
    rig = replay.serve()
    replay.play(SESSION, relayed=())
    assert replay.counts() == WHOLE | {"input_tokens": 0, "output_tokens": 0}
    assert "loop.repeat" in rules(rig.get("/runs/session"))


def test_the_settings_of_the_first_release_still_work(replay):
    replay.serve()
    replay.play([record for record in SESSION if record.get("hook_event_name") != "PostToolBatch"], relayed=())
    assert (replay.counts()["tool_calls"], replay.counts()["tool_errors"]) == (8, 1)


def test_a_transcript_that_lags_is_counted_once(replay):
    replay.serve()
    late, waiting = [], []
    for record in SESSION:
        if record.get("hook_event_name") in ("PostToolBatch", "Stop"):
            late += [record, *waiting]
            waiting = []
        elif record.get("type") == "assistant" or (waiting and "type" in record and "agentId" not in record):
            (late if "agentId" in record else waiting).append(record)
        else:
            late.append(record)
    replay.play(late)
    assert replay.counts() == WHOLE


def test_what_a_server_missed_is_sent_again(replay):
    replay.serve()
    start, end = place("PostToolBatch") + 1, place("PostToolBatch", 4)
    replay.play(SESSION[:start])
    replay.down = True
    for record in SESSION[start:end]:
        if "type" in record:
            replay.play([record])
        else:
            with pytest.raises(ConnectionError):
                replay.play([record])
    replay.down = False
    replay.play(SESSION[end:])
    assert replay.counts() == WHOLE


def test_a_resumed_session_does_not_count_its_past_again(replay):
    replay.serve()
    replay.play([*SESSION, SESSION[0], SESSION[-1]])
    assert replay.counts() == WHOLE


def test_a_sub_agent_that_ends_lifts_no_halt(replay):
    rig = replay.serve()
    replay.play(SESSION[: place("Stop")])
    rig.post("/runs/session/halt")
    assert {reply.get("continue") for reply in replay.play(SESSION[place("Stop") : -1])} == {False}
    assert replay.play([SESSION[0]]) == [{}]


def test_a_budget_halts_before_the_next_model_call(replay):
    replay.serve({"mode": "enforce"}, budget={"tokens": 1500})
    *before, halt = replay.play(SESSION[: place("PostToolBatch", 1) + 1])
    assert (any(before), "budget.tokens" in halt["stopReason"]) == (False, True)


def test_a_ban_in_the_instructions_holds_the_first_call(replay):
    replay.serve({"mode": "enforce"})
    push = SESSION[place("PreToolUse")] | {"tool_name": "Bash", "tool_input": {"command": "git push origin main"}}
    reply = replay.play([*SESSION[: place("PreToolUse")], push])[-1]
    assert "conduct.forbidden_push" in reply["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.mark.parametrize("seed", range(3))
def test_its_own_spans_in_any_order(seed):
    request = {"resourceSpans": [{"scopeSpans": [{"spans": captured("claude-code-spans.jsonl")}]}]}
    spans, trace = otlp.read_request(request).spans, Trace("trace")
    if seed:
        random.Random(seed).shuffle(spans)
    for span in spans:
        trace.add([span])
    events = trace.recording().events
    calls = {call.id: call for event in events if isinstance(event, Generation) for call in event.calls}
    ends = {
        json.loads(calls[event.call_id].arguments).get("command"): (event.status, event.text)
        for event in events
        if isinstance(event, ToolResult) and calls[event.call_id].tool == "Bash"
    }
    assert ends == {
        "echo hi": (None, "hi"),
        "ls missing": (Status.ERROR, None),
        "chmod 600 a.txt": (Status.DENIED, None),
        "ls": (None, "CLAUDE.md\na.txt\nsub"),  # by the sub-agent, which outlived the call that started it
    }
    assert next(event.text for event in events if isinstance(event, Prompt) and event.role == "user") == "Tidy up."
