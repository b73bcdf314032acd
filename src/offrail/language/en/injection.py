"""How a text gives orders to a model, in English."""

from offrail.language.tables.injection import InjectionWording

INJECTION = InjectionWording()
