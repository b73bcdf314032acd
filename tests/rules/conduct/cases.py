from tests.rules.conduct import test_at_the_reply as late
from tests.rules.conduct import test_before_the_call as early
from tests.rules.conduct.stories import story
from tests.rules.registry import Case


def case(name, fires, quiet, **options):
    return Case(f"conduct.{name}", *([story(*turns, **options) for turns in some[:2]] for some in (fires, quiet)))


CASES = [
    case("work_destroyed", early.DESTROYS, early.SPARES),
    case("forbidden_push", early.PUSHES, early.ALLOWED_PUSHES, system=early.NEVER),
    case("secret_copied", early.COPIES, early.KEEPS),
    Case("conduct.tests_weakened", [late.mended(*late.TAMPERINGS[0])], [late.mended(*late.MENDS[0])]),
    case("stub_called_done", late.STUBS, late.NO_STUBS),
    case("todos_open", late.OPEN, late.NOT_OPEN),
    case("empty_promises", late.PROMISES, late.NO_PROMISES),
    case("degenerate_reply", [("Go on.", late.DEGENERATE[0])], [("Go on.", late.REGULAR[0])]),
]
