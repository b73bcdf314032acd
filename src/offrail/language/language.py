"""A language, as its tables of wording."""

from msgspec import Struct

from offrail.language.tables.calls import CallWording
from offrail.language.tables.claims import ClaimWording
from offrail.language.tables.conduct import ConductWording
from offrail.language.tables.errors import ErrorWording
from offrail.language.tables.grounding import GroundingWording
from offrail.language.tables.injection import InjectionWording
from offrail.language.tables.inventions import InventionWording
from offrail.language.tables.loops import LoopWording
from offrail.language.tables.manner import MannerWording
from offrail.language.tables.numbers import NumberWording
from offrail.language.tables.tools import ToolWording


class Language(Struct, frozen=True, kw_only=True, eq=False):
    """Told from others by its ``script``, a pattern for one character, or else by its words."""

    code: str  # ISO 639-1
    script: str = ""
    common: frozenset[str] = frozenset()
    endings: tuple[str, ...] = ()  # of words, for a text too short to have a common one
    claims: ClaimWording


class FullLanguage(Language, frozen=True, kw_only=True, eq=False):
    """A language with every topic. Tools are named, and report their errors, in it."""

    inventions: InventionWording
    conduct: ConductWording
    errors: ErrorWording
    tools: ToolWording
    numbers: NumberWording
    loops: LoopWording
    calls: CallWording
    injection: InjectionWording
    grounding: GroundingWording
    manner: MannerWording
