"""Lots, cultivars, and the counts of fruit that views read instead of the readings."""

from sqlalchemy import (
    JSON,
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
from fleetlens_core.vocabulary import APPEARANCES, MATURITIES

BAND_EDGES = tuple(range(80, 181, 10))  # millimetres of length

COUNTS = ("a", "b", "c", "d", "e", "unsure")  # by grade, as if no cultivar were special
ASPECTS = tuple(f"{maturity}_{appearance}" for maturity in MATURITIES for appearance in APPEARANCES)
BANDS = tuple(f"from_{edge}" for edge in (0, *BAND_EDGES))
SUMS = ("length_sum", "width_sum", "widths")  # in tenths of a millimetre; how many widths that is
NUMBERS = (*COUNTS, *ASPECTS, *BANDS, *SUMS)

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
    Column("former_names", JSON(none_as_null=True)),  # which messages may still give
    Column("final_at", Double),  # when its pack-out was first final
    Column("final_counts", JSON(none_as_null=True)),  # by grade, at that time
    # Whether a `lot.final` event has gone out for the pack-out as it now stands.
    Column("announced", Boolean, nullable=False, server_default=false(), index=True),
    UniqueConstraint("line_id", "name"),
    sqlite_autoincrement=True,  # a deleted lot's id, and so its edits, must not pass to the next
)

cultivars = Table(
    "cultivars",
    metadata,
    Column("key", Text, primary_key=True),  # the name, in no letter case
    Column("name", Text, nullable=False),
    Column("any_maturity", Boolean, nullable=False),
)

# A row is a minute, or the part of one between the borders of lots. It names no lot and follows no
# cultivar, so a change to either rewrites at most the minutes at its ends. Readers add rows up.
tallies = Table(
    "tallies",
    metadata,
    Column("line_id", Integer, primary_key=True),
    Column("minute", Integer, primary_key=True),  # minutes since 1970
    Column("from_second", Double, primary_key=True, server_default="0"),
    Column("to_second", Double, primary_key=True, server_default="60"),
    Column("sent_lot", Text, primary_key=True, server_default=""),  # as the messages gave it
    Column("time_unsure", Boolean, primary_key=True, server_default=false()),
    *(
        Column(name, BigInteger if name in SUMS else Integer, nullable=False, server_default="0")
        for name in NUMBERS
    ),
    # The row's readings lie between these ids, so a lot can split the minute without a search of them all.
    Column("first_id", BigInteger, nullable=False, server_default="0"),
    Column("last_id", BigInteger, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# The tallies again, added up for each lot and for each span between lots.
lot_tallies = Table(
    "lot_tallies",
    metadata,
    Column("line_id", Integer, primary_key=True),
    Column("since", Double, primary_key=True),  # an opening or a close; 0 before them all, or with no clock
    Column("sent_lot", Text, primary_key=True, server_default=""),
    Column("time_unsure", Boolean, primary_key=True, server_default=false()),
    *(Column(name, BigInteger, nullable=False, server_default="0") for name in NUMBERS),
    Column("first_minute", Integer, nullable=False),
    Column("last_minute", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# Every device that has counted on a line, even one that has since moved or that sends no heartbeats.
ENROLLED = 0  # in place of a unit's id: one was enrolled for the line, and has no id until it is heard
line_units = Table(
    "line_units",
    metadata,
    Column("line_id", Integer, primary_key=True),
    Column("unit_id", Integer, primary_key=True),
    Column("first_minute", Integer, nullable=False),
)
