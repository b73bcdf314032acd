"""A slip on the command line must destroy nothing."""

import sqlite3
from contextlib import closing

import pytest

from offrail.cli import db
from offrail.model.errors import InputError
from offrail.store.runs import runs


@pytest.fixture
def stored(tmp_path):
    db.upgrade(str(tmp_path / "offrail.db"))
    return tmp_path / "offrail.db"


@pytest.mark.parametrize("name", ["offrail.db", "offrail.db-wal", "link"])
def test_an_export_never_overwrites_its_database(stored, name):
    stored.with_name("link").symlink_to(stored)
    before = stored.read_bytes()
    with pytest.raises(InputError, match="the database itself"):
        db.export(str(stored), stored.with_name(name))
    assert stored.read_bytes() == before


def test_only_a_whole_export_replaces_an_earlier_one(stored, monkeypatch):
    out = stored.with_name("week.jsonl")
    out.write_text("earlier")
    monkeypatch.setattr(runs, "every_run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        db.export(str(stored), out)
    monkeypatch.undo()
    assert (out.read_text(), list(out.parent.glob(".*"))) == ("earlier", [])
    db.export(str(stored), out)
    assert out.read_text() == ""


def test_another_programs_database_gets_no_tables(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as other:
        other.execute("CREATE TABLE customers (name)")
        with pytest.raises(InputError, match="not a database of offrail's"):
            db.prune(1, str(tmp_path / "shop.db"))
        assert other.execute("SELECT name FROM sqlite_master").fetchall() == [("customers",)]
