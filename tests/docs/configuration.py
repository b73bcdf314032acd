"""``python -m tests.docs.configuration`` brings the generated part of docs/configuration.md up to date."""

import json

import msgspec
from msgspec import inspect

from offrail.model.config.settings import ConfigFile
from tests.outside import ROOT

PAGE = ROOT / "docs" / "configuration.md"
MARK = "<!-- Generated from here on. To update: python -m tests.docs.configuration -->\n"
SCOPES = ("agents", "tasks")  # they repeat the other tables, and the page's opening explains them
PLAIN = {
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.StrType: "text",
    inspect.AnyType: "any value",
}


def bare(kind):
    """The type without its description and without "or unset"."""
    if isinstance(kind, inspect.Metadata):
        return bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        members = [member for member in kind.types if not isinstance(member, inspect.NoneType)]
        return bare(members[0]) if len(members) == 1 else inspect.UnionType(tuple(members))
    return kind


def spelt(kind):
    kind = bare(kind)
    if isinstance(kind, inspect.LiteralType | inspect.EnumType):
        values = kind.values if isinstance(kind, inspect.LiteralType) else list(kind.cls)
        return ", ".join(f"`{value}`" for value in values)
    if isinstance(kind, inspect.UnionType):
        return " or ".join(map(spelt, kind.types))
    if isinstance(kind, inspect.CollectionType):
        return f"list of {spelt(kind.item_type)}"
    if isinstance(kind, inspect.DictType):
        return f"table of {spelt(kind.value_type)}"
    return PLAIN[type(kind)]


def table_in(kind, path):
    """The heading, path and type of the table that a key holds, if it holds one."""
    kind = bare(kind)
    if isinstance(kind, inspect.DictType):
        return table_in(kind.value_type, f"{path}.NAME")
    if isinstance(kind, inspect.CollectionType) and isinstance(bare(kind.item_type), inspect.StructType):
        return f"`[[{path}]]`", path, bare(kind.item_type)
    return (f"`[{path}]`", path, kind) if isinstance(kind, inspect.StructType) else None


def default(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return "" if value in (None, (), {}) else f"`{json.dumps(msgspec.to_builtins(value))}`"


def sections(heading, path, kind):
    about = " ".join(kind.cls.__doc__.split()).partition("`: ")[2] if path and kind.cls.__doc__ else ""
    rows, inner = [], []
    for field in kind.fields:
        if not path and field.name in SCOPES:
            continue
        if table := table_in(field.type, f"{path}.{field.encode_name}".lstrip(".")):
            inner.append(table)
        else:
            meaning = field.type.extra_json_schema["description"].replace("|", "\\|")
            rows.append(f"| `{field.encode_name}` | {spelt(field.type)} | {default(field)} | {meaning} |")
    if rows:
        opening = f"{about[0].upper()}{about[1:]}\n\n" if about else ""
        yield f"### {heading}\n\n{opening}| Key | Type | Default | Meaning |\n|---|---|---|---|\n" + "\n".join(rows)
    for table in inner:
        yield from sections(*table)


def current():
    opening = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    reference = "\n\n".join(sections("Top level", "", inspect.type_info(ConfigFile)))
    return f"{opening}{MARK}\n{reference}\n"


if __name__ == "__main__":
    PAGE.write_text(current(), encoding="utf-8")
