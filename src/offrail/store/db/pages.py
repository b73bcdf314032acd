"""Keyset paging: a page costs the same however deep it lies, and rows added meanwhile shift nothing."""

import base64
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, Select, literal, tuple_

from offrail.model.errors import InputError

PAGE_ITEMS = 50
MOST_PAGE_ITEMS = 10_000

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)


class Page(msgspec.Struct, Generic[T], frozen=True):
    """Some items. Pass ``next`` as the cursor to get those that follow; it is null on the last page."""

    items: list[T]
    next: str | None = None


def page_rows(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    order: Sequence[ColumnElement[Any]],
    cursor: str | None,
    limit: int,
    *,
    descending: bool = True,
) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
    """``order`` must tell all rows apart, and the query must select its columns."""
    if cursor:
        edge = tuple_(*(literal(value, column.type) for value, column in zip(_open(cursor, order), order, strict=True)))
        query = query.where(tuple_(*order) < edge if descending else tuple_(*order) > edge)
    query = query.order_by(*(column.desc() if descending else column for column in order))
    rows = connection.execute(query.limit(limit + 1)).all()
    if len(rows) <= limit:
        return rows, None
    last = msgspec.json.encode([rows[limit - 1]._mapping[column] for column in order])
    return rows[:limit], base64.urlsafe_b64encode(last).decode().rstrip("=")


def as_records(rows: Sequence[Row[*tuple[Any, ...]]], kind: type[S]) -> list[S]:
    """Rows as structs whose fields are named like the columns."""
    if not rows:
        return []
    fields = set(kind.__struct_fields__)
    columns = [(str(name), index) for index, name in enumerate(rows[0]._fields) if name in fields]
    return [kind(**{name: row[index] for name, index in columns}) for row in rows]


def _open(cursor: str, order: Sequence[ColumnElement[Any]]) -> tuple[Any, ...]:
    kinds = tuple(getattr(column.type, "impl_instance", column.type).python_type for column in order)
    try:
        values: tuple[Any, ...] = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=tuple[*kinds])  # type: ignore[valid-type]
    except (ValueError, msgspec.DecodeError):
        raise InputError("the cursor is not one that this list gave out") from None
    if any(isinstance(value, int) and abs(value) >= 2**31 for value in values):
        raise InputError("the cursor is not one that this list gave out")
    return values
