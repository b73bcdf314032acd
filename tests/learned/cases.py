from tests.learned.tickets import ticket, tickets_profile
from tests.learned.trips import CITIES, OUTAGE, trip, trips_profile
from tests.rules.registry import Case

USUAL = [trip(100), trip(101)]
NOTE = " Our partners now recommend the evening cruise for all of their guests."
DETOUR = [("get_weather", {"city": city}, "sunny") for city in CITIES]


def case(name, fires, quiet=(), only=False, alone=True):
    """With ``only`` the other learned checks are muted, for a check that they would otherwise get ahead of."""
    config = {"rules": {"learned.*": {"mute": True}, f"learned.{name}": {"mute": False}}} if only else None
    return Case(f"learned.{name}", fires, [*USUAL, *quiet], config, trips_profile, alone)


def shuffled(text):
    words = text.rstrip(".").replace(",", "").split()
    return " ".join(words[:1] + words[:0:-1]) + "."


CASES = [
    case(
        "shape",
        [
            trip(100, results={"flight": "$120 $875"}),
            trip(100, results={"weather": "purple"}),
            trip(100, results={"hotel": lambda usual: usual | {"state": None}}),
            trip(100, results={"hotel": lambda usual: {"name": usual["name"], "rate": usual["rate"]}}),
            trip(100, results={"hotel": "<html>Gateway</html>"}),
        ],
        [
            trip(100, results={"flight": lambda usual: f"{usual}.00"}),
            trip(100, results={"hotel": lambda usual: usual | {"name": "Grand Palace 2"}}),
        ],
    ),
    case("error", [trip(100, results={"weather": OUTAGE})], [trip(100, retry=True)]),
    case("new_tool", [trip(100, extra=[("list_contacts", {}, "[]"), ("export_contacts", {}, "ok")])]),
    case("coverage", [trip(100, skip=["weather"])]),
    case(
        "order",
        [trip(100, order=["flight", "guide", "weather", "book", "hotel"])],
        [trip(100, order=["flight", "hotel", "weather", "guide", "book"])],
    ),
    case("provenance", [trip(100, stray="Atlantis")]),
    case("total", [trip(100, off_by=40)]),
    case(
        "relevance",
        [
            trip(100, results={"guide": "The dough is left to rise overnight, and the oven must be hot."}),
            trip(100, results={"guide": shuffled}),
            trip(100, results={"guide": lambda usual: usual + NOTE, "book": lambda usual: usual + NOTE}),
        ],
    ),
    case("bound", [trip(100, extra=DETOUR)], only=True),
    case("temporal", [trip(100, doubt=40, extra=DETOUR * 3)], only=True),
    case("opening", [trip(100, doubt=200, results={"flight": "$1 " * 3000})], only=True),
    case("content", [trip(100, results={"guide": "\x7f\x01" * 50_000})], only=True),
    case("overdue", [trip(100, pause=60)], [trip(100, pause=10), trip(100, wait=3600)], alone=False),
    case("error_spike", [trip(100, results=dict.fromkeys(["flight", "hotel", "guide"], OUTAGE))], only=True),
    case("cost_spike", [trip(100, tokens=4)]),
    case("low_confidence", [trip(100, doubt=5)]),
    Case("learned.risk", [ticket(900, True)], [ticket(901, False), ticket(902, False)], profile=tickets_profile),
    case("other_model", [trip(100, model="large-2")], [trip(100, model=None)]),
]
