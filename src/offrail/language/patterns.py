"""Regular expressions that are compiled when they are first used, since most programs use few of them."""

import re
from functools import cached_property
from typing import Any, cast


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


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """In place of `re.compile`. Call its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", LazyPattern(pattern, flags))
