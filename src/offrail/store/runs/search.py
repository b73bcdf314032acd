"""Finding runs by their words, with SQLite's FTS5 or PostgreSQL's text search.

`run_words` holds each run's distinct words, taken from its stored and therefore masked text. The migration adds what
each database indexes them with, under names that begin with ``search_``.
"""

from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    cast,
    column,
    delete,
    false,
    insert,
    literal,
    select,
    table,
    update,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from offrail.model.errors import InputError
from offrail.store.db.schema import run_words, runs
from offrail.store.runs.words import WORD_CHARS, words_in

QUERY_WORDS = 100
RUN_BYTES = 900_000  # of distinct words, the shortest first; PostgreSQL takes 1 MiB

BY_START = (run_words.c.started_at, run_words.c.run_id)

_SORTED_RUNS = 2000
_FTS = table("search_index", column("search_index"), column("rowid"), column("words"))


def add_words(connection: Connection, new: Mapping[str, set[str]]) -> None:
    """By run, also one with no new words, whose start may have moved. The caller has saved and locked the runs."""
    if not new:
        return
    held = select(runs.c.id, runs.c.started_at, run_words.c.started_at, run_words.c.words)
    held = held.outerjoin_from(runs, run_words, run_words.c.run_id == runs.c.id).where(runs.c.id.in_(new))
    rows, moved, stored = [], [], set()
    for run_id, started_at, noted_at, text in connection.execute(held):
        words = _shortened(new[run_id])
        old = set(text.split(" ")) if text and words else set()
        if text is not None:
            stored.add(run_id)
        if not words <= old:
            rows.append({"run_id": run_id, "words": _joined(words | old), "started_at": started_at})
        elif noted_at not in (None, started_at):
            moved.append({"run": run_id, "started_at": started_at})
    if moved:
        connection.execute(update(run_words).where(run_words.c.run_id == bindparam("run")), moved)
    if rows:
        changed = [row["run_id"] for row in rows]
        forget_words(connection, [run_id for run_id in changed if run_id in stored])
        connection.execute(insert(run_words), rows)
        if connection.dialect.name == "sqlite":
            added = select(run_words.c.number, run_words.c.words).where(run_words.c.run_id.in_(changed))
            connection.execute(insert(_FTS).from_select(["rowid", "words"], added.order_by(run_words.c.number)))


def forget_words(connection: Connection, run_ids: Collection[str]) -> None:
    if not run_ids:
        return
    theirs = run_words.c.run_id.in_(run_ids)
    if connection.dialect.name == "sqlite":
        old = select(literal("delete"), run_words.c.number, run_words.c.words).where(theirs)
        connection.execute(
            insert(_FTS).from_select(["search_index", "rowid", "words"], old.order_by(run_words.c.number))
        )
    connection.execute(delete(run_words).where(theirs))


def holding(connection: Connection, query: Select[*tuple[Any, ...]], words: list[str]) -> Select[*tuple[Any, ...]]:
    """Narrow a query of `runs` to those that hold all the words. Order it `BY_START`, and only a page of runs is read.

    Words hold no quotes, so in quotes they are no syntax to either database.
    """
    held: ColumnElement[bool] = false()
    if words and connection.dialect.name == "sqlite":
        # SQLite looks up every match and sorts, unless adding 0 makes it walk the index by time. It has no statistics.
        many = connection.scalar(_matches(words).offset(_SORTED_RUNS).limit(1)) is not None
        held = (run_words.c.number + 0 if many else run_words.c.number).in_(_matches(words))
    elif words:
        held = column("search_lexemes").bool_op("@@")(cast(" & ".join(f"'{word}'" for word in words), TSQUERY))
    return query.add_columns(*BY_START).join_from(runs, run_words, run_words.c.run_id == runs.c.id).where(held)


def query_words(query: str) -> list[str]:
    words = sorted(_shortened(words_in(query)))
    if len(words) > QUERY_WORDS:
        raise InputError(f"a search may have {QUERY_WORDS} different words at most")
    return words


def _matches(words: list[str]) -> Select[int]:
    return select(_FTS.c.rowid).where(_FTS.c.search_index.bool_op("MATCH")(" ".join(f'"{word}"' for word in words)))


def _shortened(words: set[str]) -> set[str]:
    return words if max(map(len, words), default=0) <= WORD_CHARS else {word[:WORD_CHARS] for word in words}


def _joined(words: Iterable[str]) -> str:
    text = " ".join(words)
    if len(text.encode()) <= RUN_BYTES:
        return text
    ordered = sorted(words, key=len)
    sizes = accumulate(len(word.encode()) + 1 for word in ordered)
    return " ".join(word for word, size in zip(ordered, sizes, strict=True) if size <= RUN_BYTES)
