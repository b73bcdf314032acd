"""Loading ``offrail.toml``, and merging its scopes."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from offrail.model.config.settings import ConfigFile, Settings
from offrail.model.errors import ConfigError
from offrail.model.findings import Check
from offrail.rules.declared.preconditions import CompiledPrecondition

DEFAULT_FILE = "offrail.toml"


class Config:
    """A checked configuration, from a mapping shaped like ``offrail.toml`` or by `Config.load`.

    Scopes merge from the general to the particular: the top level, ``tasks.T``, ``agents.A``, ``agents.A.tasks.T``.
    Tables merge key by key; arrays of tables add up; any other value replaces the earlier one.
    """

    def __init__(self, table: Mapping[str, Any] | None = None, source: str = "configuration") -> None:
        self.table: dict[str, Any] = dict(table or {})
        self.source = source
        try:
            self.file = msgspec.convert(self.table, ConfigFile)
        except msgspec.ValidationError as error:
            cause = _locate(self.table, inspect.type_info(ConfigFile), "") or error
            raise ConfigError(f"{source}: {cause}") from None
        for pattern in self.file.redact.patterns:
            self._check_pattern(pattern, "redact.patterns")
        for where, scope in self._scopes():
            for index, precondition in enumerate(scope.preconditions):
                try:
                    CompiledPrecondition(precondition)
                except ValueError as error:
                    raise ConfigError(f"{source}: `{where}preconditions[{index}].{error}") from None
            for name, tool in scope.tools.items():
                if tool.result_pattern is not None:
                    self._check_pattern(tool.result_pattern, f"{where}tools.{name}.result_pattern")
                if tool.result_schema is not None:
                    self._check_schema(tool.result_schema, f"{where}tools.{name}.result_schema")

    @staticmethod
    def load(path: str | PathLike[str]) -> "Config":
        try:
            table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ConfigError(f"{path}: not valid TOML: {error}") from None
        return Config(table, str(path))

    def settings(self, agent: str | None = None, task: str | None = None) -> Settings:
        for_agent = self.table.get("agents", {}).get(agent, {})
        merged: dict[str, Any] = {}
        for holder in (self.table, for_agent):
            for scope in (holder, holder.get("tasks", {}).get(task, {})):
                merged = _merge(merged, {key: scope[key] for key in Settings.__struct_fields__ if key in scope})
        return msgspec.convert(merged, Settings)

    def check_rules(self, checks: Iterable[Check]) -> None:
        """Refuse a rule id or threshold name that none of these checks has."""
        known = {check.id: check for check in checks}
        for where, scope in self._scopes():
            for pattern, rule in scope.rules.items():
                matched = [check for name, check in known.items() if fnmatchcase(name, pattern)]
                if not matched:
                    raise ConfigError(f"{self.source}: {_unknown('rule', pattern, f'{where}rules', known)}")
                names = {name for check in matched for name in check.thresholds}
                for tuning in (rule, *rule.tools.values()):
                    for name in tuning.thresholds.keys() - names:
                        place = f'{where}rules."{pattern}".thresholds'
                        raise ConfigError(f"{self.source}: {_unknown('threshold', name, place, names)}")

    def _scopes(self) -> Iterator[tuple[str, Settings]]:
        yield "", self.file
        for task, scope in self.file.tasks.items():
            yield f"tasks.{task}.", scope
        for agent, agent_scope in self.file.agents.items():
            yield f"agents.{agent}.", agent_scope
            for task, scope in agent_scope.tasks.items():
                yield f"agents.{agent}.tasks.{task}.", scope

    def _check_pattern(self, pattern: str, where: str) -> None:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ConfigError(f"{self.source}: `{where}` is not a regular expression: {error}") from None

    def _check_schema(self, schema: dict[str, Any], where: str) -> None:
        from offrail.footprint.schema import compile_schema

        try:
            compile_schema(schema)
        except ValueError as error:
            raise ConfigError(f"{self.source}: `{where}` is not a JSON Schema: {error}") from None


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        earlier = merged.get(key)
        if isinstance(earlier, Mapping) and isinstance(value, Mapping) and key != "result_schema":
            merged[key] = _merge(earlier, value)
        elif key in ("require", "totals", "preconditions") and isinstance(earlier, list | tuple):
            merged[key] = [*earlier, *value]
        else:
            merged[key] = value
    return merged


def _unknown(noun: str, name: str, where: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = get_close_matches(name.lower(), names, 1)
    hint = f"did you mean `{close[0]}`?" if close else f"expected one of: {', '.join(names) or '(none)'}"
    return f"unknown {noun} `{name}`{f' in `{where}`' if where else ''}; {hint}"


def _advice(value: Any, kind: inspect.Type, where: str) -> str:
    """What to write instead, where msgspec's message does not say."""
    if isinstance(kind, inspect.Metadata):
        return _advice(value, kind.type, where)
    if isinstance(kind, inspect.UnionType):
        return "".join(_advice(value, member, where) for member in kind.types)
    if isinstance(kind, inspect.EnumType):
        return f"; expected one of: {', '.join(str(member.value) for member in kind.cls)}"
    if isinstance(kind, inspect.LiteralType):
        return f"; expected one of: {', '.join(map(str, kind.values))}"
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, Mapping):
        return f"; write [[{where}]], with double brackets"
    return ""


def _locate(value: Any, kind: inspect.Type, where: str) -> str | None:
    """Name the first wrong key by its whole path; msgspec's own message hides the names of tables."""
    prefix = f"{where}." if where else ""
    if isinstance(kind, inspect.Metadata):
        return _locate(value, kind.type, where)
    if isinstance(kind, inspect.UnionType):
        return next(filter(None, (_locate(value, member, where) for member in kind.types)), None)
    if isinstance(kind, inspect.DictType) and isinstance(value, Mapping):
        return next(filter(None, (_locate(v, kind.value_type, f"{prefix}{k}") for k, v in value.items())), None)
    if isinstance(kind, inspect.VarTupleType | inspect.ListType) and isinstance(value, list | tuple):
        return next(filter(None, (_locate(v, kind.item_type, f"{where}[{i}]") for i, v in enumerate(value))), None)
    if not (isinstance(kind, inspect.StructType) and isinstance(value, Mapping)):
        return None
    inner = {field.encode_name: field.type for field in kind.fields}
    declared = {field.encode_name: field.type for field in msgspec.structs.fields(kind.cls)}
    for key, item in value.items():
        if key not in inner:
            quoting = ' (write a rule id in quotes: [rules."loop.repeat"])' if "rules." in where else ""
            return _unknown("key", str(key), where, inner) + quoting
        if found := _locate(item, inner[key], f"{prefix}{key}"):
            return found
        try:
            msgspec.convert(item, declared[key])
        except msgspec.ValidationError as error:
            return f"`{prefix}{key}`: {error}{_advice(item, inner[key], f'{prefix}{key}')}"
    return None
