"""Units, as their heartbeats describe them, and troubles other than coils."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from fleetlens_backend.store.tables.base import metadata

units = Table(
    "units",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("last_reading_at", Double),  # when one last arrived
    # All empty for a device that sends readings alone.
    Column("kind", Text),
    Column("machine_id", ForeignKey("machines.id"), index=True),
    Column("line_id", ForeignKey("lines.id")),
    Column("heard_at", Double),
    Column("silent_at", Double),  # when it counts as silent, unless it is heard again
    Column("link", Text),  # up, lost (its will came) or stopped (it said goodbye)
    Column("camera_fault", Text),
    Column("degraded", Boolean, nullable=False, server_default=false()),  # any fault or warning
    Column("synced_until", Double),
    Column("model", Text),
    Column("model_sha256", Text),
    Column("refused_sha256", Text),  # a published model that it will not run
    Column("refusal", Text),
    Column("heartbeat", Text),  # the latest, as JSON
    Column("retired_at", Double),  # emptied if it is heard again
)

# What the operator has set from the server. An empty column leaves the choice to the next level down.
unit_settings = Table(
    "unit_settings",
    metadata,
    Column("unit", Text, primary_key=True),  # empty for every unit
    Column("heartbeat_seconds", Double),
    Column("confirm_minutes", Double),
    Column("picture_megabytes_a_day", Double),
    Column("route", Text),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("request", BigInteger, nullable=False),  # when it was asked for, in Unix milliseconds
    Column("taken_at", Double),  # empty until the unit answers
    Column("error", Text),
    Column("jpeg", LargeBinary),
)

gaps = Table(
    "gaps",
    metadata,
    Column("line_id", ForeignKey("lines.id"), primary_key=True),
    Column("started_at", Double, primary_key=True),
    Column("ended_at", Double, nullable=False),
    Column("reason", Text, nullable=False),
)

# As with incidents, a row with no `alerted_at` is itself the queued alert.
troubles = Table(
    "troubles",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),  # silent, camera, clone, grades or scan
    Column("unit_id", ForeignKey("units.id"), index=True),
    Column("line_id", ForeignKey("lines.id")),
    Column("detail", Text, nullable=False),
    Column("raised_at", Double, nullable=False),
    Column("cleared_at", Double, index=True),
    Column("alerted_at", Double),
)
