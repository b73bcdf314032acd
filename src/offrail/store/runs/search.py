"""Finding runs by their words, with SQLite's FTS5 or PostgreSQL's text search.

`run_words` holds each run's distinct words, taken from its stored and therefore masked text. The migration adds what
each database indexes them with, under names that begin with ``search_``.
"""

from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    cast,
    column,
    delete,
    exists,
    false,
    func,
    insert,
    literal,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from offrail.model.errors import InputError
from offrail.store.db.pages import PAGE_ITEMS
from offrail.store.db.schema import run_words, runs
from offrail.store.runs.words import WORD_CHARS, words_in

QUERY_WORDS = 100
RUN_BYTES = 900_000  # of distinct words, the shortest first; PostgreSQL takes 1 MiB

_FEW_RUNS = 5000
_SORTED_RUNS = 30_000  # sorting a match costs about as much as walking past two runs
_NEWEST_RUNS = 5000
_FTS = table("search_index", column("search_index"), column("rowid"), column("words"))


def add_words(connection: Connection, new: Mapping[str, set[str]]) -> None:
    """By run. The caller holds the locks of the runs' rows."""
    if not (new := {run_id: words for run_id, words in new.items() if words}):
        return
    held = select(run_words.c.run_id, run_words.c.words).where(run_words.c.run_id.in_(new))
    stored = {run_id: set(words.split(" ")) for run_id, words in connection.execute(held)}
    rows = [
        {"run_id": run_id, "words": _joined(words | stored.get(run_id, set()))}
        for run_id, words in ((run_id, _shortened(words)) for run_id, words in new.items())
        if not words <= stored.get(run_id, set())
    ]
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


def ids_holding(connection: Connection, words: list[str]) -> Select[str]:
    """Of the runs that hold all the words. Words hold no quotes, so in quotes they are no syntax to either database."""
    holding: ColumnElement[bool] = false()
    if words and connection.dialect.name == "sqlite":
        holding = run_words.c.number.in_(_matches(words))
    elif words:
        holding = column("search_lexemes").bool_op("@@")(cast(" & ".join(f"'{word}'" for word in words), TSQUERY))
    return select(run_words.c.run_id).where(holding)


def runs_holding(connection: Connection, words: list[str]) -> tuple[ColumnElement[bool], bool]:
    """The same as a condition on `runs`, and whether to fetch and sort them rather than walk all runs in order.

    PostgreSQL decides that by its own statistics. A walk is quick only if it soon meets a page of matches.
    """
    among = runs.c.id.in_(ids_holding(connection, words))
    if not words or connection.dialect.name != "sqlite":
        return among, False
    newest = _FTS.c.rowid > (connection.scalar(select(func.max(run_words.c.number))) or 0) - _NEWEST_RUNS
    counted = _matches(words).with_only_columns(func.count(), func.count().filter(newest))
    matches, recent = connection.execute(counted).one()
    if matches <= (_FEW_RUNS if recent > PAGE_ITEMS else _SORTED_RUNS):
        return among, True
    # Adding 0 keeps SQLite from looking up every match again for each run.
    return exists().where(run_words.c.run_id == runs.c.id, (run_words.c.number + 0).in_(_matches(words))), False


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
