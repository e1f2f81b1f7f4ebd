"""Vends, as lists from vending software give them."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, Table, Text

from fleetlens_backend.store.tables.base import metadata

vends = Table(
    "vends",
    metadata,
    Column("machine_id", ForeignKey("machines.id"), primary_key=True),
    Column("slot", Text, primary_key=True),  # from `name_key`
    # As the list wrote it, so that a vend is known again after its site's time zone is put right.
    Column("written", Double, primary_key=True),
    Column("failed", Boolean, primary_key=True),
    Column("nth", Integer, primary_key=True),  # among a list's rows that are otherwise alike
    Column("at", Double, nullable=False),
    Column("with_sales", Boolean, nullable=False),  # its list had the good vends too
    sqlite_with_rowid=False,
)

# The time that a list covered, for each machine in it.
vend_spans = Table(
    "vend_spans",
    metadata,
    Column("machine_id", ForeignKey("machines.id"), primary_key=True),
    Column("since", Double, primary_key=True),
    Column("until", Double, primary_key=True),
)
