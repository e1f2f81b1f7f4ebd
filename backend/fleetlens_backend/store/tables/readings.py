"""The readings, and what makes storing them exactly once possible."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from fleetlens_backend.store.tables.base import BigId, metadata

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("unit_id", ForeignKey("units.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("stored", Text, nullable=False, server_default="[]"),  # inclusive ranges of seq, as JSON
    UniqueConstraint("unit_id", "name"),
)

# Appended in order of arrival, with no index: one would cost a page for each unit in every commit.
readings = Table(
    "readings",
    metadata,
    Column("id", BigId, primary_key=True),
    Column("run_id", Integer, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("at", Double, nullable=False),
    Column("label", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("model", Text),
    Column("time_unsure", Boolean, nullable=False, server_default=false()),
    Column("coil_id", Integer),
    Column("side", Text),  # only for a scan that names no coil
    Column("tip_degrees", Double),
    Column("line_id", Integer),  # set for a mango, and only then
    Column("lot", Text),  # as the message gave it
)

rejections = Table(
    "rejections",
    metadata,
    Column("id", BigId, primary_key=True),
    Column("unit_id", ForeignKey("units.id"), nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("seq", BigInteger),
    Column("reason", Text, nullable=False),
)

# What each model answered on each day (UTC), for comparing versions.
model_tallies = Table(
    "model_tallies",
    metadata,
    Column("model", Text, primary_key=True),
    Column("day", Integer, primary_key=True),  # days since 1970
    Column("label", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
)

# One row, through which the server and other processes know of each other.
server = Table(
    "server",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False, server_default="0"),  # rises when a cache would go stale
    Column("alive_at", Double),
    Column("connected_at", Double),  # since when the broker has been reachable
    Column("broker_error", Text),
)
