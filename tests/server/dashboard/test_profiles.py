"""Marking runs and correcting a profile, in a real browser."""

from playwright.sync_api import expect

from tests.server.api.test_labels import candidate, orders
from tests.server.dashboard.site import press


def test_a_quiet_run_is_marked_bad_with_a_note_and_leaves_the_queue(page, rig, site):
    orders(rig, 3)
    page.goto(f"{site.url}/runs/ticket-0")
    page.get_by_label("Note").fill("<b>Wrong</b> order")
    page.get_by_label("Note").press("Enter")
    press(page, "Bad run")
    expect(page.locator("#mark")).to_contain_text("<b>Wrong</b> order")
    assert rig.get("/runs/ticket-0/mark")["failed"] is True
    press(page, "Take the mark back")
    assert rig.get("/runs/ticket-0/mark") is None
    press(page, "Bad run")
    page.goto(f"{site.url}/profiles?agent=shop")
    expect(page.locator("#queue")).not_to_contain_text("ticket-0")
    press(page, "Good run")
    expect(page.locator("#notices")).to_contain_text("Marked as good.")


def test_a_contract_is_loosened_and_a_stale_page_rolls_nothing_back(page, rig, site):
    orders(rig)
    rig.post(f"/profiles/{candidate(rig)[0]}/promote")
    page.goto(f"{site.url}/profiles?agent=shop")
    row = page.locator("dd", has_text="was blender or")
    row.locator("summary").click()
    row.get_by_label("A value that is fine").fill("toaster")
    row.get_by_role("button", name="Loosen").click()
    expect(page.locator("#difference ins")).to_contain_text("a person allowed toaster")
    expect(page.locator("#corrections")).to_contain_text('allowed "toaster"')
    press(page, "Roll back")
    rig.post("/profiles/2/promote")
    press(page, "Roll back now")
    expect(page.locator(".notice.failed")).to_contain_text("version 1 is not active")
    assert [item["state"] for item in rig.items("/profiles")] == ["active", "retired"]
