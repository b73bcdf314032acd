"""One instance on a fake clock, driven as the server drives it: by signals, and by its own deadlines alone."""

import json

import msgspec

from offrail.fleet.incidents import Incidents
from offrail.fleet.liveness import Instance
from offrail.fleet.step_durations import StepDurations
from offrail.formats.hooks import read_hook
from offrail.formats.status_lines import read_status_line
from offrail.model.config.alerts import AlertSettings
from offrail.model.config.fleet import LivenessSettings
from offrail.model.wire import Heartbeat, Signal, Source

START = 1_800_000_000.0


def reloaded(record):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=type(record))


class Watch:
    def __init__(self, beat_s=None, **settings):
        self.settings = LivenessSettings(**settings)
        self.instance, self.pace, self.incidents = Instance("agent", "one"), StepDurations(), Incidents("agent")
        self.now = START
        self.states, self.notices = [], []
        self.beating(beat_s)

    def beating(self, beat_s):
        self.beat_s, self.next_beat = beat_s, self.now
        return self.wait(0)

    def wait(self, seconds):
        end = self.now + seconds
        while True:
            beat = self.next_beat if self.beat_s else end + 1
            moment = min(beat, self.instance.next_deadline or end + 1)
            if moment > end:
                self.now = end
                return self
            self.now = max(moment, self.now)
            if moment == beat:
                self.instance.heartbeat(Heartbeat("agent", "one", self.beat_s), self.now)
                self.next_beat += self.beat_s
            self.step()

    def step(self):
        view = self.instance.assess(self.now, self.pace, self.settings)
        if self.states[-1:] != [view.state]:
            self.states.append(view.state)
        self.incidents.view(view, self.now, AlertSettings())
        self.notices += self.incidents.drain()[1]
        self.instance, self.incidents = reloaded(self.instance), reloaded(self.incidents)
        return self

    def signal(self, kind, source=Source.HOOK, run="run", **fields):
        self.instance.signal(Signal(source, kind, run, **fields), self.now, self.pace)
        return self.step()

    def events(self, *events, source=Source.HOOK, run="run"):
        for event in events:
            self.instance.record(source, run, event, self.now, self.pace)
        return self.step()

    def hook(self, name, **fields):
        body = json.dumps({"session_id": "run", "hook_event_name": name, **fields}).encode()
        for signal in read_hook(body, self.now).signals:
            self.instance.signal(signal, self.now, self.pace)
        return self.step()

    def line(self, text):
        self.instance.signal(read_status_line(text), self.now, self.pace)
        return self.step()

    def exit(self, code=None):
        self.beat_s = None
        self.instance.heartbeat(Heartbeat("agent", "one", 30, True, code), self.now)
        return self.step()

    def down(self, seconds):
        """The monitor is away, and hears nothing."""
        self.instance.excuse(self.now, self.now + seconds)
        self.now += seconds
        self.next_beat += seconds
        return self.step()

    @property
    def view(self):
        return reloaded(self.instance).assess(self.now, self.pace, self.settings)

    @property
    def pages(self):
        return [(notice.incident.kind, "resolved" if notice.resolved else "firing") for notice in self.notices]
