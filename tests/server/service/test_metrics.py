from prometheus_client.parser import text_string_to_metric_families

from offrail.engine.engine import Engine
from offrail.model.findings import Finding, Severity
from offrail.server.service.metrics import LABELS_KEPT, Gauges, boundaries, boundary, exposition


def samples(counts, levels=None):
    families = text_string_to_metric_families(exposition(counts, levels or Gauges()).decode())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_every_boundary_has_a_rate_from_the_start():
    rates = {key[1]: value for key, value in samples({}).items() if key[0] == "offrail_boundary_rate"}
    names = ["format", "evidence", "tools", "loops", "budgets", "repairs", "escalations", "injection", "conduct"]
    assert rates == dict.fromkeys(names, 0)


def test_figures():
    counts = {("runs", "completed"): 6, ("runs", "halted"): 2, ("boundary_runs", "loops"): 2}
    found = samples(counts, Gauges(backlog=7, instances={"STUCK": 1}))
    assert found["offrail_boundary_rate", "loops"] == 0.25
    assert found["offrail_runs_total", "halted"] == found["offrail_boundary_runs_total", "loops"] == 2
    assert (found["offrail_backlog",], found["offrail_instances", "STUCK"], found["offrail_instances", "IDLE"]) == (
        7,
        1,
        0,
    )


def test_labels_are_bounded_and_stay_text():
    found = samples({("findings", f'rule "{n}"\n'): 1 for n in range(5000)})
    values = [value for key, value in found.items() if key[0] == "offrail_findings_total"]
    assert (len(values), sum(values)) == (LABELS_KEPT + 1, 5000)


def test_a_run_crosses_each_boundary_once():
    rules = {"loop.repeat": "critical", "loop.cycle": "warning", "contract.total": "warning", "budget.usd": "info"}
    findings = [Finding(rule, rule, 0, Severity(severity), "exact", "") for rule, severity in rules.items()]
    assert boundaries(findings, escalated=True) == {"loops", "evidence", "escalations"}


def test_every_exact_rule_belongs_to_a_boundary():
    rules = [check.id for check in Engine().checks.values() if check.basis == "exact"]
    assert [rule for rule in rules if boundary(rule) is None] == []
    assert boundary("result.instruction") == "injection"
