"""Runs written as timelines: ``ScriptedRun("Refund it").call("get_order", {"id": 1}, "ok").say("Done.").verdict()``."""

import json

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.model.events import Generation, Prompt, Recording, RunEnded, RunInfo, ToolCall, ToolResult


def _text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


class ScriptedRun:
    def __init__(self, request="Please do the task.", *, id="run", agent=None, task=None, clock=None):
        """With a ``clock`` (epoch seconds) events carry times, one second apart unless `pause` says more."""
        self.info = RunInfo(id, agent, task)
        self.events = []
        self.clock = clock
        if request is not None:
            self.user(request)

    def _at(self):
        if self.clock is not None:
            self.clock += 1
        return self.clock

    def pause(self, seconds):
        self.clock += seconds
        return self

    def add(self, *events):
        self.events += events
        return self

    def user(self, text):
        return self.add(Prompt("user", text, at=self._at()))

    def say(self, text, **fields):
        return self.add(Generation(text, at=self._at(), **fields))

    def call(self, tool, arguments, result, status=None, *, text="", **fields):
        return self.batch((tool, arguments, result, status), text=text, **fields)

    def batch(self, *calls, text="", **fields):
        """One step with parallel calls, each (tool, arguments, result) or (tool, arguments, result, status)."""
        requests = [ToolCall(f"c{len(self.events)}-{n}", call[0], _text(call[1])) for n, call in enumerate(calls)]
        self.add(Generation(text, tuple(requests), at=self._at(), **fields))
        lane = fields.get("lane", "")
        for request, call in zip(requests, calls, strict=True):
            self.add(ToolResult(request.id, _text(call[2]), *call[3:], at=self._at(), lane=lane))
        return self

    def recording(self, outcome=None):
        return Recording(self.info, [*self.events, RunEnded(outcome, at=self.clock)])

    def verdict(self, config=None, profile=None, rules=()):
        return Engine(Config(config), profile, rules).check(self.recording())

    def alarms(self, config=None, profile=None, rules=()):
        """The rules that fired at warning or above."""
        return {f.rule for f in self.verdict(config, profile, rules).findings if f.severity != "info"}
