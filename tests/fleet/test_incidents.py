from hypothesis import given
from hypothesis import strategies as st

from offrail.fleet.incidents import TRANSITIONS, Incidents, Stage, Symptom
from offrail.model.config.alerts import AlertSettings
from offrail.model.findings import Finding, Severity
from tests.fleet.watch import reloaded

SETTINGS = AlertSettings()


class Book:
    def __init__(self):
        self.incidents = Incidents("agent")

    def report(self, now, member="one", **fields):
        self.incidents.report(Symptom("agent.stuck", member, "no progress", **fields), now, SETTINGS)
        return self.told()

    def clear(self, now, member="one"):
        self.incidents.clear("agent.stuck", member, now)
        return self.told()

    def tick(self, now):
        self.incidents.tick(now, SETTINGS)
        return self.told()

    def told(self):
        self.incidents = reloaded(self.incidents)
        return ["resolved" if notice.resolved else "firing" for notice in self.incidents.drain()[1]]

    @property
    def only(self):
        (incident,) = self.incidents.open.values()
        return incident


def test_every_stage_is_reachable_and_can_resolve():
    assert {stage for row in TRANSITIONS.values() for stage in row.values()} == set(Stage)
    assert all(Stage.RESOLVED in row.values() for stage, row in TRANSITIONS.items() if stage is not Stage.RESOLVED)


def test_findings_of_one_rule_page_once_and_lapse():
    book = Book()
    for n in range(50):
        finding = Finding(str(n), "loop.repeat", 2, Severity.CRITICAL, "exact", "looping")
        book.incidents.finding(f"run-{n}", finding, 600 * n, SETTINGS)
    assert (book.told(), book.only.count, book.only.run) == (["firing"], 50, "run-0")
    assert book.incidents.next_deadline == 600 * 49 + 1800
    assert book.tick(book.incidents.next_deadline) == ["resolved"]


def test_an_info_finding_is_no_incident():
    book = Book()
    book.incidents.finding("run", Finding("f", "loop.repeat", 2, Severity.INFO, "exact", ""), 0, SETTINGS)
    assert not book.incidents.open


def test_a_mass_failure_is_one_page_and_a_later_one_is_another():
    book = Book()
    assert [told for n in range(100) for told in book.report(n, f"pod-{n}")] == ["firing"]
    assert [told for n in range(99) for told in book.clear(200, f"pod-{n}")] == []
    assert book.report(5000, "another") == ["firing"]
    assert book.clear(5001, "pod-99") == ["resolved"]


def test_low_confidence_is_listed_and_pages_only_when_it_rises():
    book = Book()
    assert (book.report(0, confidence=0.4), book.only.stage, book.clear(1)) == ([], "pending", [])
    assert (book.report(2, confidence=0.4), book.report(3, confidence=0.7)) == ([], ["firing"])


def test_acknowledging_stops_further_notices_but_not_the_resolve():
    book = Book()
    book.report(0)
    assert book.incidents.acknowledge(book.only.id, 1, "oncall")
    assert (book.report(2, severity=Severity.CRITICAL), book.only.by, book.clear(3)) == ([], "oncall", ["resolved"])
    assert not book.incidents.acknowledge("gone", 4)


def test_a_mute_outlasts_a_flapping_problem():
    book = Book()
    book.report(0)
    book.incidents.mute(book.only.id, 1000, 1)
    assert [book.clear(2), book.report(3), book.clear(4), book.report(5)] == [["resolved"], [], [], []]
    assert (book.tick(999), book.tick(1000), book.only.stage) == ([], ["firing"], "firing")


def test_resolving_by_hand_holds_until_the_problem_has_gone_and_come_back():
    book = Book()
    book.report(0)
    book.incidents.resolve(book.only.id, 1)
    assert [book.told(), book.report(2), book.clear(3), book.report(4)] == [["resolved"], [], [], ["firing"]]


def test_forgetting_an_instance_resolves_its_incidents():
    book = Book()
    book.report(0)
    book.incidents.forget("one", 86_400)
    assert book.told() == ["resolved"]


ACTIONS = st.sampled_from(["sure", "grave", "unsure", "clear", "acknowledge", "mute", "resolve", "tick"])


@given(st.lists(st.tuples(ACTIONS, st.sampled_from("ab"), st.integers(0, 400)), max_size=40))
def test_no_history_repeats_a_notice_or_resolves_what_never_fired(history):
    incidents, now, notices = Incidents("agent"), 0.0, []
    for action, member, pause in history:
        now += pause
        first = next(iter(incidents.open), "none")
        if action in ("sure", "grave", "unsure"):
            severity = Severity.CRITICAL if action == "grave" else Severity.WARNING
            incidents.report(Symptom("kind", member, "", severity, 0.1 if action == "unsure" else 1), now, SETTINGS)
        elif action == "clear":
            incidents.clear("kind", member, now)
        elif action == "mute":
            incidents.mute(first, now + 500, now)
        elif action == "tick":
            incidents.tick(now, SETTINGS)
        else:
            getattr(incidents, action)(first, now)
        notices += incidents.drain()[1]
    assert len({notice.id for notice in notices}) == len(notices)
    fired = {notice.incident.id for notice in notices if not notice.resolved}
    assert {notice.incident.id for notice in notices if notice.resolved} == fired - set(incidents.open)
