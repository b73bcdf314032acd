"""How an answer refuses, asks or hedges, in English."""

from offrail.language.tables.manner import MannerWording

MANNER = MannerWording()
