"""How a tool says that it failed, in English."""

from offrail.language.tables.errors import ErrorWording

ERRORS = ErrorWording()
