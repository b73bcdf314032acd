"""People's marks on whole runs, and the group of a reported outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("outcomes", sa.Column("task_group", NAME))
    op.create_table(
        "run_marks",
        sa.Column("run_id", NAME, primary_key=True),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("marked_by", sa.Text, nullable=False),
        sa.Column("marked_at", sa.Double, nullable=False),
    )
