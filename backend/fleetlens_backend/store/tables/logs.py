"""What has happened: people's edits, events for other programs, and work that is yet to be finished."""

from sqlalchemy import JSON, Column, Double, Index, Integer, Table, Text

from fleetlens_backend.store.tables.base import BigId, metadata

edits = Table(
    "edits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("kind", Text, nullable=False),  # machine, line, unit, incident, lot...
    Column("subject_id", Integer),  # its id in that kind's table, which outlives a change of name
    Column("action", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("replaced", JSON),  # what undoing it would put back
    Index(None, "kind", "subject_id"),
)

events = Table(
    "events",
    metadata,
    Column("id", BigId, primary_key=True),
    Column("type", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("incident_id", Integer),  # whose machine, slot and product are looked up when the event is read
    Column("data", Text, nullable=False),  # JSON: the facts as they stood
    sqlite_autoincrement=True,  # an id is never used again, even once every event has been pruned
)

# A large edit is made in many short transactions. If it is interrupted, the backend finishes it from here.
unfinished = Table(
    "unfinished",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),  # rejudge or merge
    Column("subject_id", Integer),
    Column("begun_at", Double, nullable=False),
)
