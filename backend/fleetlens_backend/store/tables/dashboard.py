"""Who may sign in to the dashboard, who has, and which programs may use the API."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, Table, Text

from fleetlens_backend.store.tables.base import metadata

accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),  # operator or technician
    Column("password_hash", Text, nullable=False),
    Column("technician", Text),  # whose routes count as this account's; by default its namesake's
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("token_hash", Text, primary_key=True),  # a copy of the database signs nobody in
    Column("account", ForeignKey("accounts.name", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Double, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("read_only", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
)

# One row: the key that signs cookies, kept so that a restart signs nobody out.
cookie_key = Table(
    "cookie_key",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("secret", Text, nullable=False),
)
