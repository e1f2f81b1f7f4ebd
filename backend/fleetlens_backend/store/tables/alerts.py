"""Technicians, their addresses, and what each address has been or is yet to be told."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from fleetlens_backend.store.tables.base import metadata

technicians = Table(
    "technicians",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("routes", JSON, nullable=False),  # names of routes, and of lines
    Column("quiet_hours", Text),  # such as 22:00-06:30
    Column("timezone", Text),  # of the quiet hours and the morning; empty for the server's
    Column("supervisor", Boolean, nullable=False),  # is told of incidents that nobody acknowledges
    Column("morning", Text),  # when they get the day's round, such as 07:00; empty for never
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
    Column("state", Text, nullable=False),  # waiting, sent, withdrawn, or unconfirmed (it may have arrived)
    Column("queued_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("attempts", Integer, nullable=False),  # that failed
    Column("doubts", Integer, nullable=False, server_default="0"),  # those of them that may have arrived
    Column("reached", Text, nullable=False, server_default=""),  # marks of the recipients that have it
    Column("not_before", Double),
    Column("reason", Text),  # first sight or after service; empty for an ordinary alert
    Index(None, "state", "address_id", "attempts", "id"),
    Index(None, "state", "topic", "address_id"),
)

# The addresses of `serve --events`. Each follows the log of events at its own pace.
receivers = Table(
    "receivers",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("url", Text, nullable=False),  # a secret
    Column("sent_through", BigInteger, nullable=False),  # the id of the last event that it took
    Column("failing_since", Double),
    Column("error", Text),
)

# One row: the secret that signs events.
signing_key = Table(
    "signing_key",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("secret", Text, nullable=False),
)
