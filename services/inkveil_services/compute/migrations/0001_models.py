"""Shares of models, and the ids of requests that have been seen."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("tenant", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("manifest", sa.Text, nullable=False),
        sa.Column("program", sa.Text, nullable=False),
        sa.Column("share", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("tenant", "name", "version"),
    )
    op.create_table(
        "seen_requests",
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("expires", sa.BigInteger, nullable=False),
    )
