"""Technicians, and the messages sent to them."""

from sqlalchemy import Column, Integer, Table, Text

from fleetlens_backend.store.tables.base import metadata

technicians = Table(
    "technicians",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
)
