"""Add what a notice's retries must remember, morning messages, receivers of events and API tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("technicians", sa.Column("morning", sa.Text()))
    op.add_column("notices", sa.Column("doubts", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("notices", sa.Column("reached", sa.Text(), nullable=False, server_default=""))
    op.add_column("notices", sa.Column("not_before", sa.Double()))
    op.add_column("notices", sa.Column("reason", sa.Text()))
    op.create_table(
        "receivers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("sent_through", sa.BigInteger(), nullable=False),
        sa.Column("failing_since", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_receivers")),
    )
    op.create_table(
        "signing_key",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_signing_key")),
    )
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_tokens")),
        sa.UniqueConstraint("token_hash", name=op.f("uq_tokens_token_hash")),
    )
    # A machine that has been seen already is no newcomer.
    op.execute(
        "UPDATE machines SET first_seen_at = (SELECT min(seen_at) FROM coils WHERE machine_id = machines.id)"
    )
