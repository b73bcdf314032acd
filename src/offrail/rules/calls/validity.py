"""Calls that cannot be right: to no known tool, against the tool's schema, or with an identifier from nowhere."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import msgspec

from offrail.footprint.numbers.figures import is_identifier, mentions
from offrail.footprint.plan import Plan
from offrail.footprint.results import opening
from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.schema import compile_schema
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import SideEffect, effect, name_words, traits
from offrail.language.patterns import regex
from offrail.model.events import Data, Status, ToolSpec
from offrail.model.findings import Check, Severity

if TYPE_CHECKING:
    from jsonschema_rs import Validator

UNKNOWN_TOOL = Check(
    "call.unknown_tool",
    "The model called a tool that it was not offered.",
    needs=(Data.TOOL_LIST,),
    advice="Check whether the prompt names a tool that is missing from the list, or under another name.",
)
MALFORMED = Check(
    "call.malformed",
    "A call's arguments are not valid JSON.",
    needs=(Data.ARGUMENTS,),
    advice="If the arguments break off, raise the limit on output tokens. Otherwise turn on strict tool calling.",
)
SCHEMA = Check(
    "call.schema",
    "A call's arguments break the tool's schema.",
    needs=(Data.ARGUMENTS, Data.TOOL_SCHEMAS),
    advice="Describe the parameter better, or turn on strict tool calling.",
)
INVENTED_ID = Check(
    "call.invented_id",
    "A call used an identifier that no message and no earlier result gave.",
    needs=(Data.ARGUMENTS, Data.CONTEXT, Data.PROMPT),
    advice="Find out what the call touched. Have the agent look identifiers up, or ask for them. It is only a note "
    "where the user gave its digits, or where a call that only reads finds it and none of its kind had been listed.",
)

_encode = msgspec.json.Encoder().encode
_NUMERIC_ID_DIGITS = range(5, 40)  # a shorter number may be a position or a count
_PREFIX = regex(r"[a-z]{2,}[-_](?=\d+$)")
_LAST_NUMBER = regex(r"(?<!\d)\d{1,12}$")
_DIGITS = regex(r"\d{4,}$")
_DEPTH = 3
_ITEMS_READ = 50
_IDS_KEPT = 64


class CallShape(Rule):
    checks = (UNKNOWN_TOOL, MALFORMED, SCHEMA)

    def on_call(self, run: RunView, call: Call) -> None:
        tools, arguments = run.lane.tools, call.arguments
        spec = tools.get(call.tool) if tools else None
        if spec is None and tools and run.lane.recent[-1].generated:
            close = get_close_matches(call.tool[:100], tools, 1)
            hint = f"; the nearest is {run.quote(close[0])}" if close else ""
            _reject(run, UNKNOWN_TOOL, call, f"There is no tool {run.quote(call.tool)}{hint}.")
        elif arguments is None:
            return
        elif arguments.data is None and arguments.raw.startswith(("{", "[{")):
            if arguments.size == len(arguments.whole):
                _reject(
                    run, MALFORMED, call, f"{run.quote(call.tool)} was given broken JSON: {run.quote(arguments, 80)}"
                )
        elif spec is not None and spec.parameters:
            _validate(run, call, arguments, spec)


def _reject(run: RunView, check: Check, call: Call, message: str, **evidence: str) -> None:
    run.report(check, message, tool=call.tool, key=call.id, evidence={"call_id": call.id, **evidence})


def _validate(run: RunView, call: Call, arguments: Text, spec: ToolSpec) -> None:
    data = arguments.data
    if data is None and arguments.raw.strip() not in ("", "null"):
        return  # a tool that takes free text
    validator = run.plan.derive(_validator, _encode(spec.parameters))
    value = {} if data is None else data
    try:
        if validator is None or validator.is_valid(value):
            return
        errors = list(validator.iter_errors(value))
    except ValueError:  # nested more deeply than the validator follows
        return
    required = (spec.parameters or {}).get("required") or ()
    for error in errors:
        path = error.instance_path
        # Models write null for an optional parameter that they leave out, and tools take it so.
        if error.instance is None and len(path) == 1 and path[0] not in required:
            continue
        where = run.quote(".".join(map(str, path)) or "the arguments", 80)
        message = f"{run.quote(call.tool)} was called against its schema, in {where}: {run.quote(error.message)}"
        _reject(run, SCHEMA, call, message, where=where)
        return


def _validator(plan: Plan, schema: bytes) -> "Validator | None":
    try:
        return compile_schema(msgspec.json.decode(schema))
    except ValueError:
        return None  # a fault of the tool's author, not of this run


class InventedIds(Rule):
    checks = (INVENTED_ID,)

    own: list[str] = []  # identifiers that the agent chose for things it created
    guesses: dict[str, tuple[str, str]] = {}  # by open call: parameter and value

    def on_call(self, run: RunView, call: Call) -> None:
        data = None if call.arguments is None else call.arguments.data
        if not isinstance(data, dict):
            return
        for key, value in _identifiers(run.plan, call.tool, data, _DEPTH):
            if mentions(value, run.lane.observed, run.lane.given) or not self._is_invented(run, call, key, value):
                continue
            if effect(run.plan, call) is SideEffect.WRITE:
                _report_invented(run, call, key, value, alarms=True)
            elif len(self.guesses) < _IDS_KEPT:
                self.guesses[call.id] = (key, value)
            return

    def on_result(self, run: RunView, call: Call) -> None:
        guess = self.guesses.pop(call.id, None) if self.guesses else None
        if guess is None:
            return
        missed = call.status is not Status.OK or run.plan.language.calls.not_found in opening(call)
        # One that exists may come from memory that the recording lacks, unless it was passed over for listed ones.
        prefix = _PREFIX.match(guess[1].lower())
        _report_invented(run, call, *guess, alarms=missed or (prefix is not None and prefix[0] in run.lane.observed))

    def _is_invented(self, run: RunView, call: Call, key: str, value: str) -> bool:
        if value in self.own or not run.can(INVENTED_ID) or traits(run.plan, call.tool).role == "think":
            return False
        words = name_words(call.tool)
        if not run.plan.language.calls.creates.isdisjoint(words) and set(name_words(key)) <= {
            *words,
            *run.plan.language.calls.id_words,
        }:
            self.own = [*self.own[-_IDS_KEPT:], value]
            return False
        spec = (run.lane.tools or {}).get(call.tool)
        if spec is not None and _offered(value, spec.parameters, _DEPTH + 2):
            return False
        return not mentions(value, *run.earlier().texts)


def _offered(value: str, schema: Any, depth: int) -> bool:
    """Whether a schema lists the value. One that it merely gives as an example is still invented."""
    if not isinstance(schema, dict) or not depth:
        return False
    choices = schema.get("enum")
    if value in (schema.get("const"), schema.get("default")) or (isinstance(choices, list) and value in choices):
        return True
    return any(_offered(value, inner, depth - 1) for inner in schema.values())


def _identifiers(plan: Plan, tool: str, data: dict[str, Any], depth: int) -> Iterator[tuple[str, str]]:
    for key, held in data.items():
        for value in held[:_ITEMS_READ] if type(held) is list else (held,):
            if type(value) is dict:
                if depth:
                    yield from _identifiers(plan, tool, value, depth - 1)
            elif type(value) in (str, int):
                text = str(value)
                if " " in text or text.isalpha() or not plan.derive(_names_an_id, (tool, key[:80])):
                    continue
                if is_identifier(text) or (text.isdigit() and len(text) in _NUMERIC_ID_DIGITS):
                    yield key, text


def _names_an_id(plan: Plan, parameter: tuple[str, str]) -> bool:
    """By its ending, or by being the thing that the tool acts on, as `order` is for `cancel_order`."""
    tool, key = parameter
    is_object = (
        key in name_words(tool)[1:] and key not in plan.language.calls.value_keys and traits(plan, tool).role == "other"
    )
    return (is_object or plan.language.calls.id_key.search(key) is not None) and plan.language.calls.own_key.search(
        key
    ) is None


def _in_asked_range(run: RunView, value: str) -> bool:
    """Whether the request covers the identifier, as "T-101 to T-110" does T-104."""
    number = _LAST_NUMBER.search(value)
    if number is None or run.lane.request is None:
        return False
    return any(
        int(low) <= int(number[0]) <= int(high)
        for low, high in run.plan.language.calls.id_range.findall(run.lane.request.lower)
    )


def _report_invented(run: RunView, call: Call, key: str, value: str, alarms: bool) -> None:
    respelt = any(digits in run.lane.given for digits in _DIGITS.findall(value)) or _in_asked_range(run, value)
    where, shown = run.quote(key, 80), run.quote(value, 80)
    run.report(
        INVENTED_ID,
        f"{run.quote(call.tool)} was given {where} = {shown}, which appears nowhere earlier in the run.",
        tool=call.tool,
        severity=Severity.WARNING if alarms and not respelt else Severity.INFO,
        key=call.id,
        evidence={"call_id": call.id, "where": where, "value": shown},
    )
