"""A server's history, made in ways that every release knows, and what the server then says of it."""

import json
import os
import subprocess
import sys

from tests import spans
from tests.outside import ROOT
from tests.served import until

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
SHOWN = ("healthy-0", "looping", "failing", "directed", "stopped", "session", TRACE_ID, spans.trace_id(1))


def play_guards(server, env=None):
    """With ``env`` from `first_release`, they are that release's guards."""
    own = {"OFFRAIL_INSTANCE": "worker-1", "OFFRAIL_HEARTBEAT_S": "0.2"}
    command = [sys.executable, "-m", "tests.releases.traffic", server.url]
    done = subprocess.run(command, env=os.environ | own | (env or {}), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    server.drained()
    return json.loads(done.stdout)


def searches(numbers):
    """Spans of a trace with no root, so its run stays open."""
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "search",
        "gen_ai.tool.call.arguments": '{"query": "kettle"}',
        "gen_ai.tool.call.result": "no match",
    }
    return spans.request([spans.span(TRACE_ID, number, attributes) for number in numbers])


def hook(server, name, **fields):
    body = {"session_id": "session", "hook_event_name": name, **fields}
    server.client.post("/v1/hooks/claude-code", json=body, headers={"X-Offrail-Instance": "laptop"}).raise_for_status()


def hooked_call(server, number):
    call = {"tool_name": "Read", "tool_input": {"file_path": f"notes-{number}.md"}, "tool_use_id": f"call-{number}"}
    hook(server, "PreToolUse", **call)
    hook(server, "PostToolUse", **call, tool_response=f"note {number}")


def fill(server, env=None):
    play_guards(server, env)
    server.traces(searches(range(2, 7)), spans.JSON).raise_for_status()
    # Long results that come a few spans at a time, so that records refer to the messages of earlier ones.
    trace = spans.trace(spans.trace_id(1), [("read", {"page": page}, f"chapter {page} " * 250) for page in range(3)])
    for start in range(0, len(trace), 2):
        server.traces(spans.request(trace[start : start + 2]), spans.JSON).raise_for_status()
    hook(server, "UserPromptSubmit", prompt="Summarise my notes.")
    hooked_call(server, 0)
    until(
        lambda: server.drained() and server.get(f"/api/v1/runs/{spans.trace_id(1)}/detail")["run"]["outcome"] != "open"
    )
    outcomes = {"items": [{"id": "failing", "success": False}]}
    server.client.post("/v1/outcomes", json=outcomes).raise_for_status()
    server.post(f"/api/v1/runs/looping/findings/{server.get('/api/v1/runs/looping')['findings'][0]['id']}", {})
    server.post(f"/api/v1/incidents/{server.get('/api/v1/incidents')['items'][0]['id']}/acknowledge")
    profile = server.post("/api/v1/profiles", {"agent": "order-agent"})
    server.post(f"/api/v1/profiles/{profile['version']}/promote")


def answers(server, *more):
    """By path under /api/v1. Time alone changes none of them."""
    paths = [f"/runs/{run}{part}" for run in SHOWN for part in ("", "/recording")]
    return ask(server, [*paths, "/runs/directed/detail", "/runs/looping/detail", "/profiles", *more])


def ask(server, paths):
    said = {path: server.client.get(f"/api/v1{path}").raise_for_status().json() for path in paths}
    return {path: answer["messages"] if path.endswith("/recording") else answer for path, answer in said.items()}


def lost(old, new, place=""):
    """Where ``new`` does not say what ``old`` did. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in lost(old[key], new.get(key, "(no field)"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for at in range(len(old)) for each in lost(old[at], new[at], f"{place}[{at}]")]
    return [] if old == new else [f"{place}: {old!r} is now {new!r}"]
