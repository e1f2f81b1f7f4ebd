"""The readings, and what makes storing them exactly once possible."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    false,
    func,
    text,
)

from fleetlens_backend.store.tables.base import BigId, metadata

_IS_SCAN = text("side IS NOT NULL")

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("unit_id", ForeignKey("units.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("stored", Text, nullable=False, server_default="[]"),  # inclusive ranges of seq, as JSON
    Column("archived_until", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("unit_id", "name"),
    postgresql_with={"fillfactor": 45},
)

# The ranges up to `archived_until` of a run with many gaps, which would be slow to rewrite in each commit.
archived_ranges = Table(
    "archived_ranges",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("first_seq", BigInteger, primary_key=True),
    Column("last_seq", BigInteger, nullable=False),
)

# Appended in order of arrival. An index on all rows would cost a page for each unit in every commit.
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
    Column("arrived_at", Double),  # only where `at` lay in the future; the reading then counts at this time
    Column("maturity", Text),
    Column("appearance", Text),
    Column("length_mm", Double),
    Column("width_mm", Double),
    Column("scanned_by", Text),
    Index("ix_readings_scans", "run_id", sqlite_where=_IS_SCAN, postgresql_where=_IS_SCAN),
)

COUNTS_AT = func.coalesce(readings.c.arrived_at, readings.c.at)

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
    Column("holder", Text),  # random for each backend that takes the lease
    Column("alive_at", Double),
    Column("connected_at", Double),  # since when the broker has been reachable
    Column("broker_error", Text),
)
