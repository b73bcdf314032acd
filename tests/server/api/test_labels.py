import pytest
from msgspec.structs import replace

from offrail.learned.profile import Profile
from offrail.store.retention import expire
from tests.learned.tickets import labelled, ticket


def ship(rig, *recordings):
    for recording in recordings:
        rig.ship(replace(recording.info, agent="shop"), *recording.events)


def orders(rig, count=40):
    ship(rig, *(ticket(seed, False).recording() for seed in range(count)))


def candidate(rig):
    version = rig.post("/profiles", agent="shop")["version"]
    return version, Profile.from_bytes(rig.request("GET", f"/api/v1/profiles/{version}/file").content)


def rules(rig, seed, failed=False, **options):
    ship(rig, ticket(seed, failed, **options).recording())
    return rig.summary(f"ticket-{seed}")["rules"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ('{"items": [{"id": "ticket-0", "success": false}]}', 204),
        ('{"items": [{"id": "ticket-0", "failed": true, "group": 3}]}', 204),
        ('{"id": "ticket-0", "failed": true}\n{"id": "other", "failed": false}', 204),
        ("id;failed\r\nticket-0;yes\r\n", 204),
        ('{"items": [{"id": "ticket-0"}]}', 400),
        ('{"items": 3}', 400),
        ("", 400),
    ],
)
def test_outcomes_come_in_any_form_of_label(rig, body, status):
    orders(rig, 1)
    assert rig.request("POST", "/v1/outcomes", content=body).status_code == status
    assert rig.get("/runs/ticket-0/quality")["success"] is (False if status == 204 else None)


def test_runs_reported_or_marked_as_bad_are_not_learned_as_healthy_and_a_mark_outranks_a_report(rig):
    orders(rig, 25)
    rig.request("POST", "/v1/outcomes", content="id,failed\nticket-0,1\nticket-1,1").raise_for_status()
    rig.post("/runs/ticket-1/mark", failed=False)
    rig.post("/runs/ticket-2/mark", failed=True, note="Wrong order.")
    assert rig.get("/runs/ticket-2/mark")["note"] == "Wrong order."
    assert candidate(rig)[1].runs == 23
    assert rig.post("/runs/ticket-2/mark", failed=None) is None
    assert candidate(rig)[1].runs == 24
    assert rig.request("POST", "/api/v1/runs/unknown/mark", json={"failed": True}).status_code == 404


def test_reports_of_failures_alone_give_a_risk_model_that_checks_new_runs(rig):
    runs, labels = labelled(75)
    ship(rig, *runs)
    items = [{"id": name, "failed": True} for name, label in labels.items() if label.failed]
    rig.request("POST", "/v1/outcomes", json={"items": items}).raise_for_status()
    version, profile = candidate(rig)
    rig.post(f"/profiles/{version}/promote")
    assert (rules(rig, 900, True), rules(rig, 901)) == (["learned.risk"], [])
    assert rig.get("/runs/ticket-900")["score"] == ticket(900, True, agent="shop").verdict(profile=profile).score

    queue = {item["run"]["id"]: item["reason"] for item in rig.items("/label-queue", agent="shop")}
    assert queue["ticket-900"] == "only the profile found fault with it"
    assert not queue.keys() & {item["id"] for item in items}
    rig.post("/runs/ticket-900/mark", failed=True)
    assert "ticket-900" not in [item["run"]["id"] for item in rig.items("/label-queue", agent="shop")]


def test_a_value_marked_as_fine_is_fine_while_the_mark_stands_and_after_its_run_has_expired(rig):
    orders(rig)
    rig.post(f"/profiles/{candidate(rig)[0]}/promote")
    assert rules(rig, 900, item="toaster") == ["learned.shape"]
    (finding,) = rig.get("/runs/ticket-900")["findings"]

    def allowed(false_alarm):
        rig.post(f"/runs/ticket-900/findings/{finding['id']}", false_alarm=false_alarm)
        return [made.value for made in candidate(rig)[1].corrections]

    assert [allowed(each) for each in (True, False, True)] == [["toaster"], [], ["toaster"]]
    rig.post("/profiles/4/promote")
    assert rules(rig, 901, item="toaster") == []
    expire(rig.service.database, 2.0**39)
    ship(rig, *(ticket(seed, False).recording() for seed in range(100, 125)))
    assert [made.value for made in candidate(rig)[1].corrections] == ["toaster"]


def test_a_correction_is_a_new_version_and_lasts_through_a_refit(rig):
    orders(rig)
    first, _ = candidate(rig)
    (item,) = [each["id"] for each in rig.items(f"/profiles/{first}/contracts") if "was blender" in each["text"]]
    path = f"/api/v1/profiles/{first}/corrections"
    assert rig.request("POST", path, json={"contract": item, "action": "loosen"}).status_code == 400
    assert rig.post(f"/profiles/{first}/corrections", contract=item, action="drop")["version"] == first + 1
    rig.post(f"/profiles/{candidate(rig)[0]}/promote")
    assert rules(rig, 900, item="toaster") == []
    rig.post(f"/profiles/{first + 2}/corrections", contract=item, action="restore")
    assert candidate(rig)[1].corrections == ()


def test_a_roll_back_acts_only_on_the_version_that_it_names(rig):
    orders(rig, 20)
    for _ in range(2):
        rig.now += 1
        rig.post(f"/profiles/{candidate(rig)[0]}/promote")
    assert rig.post("/profiles/roll-back", agent="shop", version=2)["version"] == 1
    again = rig.request("POST", "/api/v1/profiles/roll-back", json={"agent": "shop", "version": 2})
    assert (again.status_code, [each["state"] for each in rig.items("/profiles")]) == (400, ["rolled_back", "active"])
