"""The words that carry a fact, and those that carry none, in English."""

from offrail.language.tables.grounding import GroundingWording

GROUNDING = GroundingWording()
