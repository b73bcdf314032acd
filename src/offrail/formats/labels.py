"""Label files: JSON Lines, a JSON array or CSV, with `id`, `failed` or `success`, and some optional fields."""

import csv
import io
import re
from collections.abc import Iterator
from os import PathLike
from typing import Any

import msgspec

from offrail.model.errors import InputError
from offrail.model.labels import Label

LIMIT_BYTES = 256 * 2**20

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_OUTCOMES = ("failed", "success")
_ENVELOPE = re.compile(r'\s*\{\s*"items"\s*:\s*\[\s*(?:\{|\]\s*\})')  # the body that /v1/outcomes takes
_DELIMITERS = ",;\t"
_ONSET_DIGITS = 12


def read_labels(path: str | PathLike[str], may_be_empty: bool = False) -> dict[str, Label]:
    """By run id."""
    try:
        with open(path, "rb") as file:
            content = file.read(LIMIT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > LIMIT_BYTES:
        raise InputError(f"{path}: a label file is at most {LIMIT_BYTES // 2**20} MiB")
    labels = parse_labels(content, str(path))
    if not labels and not may_be_empty:
        raise InputError(f"{path}: it holds no labels")
    return labels


def parse_labels(content: bytes, source: str) -> dict[str, Label]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{source}: not UTF-8 text; save it as UTF-8") from None
    labels: dict[str, Label] = {}
    for place, row in _rows(text, source):
        name, label, reported = _label(row, place)
        if not reported and labels.get(name, label) != label:
            raise InputError(f"{place}: the run {name} has another label earlier in the file")
        labels[name] = label
    return labels


def _rows(text: str, path: str) -> Iterator[tuple[str, Any]]:
    opening = text.lstrip()[:1]
    place = path
    try:
        if opening == "[":
            yield from ((f"{path}[{index}]", row) for index, row in enumerate(msgspec.json.decode(text)))
        elif _ENVELOPE.match(text):
            items = msgspec.json.decode(text, type=dict[str, Any])["items"]
            yield from ((f"{path}: items[{index}]", row) for index, row in enumerate(items))
        elif opening == "{":
            for number, line in enumerate(io.StringIO(text, newline=None), 1):
                place = f"{path}:{number}"
                if line.strip():
                    yield place, msgspec.json.decode(line)
        else:
            delimiter = max(_DELIMITERS, key=text.lstrip().partition("\n")[0].count)
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            rows = (row for row in reader if any(cell.strip() for cell in row))
            header = next(rows, ["id"])
            if "id" not in (name.strip().lower() for name in header):
                raise InputError(f"{path}:{reader.line_num}: the first row must name the columns, such as id,failed")
            yield from ((f"{path}:{reader.line_num}", dict(zip(header, row, strict=False))) for row in rows)
    except (msgspec.DecodeError, RecursionError, csv.Error) as error:
        raise InputError(f"{place}: {error}") from None


def _label(row: Any, place: str) -> tuple[str, Label, bool]:
    """The last says that it is given as `success`, the form of a log of reports, where the newest counts."""
    if not isinstance(row, dict):
        raise InputError(f"{place}: a label is an object with `id` and `failed`")
    cells = {key.strip().lower(): "" if value is None else str(value).strip() for key, value in row.items()}
    said = {name: _TRUTH.get(cells[name].lower().removesuffix(".0")) for name in _OUTCOMES if cells.get(name)}
    given = sorted(said, key=lambda name: said[name] is None)
    if not cells.get("id") or not given:
        missing, fields = "failed" if cells.get("id") else "id", "`id`, `failed` and perhaps `group`, `onset`, `kind`"
        raise InputError(f"{place}: `{missing}` is missing; a label has {fields}")
    truth = said[given[0]]
    if truth is None:
        raise InputError(f"{place}: `{given[0]}` is true or false, not {cells[given[0]][:40]!r}")
    failed = truth is (given[0] == "failed")
    onset = cells.get("onset", "").removesuffix(".0")
    if onset and not (onset.isdecimal() and len(onset) <= _ONSET_DIGITS):
        raise InputError(f"{place}: `onset` is a step, counted from 0, not {onset[:40]!r}")
    label = Label(failed, int(onset) if onset else None, cells.get("kind") or None, cells.get("group") or None)
    return cells["id"], label, given[0] == "success"
