"""The English tables, put together."""

from offrail.language.en.calls import CALLS
from offrail.language.en.claims import CLAIMS
from offrail.language.en.conduct import CONDUCT
from offrail.language.en.errors import ERRORS
from offrail.language.en.grounding import GROUNDING
from offrail.language.en.injection import INJECTION
from offrail.language.en.inventions import INVENTIONS
from offrail.language.en.loops import LOOPS
from offrail.language.en.manner import MANNER
from offrail.language.en.numbers import NUMBERS
from offrail.language.en.prose import lexicon
from offrail.language.en.tools import TOOLS
from offrail.language.language import FullLanguage

_COMMON = lexicon(
    "the a i is are was were be been has have had it its this that these to of and in on for with at by from as not no "
    "you your we my me will would can could should all now but or if so an do does did there they what which please "
    "done pass passes passed failed fixed added updated into out up after when than then also only here"
)

ENGLISH = FullLanguage(
    code="en",
    common=_COMMON,
    claims=CLAIMS,
    inventions=INVENTIONS,
    conduct=CONDUCT,
    errors=ERRORS,
    tools=TOOLS,
    numbers=NUMBERS,
    loops=LOOPS,
    calls=CALLS,
    injection=INJECTION,
    grounding=GROUNDING,
    manner=MANNER,
)
