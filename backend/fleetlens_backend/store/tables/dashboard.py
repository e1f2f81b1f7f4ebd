"""Who may sign in to the dashboard."""

from sqlalchemy import Column, Table, Text

from fleetlens_backend.store.tables.base import metadata

accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),  # operator or technician
    Column("password_hash", Text, nullable=False),
)
