"""How an agent says that something was done, or was not, in English."""

from offrail.language.tables.claims import ClaimWording

CLAIMS = ClaimWording()
