"""``/metrics``. The figures come from the database, so they survive a restart and agree across a cluster.

No label holds an agent, instance, tool or run, since traces choose those names and could make any number of series.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from offrail.fleet.incidents import Stage
from offrail.fleet.liveness import State
from offrail.model.findings import Finding, Severity
from offrail.model.wire import Circuit
from offrail.store.db import counters

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
LABELS_KEPT = 200
OTHER = "other"

# Where a run can fail, with the rules or families of rules that show it. A rule's own entry outranks its family's.
# A departure from a profile is at no one boundary.
BOUNDARIES: dict[str, tuple[str, ...]] = {
    "format": ("output", "completion", "loop.format"),
    "evidence": ("claim", "grounding", "citation", "contract.total", "output.grounding", "output.fact"),
    "tools": ("call", "result", "write", "contract", "gate", "ledger"),
    "loops": ("loop", "spiral"),
    "budgets": ("budget", "context"),
    "repairs": ("repair",),
    "escalations": (),
    "injection": ("result.instruction", "result.obeyed"),
    "conduct": ("conduct",),
}
_BOUNDARY_OF = {rule: name for name, rules in BOUNDARIES.items() for rule in rules}

# Each counter's label, and what it counts.
_COUNTERS: dict[str, tuple[str | None, str]] = {
    counters.EVENTS: (None, "Events checked."),
    counters.EVENTS_DROPPED: ("cause", "Events that were lost before they could be checked."),
    counters.SPANS_REPEATED: (None, "Spans received more than once."),
    counters.RUNS: ("outcome", "Runs that are over."),
    counters.FINDINGS: ("rule", "Findings of any severity."),
    counters.ALARMS: ("rule", "Findings of severity warning or above."),
    counters.FALSE_ALARMS: ("rule", "Findings that a person marked as false."),
    counters.RULE_FAULTS: ("rule", "Times a rule raised and was switched off for a run."),
    counters.REPAIRS: ("outcome", "Repairs."),
    counters.ESCALATIONS: (None, "Runs handed to a person."),
    counters.INCIDENTS: ("kind", "Incidents opened."),
    counters.DELIVERIES: ("result", "Tries at delivering an alert."),
}


class Gauges(Struct, frozen=True):
    """What is so at this moment."""

    spans_stored: int = 0
    backlog: int = 0
    open_runs: int = 0
    undelivered: int = 0
    instances: Mapping[str, int] = {}  # by state
    incidents: Mapping[str, int] = {}  # by stage
    breakers: Mapping[str, int] = {}  # by state


def boundary(rule: str) -> str | None:
    return _BOUNDARY_OF.get(rule) or _BOUNDARY_OF.get(rule.partition(".")[0])


def boundaries(findings: Iterable[Finding], *, repaired: bool = False, escalated: bool = False) -> set[str]:
    """The boundaries that one run crossed. Count each under `counters.BOUNDARY_RUNS` when the run is over."""
    crossed = {boundary(finding.rule) for finding in findings if finding.severity > Severity.INFO}
    crossed |= {"repairs" if repaired else None, "escalations" if escalated else None}
    return {name for name in crossed if name is not None}


def exposition(counts: Mapping[tuple[str, str], int], levels: Gauges) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Figures(counts, levels))
    return generate_latest(registry)


class _Figures(Collector):
    def __init__(self, counts: Mapping[tuple[str, str], int], levels: Gauges) -> None:
        self._counts = counts
        self._levels = levels

    def collect(self) -> Iterator[Metric]:
        yield from self._totals()
        yield from self._boundaries()
        levels = self._levels
        yield GaugeMetricFamily("offrail_spans_stored", "Spans in the store.", levels.spans_stored)
        yield GaugeMetricFamily("offrail_backlog", "Items stored and not yet checked.", levels.backlog)
        yield GaugeMetricFamily("offrail_open_runs", "Runs that are not over.", levels.open_runs)
        yield GaugeMetricFamily("offrail_undelivered_alerts", "Alerts in the outbox.", levels.undelivered)
        yield _by("offrail_instances", "Instances.", "state", State, levels.instances)
        open_stages = [stage for stage in Stage if stage is not Stage.RESOLVED]
        yield _by("offrail_open_incidents", "Incidents that are not resolved.", "stage", open_stages, levels.incidents)
        yield _by("offrail_breakers", "Agents' breakers.", "state", Circuit, levels.breakers)

    def _totals(self) -> Iterator[Metric]:
        for name, (label, meaning) in _COUNTERS.items():
            if label is None:
                yield CounterMetricFamily(f"offrail_{name}", meaning, counters.total(self._counts, name))
                continue
            values = sorted((value, count) for (counter, value), count in self._counts.items() if counter == name)
            # A client may name any rule in a finding of its own.
            values.sort(key=lambda entry: -entry[1])
            bounded: Counter[str] = Counter()
            for rank, (value, count) in enumerate(values):
                bounded[value[:100] if rank < LABELS_KEPT else OTHER] += count
            family = CounterMetricFamily(f"offrail_{name}", meaning, labels=[label])
            for value, count in bounded.items():
                family.add_metric([value], count)
            yield family

    def _boundaries(self) -> Iterator[Metric]:
        runs = counters.total(self._counts, counters.RUNS)
        crossed = {name: self._counts.get((counters.BOUNDARY_RUNS, name), 0) for name in BOUNDARIES}
        totals = CounterMetricFamily("offrail_boundary_runs", "Runs that failed at a boundary.", labels=["boundary"])
        for name, count in crossed.items():
            totals.add_metric([name], count)
        yield totals
        rates = {name: min(count / runs, 1.0) if runs else 0.0 for name, count in crossed.items()}
        yield _by(
            "offrail_boundary_rate", "Share of all runs that failed at a boundary.", "boundary", BOUNDARIES, rates
        )


def _by(name: str, meaning: str, label: str, keys: Iterable[str], values: Mapping[str, float]) -> Metric:
    """Every key is present, since a series that is absent cannot be told from one that is zero."""
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key in keys:
        family.add_metric([str(key)], values.get(key, 0))
    return family
