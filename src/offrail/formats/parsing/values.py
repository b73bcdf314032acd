"""Single values as recorders write them: loose JSON, names, numbers and times."""

import json
import math
from datetime import UTC, datetime
from typing import Any

import msgspec

from offrail.formats.parsing.limits import TOO_DEEP
from offrail.model.errors import InputError

NAME_CHARS = 256
LARGEST_COUNT = 2**48  # far above any real count, and sums still fit a database's integer
_LATEST_SECONDS = 1e11  # a larger epoch time is in a finer unit

# What a reader raises on a document whose values have unexpected types.
MISSHAPEN = (InputError, AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)

_from_iso = datetime.fromisoformat
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode


def parse(document: bytes | str) -> Any:
    """JSON, and what Python's own encoder adds to it: NaN becomes null and a lone surrogate a question mark."""
    cut_off = False
    try:
        try:
            return _decode(document)
        except ValueError as strict:
            cut_off = "truncated" in str(strict)
            loose = json.loads(document, parse_constant=lambda _: None, strict=False)
            return json.loads(json.dumps(loose, ensure_ascii=False).encode("utf-8", "replace"))
    except json.JSONDecodeError as error:
        place = f"column {error.colno}" if error.lineno == 1 else f"line {error.lineno}, column {error.colno}"
        if cut_off or error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
            raise InputError("the JSON is cut off, as when a file is still being written") from None
        raise InputError(f"not valid JSON at {place}: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text: it has another encoding, or is cut off within a character") from None
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def embedded(value: Any) -> Any:
    """The object or array that a string spells, and any other value as it is."""
    if isinstance(value, str) and value[:16].lstrip()[:1] in ("{", "["):
        try:
            return parse(value)
        except InputError:
            pass
    return value


def unquoted(field: Any) -> Any:
    """Some exports spell a value as a string, and then that string as JSON again."""
    if isinstance(field, str) and len(field) > 1 and field[0] == field[-1] == '"':
        try:
            return parse(field)
        except InputError:
            pass
    return field


def spell(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    try:
        return _encode(value).decode()
    except (UnicodeEncodeError, TypeError):
        return json.dumps(value, default=str, skipkeys=True)


def mapping(value: Any) -> dict[str, Any]:
    """An object, perhaps spelt as a string; empty for anything else."""
    value = embedded(value)
    return value if isinstance(value, dict) else {}


def first(source: dict[str, Any], *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        value = source.get(key)
        if value is not None:
            return value
    return None


def label(value: Any) -> str | None:
    """A name or id that any database can hold, or None for an empty one."""
    if value is None or value == "":
        return None
    return (value if type(value) is str else spell(value))[:NAME_CHARS].replace("\0", "\ufffd")


def number(value: Any) -> float | None:
    """A finite number, perhaps spelt as a string."""
    if value is None:
        return None
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: Any) -> int:
    if not value:
        return 0
    amount = value if type(value) is int else int(number(value) or 0)
    return amount if 0 <= amount < LARGEST_COUNT else 0


def seconds(timestamp: Any) -> float | None:
    """ISO 8601, in UTC unless it says otherwise, or an epoch time in seconds or a finer unit."""
    if timestamp is None or timestamp == "":
        return None
    if isinstance(timestamp, str):
        try:
            if timestamp[-1] == "Z" and (moment := _from_iso(timestamp)).tzinfo:  # as nearly every log has it
                return moment.timestamp()
        except ValueError:
            pass
        try:
            moment = _from_iso(timestamp.upper().removesuffix(" UTC").strip())
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            pass
    epoch = number(timestamp)
    if epoch is None:
        raise InputError(f"the timestamp {spell(timestamp)[:40]!r} is not ISO 8601, such as 2026-01-31T09:30:00Z")
    while abs(epoch) > _LATEST_SECONDS:
        epoch /= 1000
    return epoch


def explain(error: Exception) -> str:
    """One of `MISSHAPEN` as a cause that a person can act on."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    return f"a field has the wrong type ({error})"
