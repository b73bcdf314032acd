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
    insert,
    literal,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from offrail.model.errors import InputError
from offrail.store.db.schema import run_words, runs
from offrail.store.runs.words import WORD_CHARS, words_in

QUERY_WORDS = 100
RUN_BYTES = 900_000  # of distinct words, the shortest first; PostgreSQL takes 1 MiB

_FEW_RUNS = 5000  # so many are fetched and sorted; for more it is quicker to walk the runs in order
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


def runs_holding(connection: Connection, query: str) -> list[str] | ColumnElement[bool]:
    """The runs that hold all the words: their ids if they are few, and otherwise a condition on `runs`."""
    words = _shortened(words_in(query))
    if len(words) > QUERY_WORDS:
        raise InputError(f"a search may have {QUERY_WORDS} different words at most")
    holding = _holding(connection, sorted(words)) if words else false()
    few = list(connection.scalars(select(run_words.c.run_id).where(holding).limit(_FEW_RUNS + 1)))
    if len(few) <= _FEW_RUNS:
        return few
    return exists().where(run_words.c.run_id == runs.c.id, _holding(connection, sorted(words), each_run=True))


def _holding(connection: Connection, words: list[str], *, each_run: bool = False) -> ColumnElement[bool]:
    """Words hold no quotes, so in quotes they are no syntax to either database."""
    if connection.dialect.name != "sqlite":
        return column("search_lexemes").bool_op("@@")(cast(" & ".join(f"'{word}'" for word in words), TSQUERY))
    wanted = literal(" ".join(f'"{word}"' for word in words))
    matches: Select[int] = select(_FTS.c.rowid).where(_FTS.c.search_index.bool_op("MATCH")(wanted))
    # Adding 0 keeps SQLite from looking up every match again for each run.
    return (run_words.c.number + 0 if each_run else run_words.c.number).in_(matches)


def _shortened(words: set[str]) -> set[str]:
    return words if max(map(len, words), default=0) <= WORD_CHARS else {word[:WORD_CHARS] for word in words}


def _joined(words: Iterable[str]) -> str:
    text = " ".join(words)
    if len(text.encode()) <= RUN_BYTES:
        return text
    ordered = sorted(words, key=len)
    sizes = accumulate(len(word.encode()) + 1 for word in ordered)
    return " ".join(word for word, size in zip(ordered, sizes, strict=True) if size <= RUN_BYTES)
