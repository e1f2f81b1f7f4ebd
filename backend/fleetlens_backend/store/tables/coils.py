"""Coils, the rules that judge them, and their incidents."""

from sqlalchemy import (
    JSON,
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
)

from fleetlens_backend.store.tables.base import metadata

IS_UNRESOLVED = "state IN ('open', 'acknowledged')"  # of an incident; unlike !=, it can use an index

coils = Table(
    "coils",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("machine_id", ForeignKey("machines.id"), nullable=False),
    Column("slot", Text, nullable=False),
    Column("side", Text, nullable=False),
    Column("product", Text),
    # The newest reading that is not Unsure; all empty until there is one.
    Column("label", Text),
    Column("tip_degrees", Double),
    Column("confidence", Double),
    Column("seen_at", Double),
    Column("run_id", Integer),
    Column("seq", BigInteger),
    Column("risky", Boolean, nullable=False, server_default=false()),
    Column("risky_run_id", Integer),  # the run that first showed the present risk
    Column("unsure_at", Double),  # of the newest Unsure reading
    Column("home_degrees", Double),
    Column("approved_by", Text),
    Column("approved_at", Double),
    Column("pusher_fitted", Boolean, nullable=False, server_default=false()),  # so it is never risky
    Column("tray", Text),  # empty where nobody has said
    Column("position", Integer),  # its place in the cabinet, counted as one reads a page
    Column("retired_at", Double),
    UniqueConstraint("machine_id", "slot", "side"),
    postgresql_with={"fillfactor": 45},  # room on each page for new states, which then need no index entry
)

risk_rules = Table(
    "risk_rules",
    metadata,
    Column("model", Text, primary_key=True),  # empty for every model
    Column("slot", Text, primary_key=True),  # empty for every slot
    Column("risky", JSON, nullable=False),
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("coil_id", ForeignKey("coils.id"), nullable=False),
    Column("state", Text, nullable=False, index=True),  # open, acknowledged or resolved
    Column("label", Text, nullable=False),
    Column("tip_degrees", Double),
    Column("opened_at", Double, nullable=False),  # when the reading was taken
    Column("raised_at", Double, nullable=False),  # when the server learnt of it
    Column("opened_run_id", Integer),
    Column("opened_seq", BigInteger),
    Column("acknowledged_at", Double),
    Column("acknowledged_by", Text),
    Column("resolved_at", Double, index=True),
    Column("resolved_by", Text),  # a unit or a person
    Column("resolution", Text),  # fixed, rule changed, approved, retired, merged, or why it was closed
    Column("resolved_run_id", Integer),
    Column("resolved_seq", BigInteger),
    # An incident with no `alerted_at` is itself the queued alert.
    Column("alerted_at", Double),
    Column("escalated_at", Double),
    Column("opened_by", Text),  # the person whose phone scan showed it
    Index(None, "coil_id", "state", "resolved_at"),
)
