"""The words that go with figures and identifiers, in English."""

from offrail.language.tables.numbers import NumberWording

NUMBERS = NumberWording()
