"""Lots, and the counts of fruit that views read instead of the readings."""

from sqlalchemy import Column, Double, ForeignKey, Integer, Table, Text, UniqueConstraint

from fleetlens_backend.store.tables.base import metadata

lots = Table(
    "lots",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("line_id", ForeignKey("lines.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("grower", Text),
    Column("block", Text),
    Column("cultivar", Text),
    Column("opened_at", Double, nullable=False),
    Column("closed_at", Double),
    UniqueConstraint("line_id", "name"),
)

tallies = Table(
    "tallies",
    metadata,
    Column("line_id", Integer, primary_key=True),
    Column("minute", Integer, primary_key=True),  # minutes since 1970
    Column("lot", Text, primary_key=True),  # empty when unassigned
    *(Column(label, Integer, nullable=False) for label in ("a", "b", "c", "d", "e", "unsure")),
)
