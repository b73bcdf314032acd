"""What every rule must do, generated from the cases in ``cases_*.py``."""

import msgspec
import pytest
from msgspec.structs import replace

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.model.events import CallStarted, Generation, Prompt, Recording, RunEnded, ToolResult, Tools
from offrail.rules.guard import GuardChecks
from tests.rules.registry import all_cases

CASES = all_cases()
LONG_RUN_EVENTS = 1500
STATE_GROWTH = 1.25  # how much larger a rule's state may be after three times the events
STATE_SLACK_BYTES = 1024


def each(kind):
    found = [
        pytest.param(case, story, id=f"{case.check}-{number}")
        for case in CASES
        for number, story in enumerate(getattr(case, kind))
    ]
    return pytest.mark.parametrize(("case", "story"), found)


each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.check)


def watch(engine, recording):
    monitor = engine.monitor(recording.info)
    for event in recording.events:
        monitor.observe(event)
    assert not monitor.faults
    return monitor.verdict()


def test_every_check_has_a_case():
    live = {check.id for check in GuardChecks.checks}  # these need a running agent, and are tested with the guard
    assert {case.check for case in CASES if case.fires and case.quiet} == set(Engine().checks) - live


@pytest.mark.parametrize("check", Engine().checks.values(), ids=lambda check: check.id)
def test_is_documented(check):
    assert check.summary
    assert check.advice
    assert "." in check.id


@each("fires")
def test_fires(case, story):
    engine = case.engine()
    findings = watch(engine, story.recording()).findings
    least = engine.checks[case.check].severity
    assert [f for f in findings if f.rule == case.check and (f.severity >= least or f.severity != "info")], findings
    assert msgspec.json.encode(findings)


@each("quiet")
def test_stays_quiet(case, story):
    engine = case.engine()
    findings = watch(engine, story.recording()).findings
    informs = engine.checks[case.check].severity == "info"
    assert not [f for f in findings if f.rule == case.check and (informs or f.severity != "info")]
    assert not (case.alone and [f for f in findings if f.severity != "info"])


@each_case
def test_can_be_muted(case):
    config = dict(case.config or {})
    config["rules"] = {**config.get("rules", {}), case.check: {"mute": True}}
    verdict = watch(Engine(Config(config), case.engine().profile), case.fires[0].recording())
    assert case.check not in {finding.rule for finding in verdict.findings}


@each_case
def test_survives_a_snapshot_after_every_event(case):
    engine = case.engine()
    for story in case.fires + case.quiet:
        recording = story.recording()
        monitor = engine.monitor(recording.info)
        for event in recording.events:
            monitor.observe(event)
            monitor = engine.restore(monitor.snapshot())
        assert monitor.verdict() == engine.check(recording)


def without(**fields):
    def strip(event):
        return [replace(event, **{name: value for name, value in fields.items() if hasattr(event, name)})]

    return strip


def arguments_as(text):
    def change(event):
        if isinstance(event, Generation):
            return [replace(event, calls=tuple(replace(call, arguments=text) for call in event.calls))]
        return [event]

    return change


def dropping(*kinds):
    return lambda event: [] if isinstance(event, kinds) else [event]


def calls_only(event):
    if isinstance(event, Generation):
        return [CallStarted(call, at=event.at, lane=event.lane) for call in event.calls]
    return [event]


def all_hidden(event):
    return arguments_as(None)(without(text=None)(event)[0])


DAMAGE = [
    without(at=None, duration_s=None),
    without(usage=None, logprobs=None, model=None, finish_reason=None, status=None),
    without(text=None),
    without(text=""),
    without(text='[{"a": null}, [], 1e400, "\ud800"'),
    arguments_as(None),
    arguments_as(""),
    arguments_as("[1, null]"),
    arguments_as('{"a": {"b": [null, {}]}, "command": 3, "query": []}'),
    dropping(Tools, Prompt),
    dropping(ToolResult),
    dropping(Generation),
    calls_only,
    all_hidden,
]


@each_case
def test_tolerates_missing_fields_and_hidden_content(case):
    engine = case.engine()
    for story in (case.fires[0], case.fires[-1], case.quiet[0]):
        recording = story.recording()
        for damage in DAMAGE:
            events = [changed for event in recording.events for changed in damage(event)]
            assert watch(engine, Recording(recording.info, events)).id == recording.info.id


def varied(event, lap):
    """The same event with values that no earlier lap had, so that whatever a rule remembers keeps growing."""

    def mark(text):
        return text and text.replace("e", f"e{lap:04}", 1).replace("1", f"1{lap:04}", 1)

    changes = {"at": event.at and event.at + lap * 3600}
    if isinstance(event, Generation):
        changes["calls"] = tuple(replace(call, arguments=mark(call.arguments)) for call in event.calls)
    if isinstance(event, Generation | ToolResult | Prompt):
        changes["text"] = mark(event.text)
    return replace(event, **changes)


@each_case
def test_state_is_bounded(case):
    engine = case.engine()
    recording = case.fires[0].recording()
    events = [event for event in recording.events if not isinstance(event, RunEnded)]
    laps = LONG_RUN_EVENTS // len(events) + 1
    # Only the rule under test runs, which keeps this quick.
    engine.rules = tuple(rule for rule in engine.rules if case.check in {check.id for check in rule.checks})
    monitor = engine.monitor(recording.info)
    sizes = []
    for lap in range(3 * laps):
        for event in events:
            if lap == 0 or not isinstance(event, Prompt):
                monitor.observe(varied(event, lap))
        if lap in (laps - 1, 3 * laps - 1):
            lanes = msgspec.msgpack.decode(monitor.snapshot())["lanes"]
            sizes.append(sum(len(msgspec.msgpack.encode(states)) for _, states in lanes))
    assert not monitor.faults
    assert sizes[1] <= sizes[0] * STATE_GROWTH + STATE_SLACK_BYTES
