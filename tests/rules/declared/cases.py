"""Declared contracts, broken and kept."""

from offrail.model.events import Data, Gap
from tests.rules.registry import Case
from tests.script import ScriptedRun

ORDER = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number", "minimum": 0}}}
RESULTS = {
    "tools": {
        "get_order": {"result_schema": ORDER},
        "price_*": {"result_pattern": r"\$\d+"},
        "get_code": {"result_schema": {"type": "string"}},
    }
}
TOTALS = {"totals": [{"terms": {"flight": 1, "hotel.rooms.rate": 2}}]}


def trip(lane=""):
    story = ScriptedRun().call("flight", {"leg": 1}, "Flight 7: $300").call("flight", {"leg": 2}, "$150", lane=lane)
    return story.call("hotel", {}, {"rooms": [{"rate": 40}, {"rate": "60.00"}]})


REFUNDS = {
    "preconditions": [
        {
            "tool": "refund",
            "records": {"order": {"key": "order_id"}},
            "condition": "order.state == 'delivered' && args.amount <= order.total",
            "message": "Only delivered orders are refunded, and at most in full.",
        }
    ]
}


def refund(amount=10, order="A1", **record):
    found = {"order_id": "A1", "state": "delivered", "total": 40} | record
    story = ScriptedRun("Refund A1 and B2.").call("get_order", {"order_id": "A1"}, found)
    return story.call("refund", {"order_id": order, "amount": amount}, {"ok": True})


CASES = [
    Case(
        "contract.precondition",
        fires=[refund(41), refund(state="shipped")],
        quiet=[refund(40), refund(39.5), refund(500, order="B2")],
        config=REFUNDS,
    ),
    Case(
        "contract.result",
        fires=[
            ScriptedRun().call("get_order", {}, {"total": -1}),
            ScriptedRun().call("get_order", {}, {"sum": 1}),
            ScriptedRun().call("get_order", {}, "<html>maintenance</html>"),
            ScriptedRun().call("price_desk", {}, "$310 or so"),
        ],
        quiet=[
            ScriptedRun().call("get_order", {}, {"total": 3}).call("price_desk", {}, "$310\r\n").say("Thanks."),
            ScriptedRun().call("get_order", {}, "Error: no such order").say("I could not find it."),
            ScriptedRun().call("get_order", {}, None).call("get_code", {}, "42").say("Thanks."),
        ],
        config=RESULTS,
    ),
    Case(
        "contract.missing_call",
        fires=[
            ScriptedRun().say("Sunny."),
            ScriptedRun().call("weather", {"city": "a"}, "sun").call("weather", {"city": "a"}, "sun").say("Sunny."),
            ScriptedRun()
            .call("weather", {"city": "a"}, "sun")
            .call("weather", {"city": "b"}, "Error: x")
            .say("Sunny."),
        ],
        quiet=[
            ScriptedRun()
            .call("weather", {"city": "a"}, "sun")
            .call("weather", {"city": "b"}, "sun", lane="b")
            .say("Sun."),
            ScriptedRun().call("weather", None, "sun").call("weather", None, "sun").say("Sunny."),
            ScriptedRun().add(Gap(Data.CALLS, "tool capture is off")).say("Sunny."),
        ],
        config={"require": [{"tool": "weather", "min": 2}]},
    ),
    Case(
        "contract.extra_call",
        fires=[
            ScriptedRun().call("refund", {"id": 1}, "ok").call("refund", {"id": 2}, "ok"),
            ScriptedRun().batch(("refund", {"id": 1}, "ok"), ("refund", {"id": 2}, "ok")),
        ],
        quiet=[ScriptedRun().call("refund", {"id": 1}, "Error: x").call("refund", {"id": 2}, "ok").say("Thanks.")],
        config={"require": [{"tool": "refund", "min": 0, "max": 1}]},
    ),
    Case(
        "contract.order",
        fires=[
            ScriptedRun().call("refund", {}, "ok").call("get_order", {}, "an order"),
            ScriptedRun().call("get_order", {}, "Error: x").call("refund", {}, "ok"),
            ScriptedRun().batch(("get_order", {}, "an order"), ("refund", {}, "ok")),
        ],
        quiet=[
            ScriptedRun().call("get_order", {}, "an order", lane="clerk").call("refund", {}, "ok").say("Thanks."),
            ScriptedRun().say("Which order?"),
        ],
        config={"require": [{"tool": "refund", "min": 0, "after": ["get_order"]}]},
    ),
    Case(
        "contract.total",
        fires=[
            trip().say("The total is $550."),
            trip().say("Have a good trip."),
            trip().call("flight", {"leg": 3}, "sold out").say("The total is $650."),
        ],
        quiet=[
            trip().say("The total is $650.00."),
            trip().say("The total for 2 nights is 650."),
            trip("agent").say("It is $650.").user("Thanks.").say("You are welcome."),
            trip().call("flight", {"leg": 2}, "$170").say("The total is $670."),
            trip().call("flight", {"leg": 3}, None).say("The total is $999."),
            ScriptedRun().say("Where to?"),
        ],
        config=TOTALS,
    ),
]
