"""A language, as its tables of wording."""

from msgspec import Struct

from offrail.language.tables.calls import CallWording
from offrail.language.tables.claims import ClaimWording
from offrail.language.tables.errors import ErrorWording
from offrail.language.tables.grounding import GroundingWording
from offrail.language.tables.injection import InjectionWording
from offrail.language.tables.loops import LoopWording
from offrail.language.tables.manner import MannerWording
from offrail.language.tables.numbers import NumberWording
from offrail.language.tables.tools import ToolWording


class Language(Struct, frozen=True, kw_only=True, eq=False):
    code: str  # ISO 639-1
    claims: ClaimWording
    errors: ErrorWording
    tools: ToolWording
    numbers: NumberWording
    loops: LoopWording
    calls: CallWording
    injection: InjectionWording
    grounding: GroundingWording
    manner: MannerWording
