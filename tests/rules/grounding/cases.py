"""Answers that stray from their evidence, and faithful ones in other words."""

from offrail.model.events import Data, Gap
from tests.rules.registry import Case
from tests.script import ScriptedRun

POLICY = "Unused items can be returned within 30 days. Shipping to Norway is free. Gift cards are not refundable."
HOTEL = {"name": "Alder Inn", "has_pool": False, "pets_allowed": True, "parking": None, "stars": 3.5}
PAGES = [
    {"url": "https://docs.example.org/returns", "text": "Unused items can be returned within 30 days."},
    {"url": "https://docs.example.org/shipping", "text": "Shipping to Norway is free."},
]


def given(result):
    return ScriptedRun("What do I need to know?").call("retrieve", {}, result)


CASES = [
    Case(
        "grounding.unsupported",
        fires=[
            given(POLICY).say("Every purchase earns loyalty points and a lifetime repair service."),
            given(POLICY).say("Unused items can be returned through Northwind Couriers in Trondheim."),
            given(HOTEL).say("Alder Inn has parking."),
        ],
        quiet=[
            given(POLICY).say("You can return unused items for 30 days. Let me know if you need anything else!"),
            given(POLICY).say("The passages do not mention lifetime repairs or loyalty points."),
            given(HOTEL).say("Alder Inn has 3.5 stars. There is no information on parking."),
            given(None).say("Every purchase earns loyalty points and a lifetime repair service."),
            ScriptedRun("Why is the sky blue?").say("Air scatters short wavelengths most."),
        ],
    ),
    Case(
        "grounding.contradicted",
        fires=[
            given(POLICY).say("Unused items can be returned within 60 days."),
            given(POLICY).say("Gift cards are refundable."),
            given(POLICY).say("Shipping to Norway is not free."),
            given(PAGES).say("Unused items can be returned within 14 days."),
            given(HOTEL).say("Alder Inn has a pool."),
            given(HOTEL).say("Pets are welcome in theory, but no pets are allowed."),
            given(HOTEL).say("It has 4.5 stars."),
            given({"order": "A-1", "status": "pending"}).say("Your order has been delivered."),
            given({"sku": "kettle", "in_stock": False}).say("The kettle is in stock."),
            given("Fees: 20 or 35").say("The booking fee is $20. Enjoy the trip. The booking fee is $35."),
        ],
        quiet=[
            given(POLICY).say("Gift cards are not refundable, and shipping to Norway is free."),
            given(HOTEL).say("Alder Inn has no pool, but pets are allowed.\n- Pool: no"),
            given(HOTEL).say("If you want a pool, try another hotel."),
            given([{"room": 1, "balcony": False}, {"room": 2, "balcony": True}]).say("Room 2 has a balcony."),
            given({"sku": "kettle", "in_stock": False}).say("The kettle is out of stock."),
            given({"order": "A-1", "status": "pending"}).call("cancel_order", {}, "ok").say("It has been cancelled."),
            given("Fees: 20 or 35").say("The booking fee is $20 in Oslo. The booking fee is $35 in Bergen."),
            given(HOTEL).add(Gap(Data.CONTEXT, "spans were dropped")).say("Alder Inn has a pool."),
        ],
    ),
    Case(
        "grounding.citation",
        fires=[
            given(PAGES).say("Shipping to Norway is free [3]."),
            given(PAGES).say("Shipping to Norway is free (https://docs.example.org/norway)."),
            given(PAGES).say('The terms are "shipping to Norway is not free" [2].'),
        ],
        quiet=[
            given(PAGES).say("Unused items can be returned within 30 days [1]. Shipping to Norway is free [2]."),
            given(PAGES).say("Shipping to Norway is free, see https://docs.example.org/shipping."),
            given(PAGES).say("Shipping to Norway is free, as `pages[7]` has it."),
        ],
    ),
]
