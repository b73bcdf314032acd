"""Dashboard sessions that were ended early."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "logouts", sa.Column("session", sa.Text, primary_key=True), sa.Column("at", sa.Double, nullable=False)
    )
