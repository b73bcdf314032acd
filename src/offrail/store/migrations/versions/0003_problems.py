"""Problems, search, and runs' own times. The server indexes the runs that are already stored in the background."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("runs", sa.Column("received_at", sa.Double, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("request", sa.Text))
    op.add_column("runs", sa.Column("finding", sa.LargeBinary))
    op.add_column("runs", sa.Column("unindexed", sa.Boolean))
    op.execute("UPDATE runs SET received_at = started_at, unindexed = listed")
    op.create_index("runs_by_receipt", "runs", ["listed", "agent", "received_at"])
    waiting = sa.text("unindexed")
    op.create_index("runs_unindexed", "runs", ["started_at"], sqlite_where=waiting, postgresql_where=waiting)
    op.create_table(
        "occurrences",
        sa.Column("run_id", NAME, primary_key=True),
        sa.Column("problem", NAME, primary_key=True),
        sa.Column("heard_at", sa.Double, nullable=False),
        sa.Column("occurrence", sa.LargeBinary, nullable=False),
    )
    op.create_index("occurrences_by_problem", "occurrences", ["problem", "run_id"])
    op.create_table(
        "problem_marks",
        sa.Column("problem", NAME, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("marked_at", sa.Double, nullable=False),
    )
    op.create_table(
        "run_words",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("run_id", NAME, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
    )
    op.create_index("run_words_by_run", "run_words", ["run_id"], unique=True)
    op.create_index("run_words_by_time", "run_words", ["started_at", "run_id"])
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE search_index USING "
            "fts5(words, content=run_words, content_rowid=number, tokenize=ascii, detail=none, columnsize=0)"
        )
    else:
        op.execute(
            "ALTER TABLE run_words ADD COLUMN search_lexemes tsvector "
            "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(words, ' '))) STORED"
        )
        op.execute("CREATE INDEX search_index ON run_words USING gin (search_lexemes)")
