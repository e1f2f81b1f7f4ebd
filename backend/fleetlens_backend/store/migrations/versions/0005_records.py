"""Vends from the lists of vending software."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "vends",
        sa.Column("machine_id", sa.Integer, nullable=False),
        sa.Column("slot", sa.Text, nullable=False),
        sa.Column("written", sa.Double, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("nth", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("with_sales", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("machine_id", "slot", "written", "failed", "nth", name="pk_vends"),
        sa.ForeignKeyConstraint(["machine_id"], ["machines.id"], name="fk_vends_machine_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "vend_spans",
        sa.Column("machine_id", sa.Integer, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("machine_id", "since", "until", name="pk_vend_spans"),
        sa.ForeignKeyConstraint(["machine_id"], ["machines.id"], name="fk_vend_spans_machine_id"),
    )
