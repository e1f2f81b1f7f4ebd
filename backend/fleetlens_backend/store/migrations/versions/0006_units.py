"""Keep each unit's latest snapshot."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "snapshots",
        sa.Column("unit_id", sa.Integer, sa.ForeignKey("units.id"), primary_key=True),
        sa.Column("request", sa.BigInteger, nullable=False),
        sa.Column("taken_at", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("jpeg", sa.LargeBinary),
    )
