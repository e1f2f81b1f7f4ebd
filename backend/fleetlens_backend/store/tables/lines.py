"""Lots, and the counts of fruit that views read instead of the readings."""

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

from fleetlens_backend.store.tables.base import metadata

COUNTS = ("a", "b", "c", "d", "e", "unsure")  # each column is a label in lower case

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

# A line can have several rows for one minute and lot, so readers add them up.
tallies = Table(
    "tallies",
    metadata,
    Column("line_id", Integer, primary_key=True),
    Column("minute", Integer, primary_key=True),  # minutes since 1970
    Column("lot", Text, primary_key=True),  # empty when unassigned
    Column("sent_lot", Text, primary_key=True, server_default=""),  # as the messages gave it
    Column("time_unsure", Boolean, primary_key=True, server_default=false()),
    *(Column(label, Integer, nullable=False) for label in COUNTS),
    # The row's readings lie between these ids, so a lot can split the minute without a search of them all.
    Column("first_id", BigInteger, nullable=False, server_default="0"),
    Column("last_id", BigInteger, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# The tallies again, added up for each lot, including those that only messages name.
lot_tallies = Table(
    "lot_tallies",
    metadata,
    Column("line_id", Integer, primary_key=True),
    Column("lot", Text, primary_key=True),
    *(Column(label, BigInteger, nullable=False) for label in COUNTS),
    Column("first_minute", Integer, nullable=False),
    Column("last_minute", Integer, nullable=False),
)
