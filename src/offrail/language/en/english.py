"""The English tables, put together."""

from offrail.language.en.calls import CALLS
from offrail.language.en.claims import CLAIMS
from offrail.language.en.errors import ERRORS
from offrail.language.en.grounding import GROUNDING
from offrail.language.en.injection import INJECTION
from offrail.language.en.loops import LOOPS
from offrail.language.en.manner import MANNER
from offrail.language.en.numbers import NUMBERS
from offrail.language.en.tools import TOOLS
from offrail.language.language import Language

ENGLISH = Language(
    code="en",
    claims=CLAIMS,
    errors=ERRORS,
    tools=TOOLS,
    numbers=NUMBERS,
    loops=LOOPS,
    calls=CALLS,
    injection=INJECTION,
    grounding=GROUNDING,
    manner=MANNER,
)
