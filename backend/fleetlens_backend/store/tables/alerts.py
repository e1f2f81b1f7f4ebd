"""Technicians, their addresses, and what each address has been or is yet to be told."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from fleetlens_backend.store.tables.base import metadata

technicians = Table(
    "technicians",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("routes", JSON, nullable=False),  # names of routes, and of lines
    Column("quiet_hours", Text),  # such as 22:00-06:30
    Column("timezone", Text),  # of the quiet hours; empty for the server's
    Column("supervisor", Boolean, nullable=False),  # is told of incidents that nobody acknowledges
)

addresses = Table(
    "addresses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("technician_id", ForeignKey("technicians.id"), index=True),  # empty for one from --notify
    Column("url", Text, nullable=False),  # a secret
    Column("failing_since", Double),
    Column("error", Text),
)

# One row for each address and each incident or trouble. The waiting rows of an address that share a
# topic go out as one message, which is worded only then, so that a late one is still true.
notices = Table(
    "notices",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("address_id", Integer, nullable=False),  # 0 for the log; the row outlives its address
    Column("recipient", Text, nullable=False),
    Column("channel", Text, nullable=False),  # the address without its secrets
    Column("topic", Text, nullable=False),
    Column("incident_id", ForeignKey("incidents.id"), index=True),
    Column("trouble_id", ForeignKey("troubles.id"), index=True),
    Column("escalation", Boolean, nullable=False),
    Column("state", Text, nullable=False),  # waiting, sent or withdrawn
    Column("queued_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("attempts", Integer, nullable=False),  # that failed
    Index(None, "state", "address_id", "attempts", "id"),
    Index(None, "state", "topic", "address_id"),
)
