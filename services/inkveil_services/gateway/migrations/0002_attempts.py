"""Failed attempts for each subject, and probes for each key and gallery."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "attempts",
        sa.Column("tenant", sa.String, primary_key=True),
        sa.Column("gallery", sa.String, primary_key=True),
        sa.Column("subject", sa.String, primary_key=True),
        sa.Column("charged", sa.BigInteger, nullable=False),
        sa.Column("cleared", sa.BigInteger, nullable=False),
        sa.Column("last", sa.Float, nullable=False),
    )
    op.create_table(
        "probes",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("gallery", sa.LargeBinary, primary_key=True),
        sa.Column("minute", sa.BigInteger, primary_key=True, index=True),
        sa.Column("count", sa.BigInteger, nullable=False),
    )
