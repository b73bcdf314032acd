"""The languages that offrail reads."""

from offrail.language.en.english import ENGLISH

LANGUAGES = (ENGLISH,)
