"""Reading the runs to fit on: each is replayed once, and only what fitting needs is kept of it."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from msgspec import Struct, structs

from offrail.engine.config import Config
from offrail.engine.engine import Engine
from offrail.engine.monitor import Monitor
from offrail.engine.ruleset import RuleSet
from offrail.engine.sessions import Watcher
from offrail.footprint.run import Totals
from offrail.footprint.text import digest
from offrail.learned.evidence.features import RunFeatures
from offrail.learned.fitting.feature_rule import FeatureRule
from offrail.learned.outcomes.examples import Checked, ExampleRule, TrainingRun, Vocabulary
from offrail.learned.outcomes.signs import measures
from offrail.model.events import Recording, RunEnded
from offrail.model.findings import Severity
from offrail.model.labels import Label
from offrail.rules.declared.proposals import CallEvidence, JudgedRun

REPLAYS_KEPT = 1000  # memory holds these runs whole

_HEALTHY_SHARE, _FAILED_SHARE = 0.6, 0.3  # of that, for labelled runs
_LEAST_SAMPLE = 4  # times the runs needed, for each agent and task type however many there are

ScopeKey = tuple[str | None, str | None]  # agent and task type
MinedRun = tuple[RunFeatures, Recording | None]


class LeftOut(Struct, frozen=True):
    id: str
    source: str
    reason: str


class LabelledRun(Struct):
    """One that the rules have checked, and that the contracts have yet to."""

    recording: Recording
    features: RunFeatures
    totals: Totals
    failed: bool
    checked: Checked

    @property
    def scope(self) -> ScopeKey:
        return self.recording.info.agent, self.recording.info.task


class ScopeRuns:
    """The healthy runs of one scope. All are mined; an even sample, chosen by digest, is kept to be replayed."""

    def __init__(self, replays: int) -> None:
        self.features: list[tuple[int, RunFeatures]] = []
        self.replays: list[tuple[int, int, Recording]] = []
        self._most = replays

    def add(self, run: RunFeatures, recording: Recording, labelled: bool) -> None:
        rank = digest(f"{run.id} {run.likeness}")
        heapq.heappush(self.replays, (rank if labelled else -rank, len(self.features), recording))
        self.features.append((rank, run))
        if len(self.replays) > self._most:
            heapq.heappop(self.replays)

    def runs(self) -> list[MinedRun]:
        """In an order that does not depend on the order of the files."""
        kept = {index: recording for _, index, recording in self.replays}
        order = sorted(range(len(self.features)), key=lambda index: self.features[index][0])
        return [(self.features[index][1], kept.get(index)) for index in order]


class Observed(Struct):
    """What fitting needs of a monitor that has checked a run."""

    recording: Recording
    totals: Totals
    faults: list[str]
    features: FeatureRule | None
    example: ExampleRule | None
    evidence: CallEvidence | None

    @staticmethod
    def of(recording: Recording, monitor: Monitor) -> "Observed":
        rules = monitor.rule(FeatureRule), monitor.rule(ExampleRule), monitor.rule(CallEvidence)
        return Observed(recording, monitor.totals, list(monitor.faults.values()), *rules)


CheckAll = Callable[[Watcher[Observed]], Iterable[Observed]]


def ended(recording: Recording) -> Recording:
    events = recording.events
    if events and isinstance(events[-1], RunEnded) and not events[-1].lane:
        return recording
    return structs.replace(recording, events=[*events, RunEnded()])


def replay(monitor: Monitor, recording: Recording) -> Monitor:
    for event in recording.events:
        monitor.observe(event)
    return monitor


class History:
    """Every labelled run is an example for the risk model. Rules and contracts, which cost more, see a sample."""

    def __init__(self, config: Config | None, labels: Mapping[str, Label], replays: int, needed: int) -> None:
        self.engine = Engine(config, rules=[FeatureRule, ExampleRule, CallEvidence] if labels else [FeatureRule])
        self.read = self.matched = 0
        self.scopes: dict[ScopeKey, ScopeRuns] = {}
        self.left_out: list[LeftOut] = []
        self.accepted: list[tuple[ScopeKey, RunFeatures]] = []
        self.labelled: list[LabelledRun] = []
        self.judged: list[JudgedRun] = []
        self.examples: dict[str | None, list[TrainingRun]] = {}  # by agent
        self.vocabulary = Vocabulary()
        self._labels = labels
        self._replays = replays
        self._least_sample = _LEAST_SAMPLE * needed
        self._signs_only = RuleSet(self.engine.ruleset(None, None).plan, [ExampleRule])

    def read_all(
        self,
        recordings: Iterable[Recording],
        keep: Collection[str],
        accept: Collection[str],
        check_all: CheckAll | None,
    ) -> None:
        vouched, watcher = {*keep, *accept}, Watcher(self.engine, Observed.of, ended)
        if check_all is None or self._labels:  # which labelled runs to check is known only once all have been read
            runs: Iterable[Observed] = watcher.summaries(self._to_check(map(ended, recordings), vouched))
        else:
            runs = check_all(watcher)
        for count, run in enumerate(runs, 1):
            self.read = max(self.read, count)
            self._note(run, run.recording.info.id in keep, run.recording.info.id in vouched)

    def _to_check(self, recordings: Iterable[Recording], vouched: set[str]) -> Iterator[Recording]:
        samples: dict[tuple[ScopeKey, bool], list[tuple[int, int, Recording]]] = {}
        for recording in recordings:
            self.read += 1
            info = recording.info
            label = self._labels.get(info.id)
            self.matched += label is not None
            if label is None or info.id in vouched:
                yield recording
                continue
            sample = samples.setdefault(((info.agent, info.task), label.failed), [])
            heapq.heappush(sample, (-digest(info.id), self.read, recording))
            self._trim(sample, label.failed, len(samples))
        for (_, failed), sample in samples.items():
            self._trim(sample, failed, len(samples))
        chosen = {number: recording for sample in samples.values() for _, number, recording in sample}
        yield from (chosen[number] for number in sorted(chosen))

    def _trim(self, sample: list[tuple[int, int, Recording]], failed: bool, samples: int) -> None:
        share = (_FAILED_SHARE if failed else _HEALTHY_SHARE) * 2 / max(samples, 2)
        most = max(self._replays * share, self._least_sample / (2 if failed else 1))
        while len(sample) > most:
            *_, recording = heapq.heappop(sample)
            self._add_example(Observed.of(recording, replay(Monitor(recording.info, self._signs_only), recording)))

    def _note(self, observed: Observed, kept: bool, accepted: bool) -> None:
        recording, info = observed.recording, observed.recording.info
        label = self._labels.get(info.id)
        totals, rule = observed.totals, observed.features
        if rule is None or not totals.steps:
            reason = "it has no steps" if rule else f"it could not be read: {', '.join(observed.faults)}"
            self.left_out.append(LeftOut(info.id, recording.source, reason))
            return
        run = rule.features
        run.id, run.source, run.kept = info.id, recording.source, kept or label is not None
        run.warnings = {finding.rule for finding in totals.findings if finding.severity is Severity.WARNING}
        if accepted:
            self.accepted.append(((info.agent, info.task), run))
        if label is not None:
            if label.group is not None:
                run.likeness = digest(label.group)
            if checked := self._add_example(observed, checked=True):
                self.labelled.append(LabelledRun(recording, run, totals, label.failed, checked))
            if evidence := observed.evidence:
                self.judged.append(JudgedRun(evidence, label.failed, run.likeness))
            if label.failed:
                return
        if accepted and not run.kept:
            return
        if not run.kept and (fault := _fault(totals)):
            self.left_out.append(LeftOut(info.id, recording.source, fault))
            return
        for key in dict.fromkeys(((info.agent, info.task), (info.agent, None))):
            self.scopes.setdefault(key, ScopeRuns(self._replays)).add(run, recording, label is not None)

    def _add_example(self, observed: Observed, checked: bool = False) -> Checked | None:
        rule, info = observed.example, observed.recording.info
        if rule is None or not observed.totals.steps:
            return None
        label, terms = self._labels[info.id], self.vocabulary.encode(rule)
        example = TrainingRun(info.id, label.failed, label.group, rule.request, terms, measures(observed.totals))
        example.checked = Checked(rule.steps) if checked else None
        self.examples.setdefault(info.agent, []).append(example)
        return example.checked


def _fault(totals: Totals) -> str | None:
    if critical := sorted({finding.rule for finding in totals.findings if finding.severity is Severity.CRITICAL}):
        return f"critical finding: {', '.join(critical)}"
    return None if totals.outcome in (None, "completed") else f"it ended as {totals.outcome}"
