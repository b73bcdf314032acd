"""Regular expressions that are compiled when they are first used, since most programs use few of them."""

import re
import sys
from functools import cached_property
from typing import Any, cast

from offrail.language.cues import cues_in


class _Method:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: "LazyPattern", owner: type) -> Any:
        method = instance.__dict__[self._name] = getattr(instance.compiled, self._name)
        return method


class LazyPattern:
    search, match, fullmatch = _Method(), _Method(), _Method()
    finditer, findall, split, sub = _Method(), _Method(), _Method(), _Method()

    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self._flags)


class CuedPattern:
    """Alternatives are tried at every character, so it pays to rule them all out first."""

    def __init__(self, pattern: LazyPattern, cues: tuple[str, ...]) -> None:
        self.plain, self.cues = pattern, cues

    def search(self, text: str, start: int = 0, end: int = sys.maxsize) -> Any:
        return self.plain.search(text, start, end) if cues_in(text[start:end], self.cues) else None

    def findall(self, text: str) -> Any:
        return self.plain.findall(text) if cues_in(text, self.cues) else []

    def finditer(self, text: str) -> Any:
        return self.plain.finditer(text) if cues_in(text, self.cues) else iter(())


def regex(pattern: str, flags: int = 0, cues: tuple[str, ...] = ()) -> re.Pattern[str]:
    """In place of `re.compile`. Call its methods: the functions of `re` do not take it.

    Every match must hold one of the ``cues``, if there are any. Such a pattern is only for searching a `Text`.
    """
    lazy = LazyPattern(pattern, flags)
    return cast("re.Pattern[str]", CuedPattern(lazy, cues) if cues else lazy)
