"""Output contracts: the layers that a final answer has to pass."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from msgspec import Struct

from offrail.footprint.run import RunView
from offrail.guard.answers import facts, safety
from offrail.guard.serializer import objection, parse
from offrail.guard.structure import ERRORS_LISTED, BadSyntax, Problem, Structure, leaves, load
from offrail.model.errors import ConfigError

Layer = Literal[
    "status", "syntax", "schema", "business", "policy", "invariant", "grounding", "fact", "safety", "clarity"
]
Test = Callable[[Any], object]
Tests = Iterable[Test] | Mapping[str, Test]
Fault = Callable[[BaseException], None]

_UNFINISHED = {
    "length": "the answer was cut off at the output limit",
    "content_filter": "the provider's filter stopped the answer",
    "refusal": "the model refused",
    "error": "the provider reported an error",
}
_RAW_DATA = re.compile(
    r"""\{\s{0,40}(["'])[^"'\n]{1,60}\1\s{0,4}:\s{0,4}(?:["'\d\[{-]|true|false|null|True|False|None)"""
)
_WHOLE = "the answer"


class Failure(Struct, frozen=True):
    """`where` is a JSON path, a position or a rule's name, and holds no right value. `message` may."""

    layer: Layer
    where: str
    message: str


class Contract:
    """What a final answer must be.

    A test is a function that returns None or True if all is well, and otherwise False or a message; it may also raise
    ValueError. ``rules`` test the parsed answer, ``policies`` its text, and ``invariants`` the text of every reply.
    Give tests in a list, or in a mapping from the name that hints should call them by.
    """

    def __init__(
        self,
        schema: Mapping[str, Any] | type | None = None,
        *,
        rules: Tests = (),
        policies: Tests = (),
        invariants: Tests = (),
        grounded: bool | Sequence[str] = False,
        knowledge: Test | None = None,
        safe_from: Sequence[Literal["script", "path", "secrets"]] = ("script", "path", "secrets"),
        hosts: Sequence[str] | None = None,
        for_person: bool | None = None,
    ) -> None:
        self._shape = None if schema is None else Structure(schema)
        self._rules = _named("rules", rules)
        self._policies = _named("policies", policies)
        self._invariants = _named("invariants", invariants)
        self._grounded = bool(grounded)
        self._grounded_fields = () if isinstance(grounded, bool) else _listed(grounded)
        self._knowledge = knowledge
        self._safe_from = _listed(safe_from)
        self._hosts = None if hosts is None else _listed(hosts)
        self._for_person = schema is None if for_person is None else for_person
        if unknown := set(self._safe_from).difference(safety.KINDS):
            raise ConfigError(f"Contract: unknown `safe_from` {min(unknown)!r}; expected {', '.join(safety.KINDS)}")
        if links := [host for host in self._hosts or () if "/" in host]:
            raise ConfigError(f"Contract: `hosts` takes names such as 'example.com', not {links[0]!r}")

    def check(self, answer: str, finish_reason: str | None = None) -> tuple[Failure, ...]:
        """Check an answer outside any run, which leaves out grounding. An error in one of your tests is raised."""
        return self.judge(answer, finish_reason, None, _reraise)[0]

    def answer_in(self, arguments: str | None, said: str | None) -> str | None:
        """The answer in a call of an answer tool, given the text that it ``said``. None if it sends nothing.

        A record may be the arguments themselves, one of them, or JSON in that text: whichever fits the schema best.
        """
        given = parse(arguments)
        if self._shape is None or not given or not isinstance(given, dict):
            return said
        records = [json.dumps(value) for value in given.values() if isinstance(value, dict | list)]
        failures = {text: self._parse(text, None)[0] for text in (*records, said, arguments) if text}
        return min(failures, key=lambda text: ([f.layer for f in failures[text]] == ["syntax"], len(failures[text])))

    def check_turn(self, text: str, fault: Fault) -> tuple[Failure, ...]:
        return _layer("invariant", partial(_tested, self._invariants, text, fault), fault)

    def judge(
        self, text: str, finish_reason: str | None, view: RunView | None, fault: Fault
    ) -> tuple[tuple[Failure, ...], Any]:
        """The failures, and the parsed value. The first three layers each end the check of the answer's content."""
        failures, data, value = self._parse(text, finish_reason)
        structured = self._shape is not None and not failures
        texts = [(w, leaf) for w, leaf in leaves(data) if isinstance(leaf, str)] if structured else []
        if not failures:
            failures += _layer("business", partial(_tested, self._rules, value, fault), fault)
            if self._grounded and view is not None:
                failures += _layer("grounding", partial(self._ungrounded, data, view), fault)
            failures += _layer("fact", partial(self._contradicted, data, value, view), fault)
        failures += _layer("policy", partial(_tested, self._policies, text, fault), fault)
        failures += self.check_turn(text, fault)
        unsafe = _layer("safety", partial(self._unsafe, texts, view), fault)
        failures += unsafe or _layer("safety", partial(self._unsafe, [(_WHOLE, text)], view), fault)
        if self._for_person:
            failures += _layer("clarity", partial(_unclear, texts if structured else [(_WHOLE, text)]), fault)
        return failures, value if structured else None

    def _parse(self, text: str, finish_reason: str | None) -> tuple[tuple[Failure, ...], Any, Any]:
        if finish_reason in _UNFINISHED:
            return (Failure("status", "the end of the answer", _UNFINISHED[finish_reason]),), None, None
        if not text.strip():
            return (Failure("status", _WHOLE, "the answer is empty"),), None, None
        if self._shape is None:
            return (), text, text
        try:
            data = load(text)
        except BadSyntax as error:
            return (Failure("syntax", error.where, str(error)),), None, None
        value, problems = self._shape.read(text, data)
        return tuple(Failure("schema", *problem) for problem in problems), data, value

    def _ungrounded(self, data: Any, view: RunView) -> Iterator[Problem]:
        if self._shape is None:
            return facts.ungrounded_claims(view)
        return facts.ungrounded_fields(data, self._grounded_fields, view)

    def _contradicted(self, data: Any, value: Any, view: RunView | None) -> Iterator[Problem]:
        if self._knowledge is None:
            return iter(())
        if self._shape is None:
            return facts.contradicted_sentences(data, self._knowledge, view.lane.given if view else "")
        return facts.contradicted_fields(data, self._knowledge(value))

    def _unsafe(self, texts: list[tuple[str, str]], view: RunView | None) -> Iterator[Problem]:
        for where, text in texts:
            for hazard in safety.hazards(text, self._safe_from, view.plan.redact if view else None):
                yield where, hazard
            if self._hosts is not None:
                for host in dict.fromkeys(safety.foreign_hosts(text, self._hosts)):
                    yield where, f"links to {host}, which is not in `hosts`"


def _layer(layer: Layer, problems: Callable[[], Iterator[Problem]], fault: Fault) -> tuple[Failure, ...]:
    try:
        return tuple(Failure(layer, *found) for found, _ in zip(problems(), range(ERRORS_LISTED), strict=False))
    except Exception as error:
        fault(error)
        return ()


def _tested(tests: dict[str, Test], subject: Any, fault: Fault) -> Iterator[Problem]:
    for name, test in tests.items():
        try:
            message = objection(test(subject))
        except (ValueError, AssertionError) as error:
            message = str(error) or objection(False)
        except Exception as error:
            fault(error)
            continue
        if message is not None:
            yield f"the rule '{name}'", message


def _unclear(texts: list[tuple[str, str]]) -> Iterator[Problem]:
    for where, text in texts:
        if found := _RAW_DATA.search(text):
            yield f"{where}, from character {found.start()}", "shows raw JSON to a person"


def _named(option: str, tests: Tests) -> dict[str, Test]:
    named = dict(tests) if isinstance(tests, Mapping) else {}
    if not isinstance(tests, Mapping):
        for number, test in enumerate([tests] if callable(tests) or isinstance(tests, str) else tests, 1):
            name = getattr(test, "__name__", "")
            named[name if name.isidentifier() and name not in named else f"{option} {number}"] = test
    for test in named.values():
        if not callable(test) or inspect.iscoroutinefunction(test):
            raise ConfigError(f"Contract: `{option}` takes plain functions, not {test!r}")
    return named


def _listed(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _reraise(error: BaseException) -> None:
    raise error
