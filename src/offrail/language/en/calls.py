"""The wording of arguments, results and unfinished replies, in English."""

from offrail.language.tables.calls import CallWording

CALLS = CallWording()
