"""Exports that are tables, with each row as a record: Langfuse's CSV and LangSmith's Parquet."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import IO

from msgspec import json

from offrail.formats.parsing.limits import DOCUMENT_BYTES
from offrail.formats.parsing.values import unquoted
from offrail.model.errors import InputError

_COLUMNS = {
    name.lower(): name
    for name in (
        *("id", "traceId", "type", "name", "startTime", "endTime", "parentObservationId", "traceName", "sessionId"),
        *("input", "output", "metadata", "level", "statusMessage", "model", "providedModelName"),
        *("usageDetails", "inputUsage", "outputUsage", "totalCost", "calculatedTotalCost"),
    )
}
_COSTS = ("totalCost", "calculatedTotalCost")  # a spreadsheet may have given them a decimal comma
_NULLS = ("\\N", "null", "NULL")
_SEPARATORS = ",;\t|"
_TITLE_LINES = 10  # that may stand above the header
_PARQUET_ROWS = 256  # in memory at once


def _column(heading: str) -> str:
    return _COLUMNS.get(re.sub(r"[\W_]", "", heading).lower(), heading)


def csv_header(head: bytes) -> tuple[int, str] | None:
    """The lines above the header, and the separator, if a file begins as a table of traces or observations."""
    for above, line in enumerate(head.splitlines()[:_TITLE_LINES]):
        text = line.decode("utf-8", "replace")
        separator = max(_SEPARATORS, key=text.count)
        columns = set(map(_column, text.split(separator)))
        if columns >= {"id", "traceId", "startTime"} or columns >= {"id", "sessionId", "input", "output"}:
            return above, separator
    return None


def csv_rows(stream: IO[bytes], above: int, separator: str) -> Iterator[tuple[bytes, str]]:
    """Each row as JSON, with its place."""
    csv.field_size_limit(DOCUMENT_BYTES)
    lines = io.TextIOWrapper(stream, "utf-8-sig", newline="")
    rows = csv.reader(itertools.islice(lines, above, None), delimiter=separator, skipinitialspace=True)
    odd = first_odd = 0
    try:
        header = [_column(heading) for heading in next(rows)]
        if "traceId" not in header:
            raise InputError("this Langfuse table of traces comes without their observations; export those instead")
        for row in rows:
            cells = {name: unquoted(cell.strip()) for name, cell in zip(header, row, strict=False) if cell.strip()}
            cells = {name: cell for name, cell in cells.items() if cell not in _NULLS}
            if len(row) >= len(header) and cells.keys() >= {"id", "traceId", "type"}:
                cells.update((name, cells[name].replace(",", ".")) for name in _COSTS if name in cells)
                yield json.encode(cells), f":{rows.line_num + above}"
            elif cells:
                odd, first_odd = odd + 1, first_odd or rows.line_num + above
        if odd:
            raise InputError(
                f"rows that are cut short or lack `id`, `traceId` or `type`: {odd:,}, from line {first_odd} on"
            )
    except csv.Error as error:
        raise InputError(f"not valid CSV at line {rows.line_num + above}: {error}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8") from None
    finally:
        if not stream.closed:
            lines.detach()


def parquet_rows(file: IO[bytes]) -> Iterator[tuple[bytes, str]]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError("to read Parquet, run: pip install 'offrail[parquet]'") from None
    try:
        rows = (
            row for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_PARQUET_ROWS) for row in batch.to_pylist()
        )
        for number, row in enumerate(rows, 1):
            yield json.encode(row, enc_hook=str), f": row {number}"
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"not valid Parquet: {error}") from None
