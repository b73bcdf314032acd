"""The state of a run as rules see it, and the one place where findings are made."""

from typing import Any

from msgspec import Struct, field

from offrail.footprint.haystack import Haystack
from offrail.footprint.memory import Memory
from offrail.footprint.plan import Plan
from offrail.footprint.session import Earlier, Session
from offrail.footprint.steps import Call, Step
from offrail.footprint.text import Text, digest
from offrail.model.bounded import keep_newest
from offrail.model.events import Data, Outcome, RunInfo, ToolSpec
from offrail.model.findings import Check, Finding, Severity

FINDINGS_PER_RULE = 10  # at each severity; further ones still reach the host's policy but are not kept
_KEYS_KEPT = 512
_QUOTE_MARGIN_CHARS = 400  # read past a quote's end, so that a secret is not cut before it is recognised


class Totals(Struct, omit_defaults=True):
    """What all lanes of a run share."""

    steps: int = 0
    calls: int = 0
    spoken_calls: int = 0  # those that carried an answer
    errors: int = 0
    open_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    written_chars: int = 0  # replies and arguments
    read_chars: int = 0  # results
    usd: float | None = None
    started: float | None = None
    now: float | None = None  # the time of the newest event
    outcome: Outcome | None = None
    absent: dict[Data, str] = {}  # missing altogether, with the reason: checks that need it abstain
    partial: dict[Data, str] = {}  # missing in places: checks that need it skip those places
    findings: list[Finding] = []
    counts: dict[str, int] = {}  # findings by rule and severity
    keys: dict[int, int] = {}  # the highest severity rank reported for each thing
    signals: dict[str, float] = {}


class Lane(Struct, omit_defaults=True):
    """The recent history of one agent within a run."""

    name: str = ""
    recent: list[Step] = []  # oldest first, the current step last
    recent_chars: int = 0
    open: dict[str, Call] = {}
    tools: dict[str, ToolSpec] | None = None
    request: Text | None = None  # the newest user message
    user_turns: int = 0
    given: Memory = field(default_factory=Memory)  # system and user messages
    observed: Memory = field(default_factory=Memory)  # tool results
    said: Memory = field(default_factory=Memory)  # the model's own text in earlier steps
    succeeded: set[str] = set()  # tools, in a run that belongs to a session

    def haystack(self) -> Haystack:
        """All that the agent was told, saw and said."""
        return Haystack(self.observed.haystack, self.given.haystack, self.said.haystack)


class RunView:
    """What each hook of a rule is handed. A sub-agent has its own `lane` and shares `totals`."""

    __slots__ = ("fresh", "info", "lane", "plan", "session", "totals")

    def __init__(
        self, info: RunInfo, plan: Plan, totals: Totals, lane: Lane, fresh: list[Finding], session: Session
    ) -> None:
        self.info = info
        self.plan = plan
        self.totals = totals
        self.lane = lane
        self.fresh = fresh  # findings made during the current event
        self.session = session

    def earlier(self) -> Earlier:
        """What earlier runs of the session saw. A host may have to fetch it, so ask only when about to report."""
        earlier = self.session.earlier(self.totals.started)
        if earlier.gap is not None:
            self.totals.absent.setdefault(Data.CONTEXT, earlier.gap)
        return earlier

    def can(self, check: Check) -> bool:
        """Whether the run has what the check needs. `report` asks too; ask first to skip costly work."""
        absent = self.totals.absent
        for data in check.needs:  # noqa: SIM110 - twice as fast as all()
            if data in absent:
                return False
        return True

    def signal(self, name: str, strength: float) -> None:
        """Add to the score without raising an alarm. The run's strongest value of each name counts; 1 is strong."""
        signals = self.totals.signals
        if strength > signals.get(name, 0.0):
            signals[name] = strength

    def quote(self, text: Text | str | None, chars: int = 120) -> str:
        """The start of some trace text on one line, with secrets masked, for a message or evidence."""
        if text is None:
            return "(not recorded)"
        raw = text if isinstance(text, str) else text.raw
        line = " ".join(self.plan.redact(raw[: chars + _QUOTE_MARGIN_CHARS]).split())
        return line if len(line) <= chars and len(raw) <= chars + _QUOTE_MARGIN_CHARS else f"{line[: chars - 1]}…"

    def report(
        self,
        check: Check,
        message: str,
        *,
        tool: str | None = None,
        severity: Severity | None = None,
        key: str | int | None = None,
        evidence: dict[str, Any] | None = None,
        step: int | None = None,
    ) -> None:
        """Report a finding at the current step, or at an earlier ``step``.

        ``key`` names the thing that is wrong, by default the tool. Each thing is reported once, and again only at a
        higher severity. Pass trace text in ``evidence`` through `quote`.
        """
        totals, plan = self.totals, self.plan
        tuning = plan.tuning(check.id, tool)
        if tuning.mute or not totals.absent.keys().isdisjoint(check.needs):
            return
        severity = tuning.severity or severity or check.severity
        if type(severity) is not Severity:
            severity = Severity(severity)
        if severity is Severity.WARNING and check.id in plan.habits and not (tuning.severity or tuning.action):
            severity = Severity.INFO
        thing, rank = digest(f"{check.id}\0{self.lane.name}\0{tool}\0{key}"), severity.rank
        if totals.keys.get(thing, -1) >= rank:
            return
        totals.keys[thing] = rank
        keep_newest(totals.keys, _KEYS_KEPT)
        step = max(totals.steps - 1, 0) if step is None else step
        name = digest(f"{self.info.id}\0{thing}\0{step}\0{rank}")
        message = plan.redact(message)
        finding = Finding(
            f"{name:014x}", check.id, step, severity, check.basis, message, tool, self.lane.name, totals.now,
            evidence or {},
        )  # fmt: skip
        self.fresh.append(finding)
        bucket = check.id + " " + severity
        count = totals.counts[bucket] = totals.counts.get(bucket, 0) + 1
        if count <= FINDINGS_PER_RULE:
            totals.findings.append(finding)
