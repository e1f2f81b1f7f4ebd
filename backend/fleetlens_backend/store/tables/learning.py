"""Pictures from the field, people's verdicts on them, and published models."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from fleetlens_backend.store.tables.base import metadata

pictures = Table(
    "pictures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("at", Double, nullable=False),
    Column("task", Text, nullable=False),
    Column("coil_id", ForeignKey("coils.id"), index=True),
    Column("line_id", ForeignKey("lines.id")),
    Column("side", Text, nullable=False, server_default="right"),
    Column("label", Text, nullable=False),  # as in the reading, so mirrored for a left coil
    Column("confidence", Double),
    Column("tip_degrees", Double),
    Column("model", Text),
    Column("reason", Text, nullable=False),
    Column("sample", Boolean, nullable=False),
    Column("marked_at", Double),  # when someone called the answer wrong
    Column("verdict", Text),  # what a person sees in the picture, never mirrored
    Column("verdict_by", Text),
    Column("verdict_at", Double),
    Column("jpeg", LargeBinary, nullable=False),  # after what lists show, so that SQLite need not read it
    Column("maturity", Text),
    Column("appearance", Text),
    UniqueConstraint("run_id", "seq"),
    # Review reads these alone, since each row of the table is a page or more.
    Index(None, "task", "verdict", "sample", "reason", "marked_at"),
    # And growers' reports these.
    Index("ix_pictures_of_lines", "line_id", "at", "label", "maturity", "appearance", "verdict", "marked_at"),
)

model_files = Table(
    "model_files",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# A unit should run the model of the newest rollout that covers it and has not been undone.
rollouts = Table(
    "rollouts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("task", Text, nullable=False),
    Column("sha256", ForeignKey("model_files.sha256"), nullable=False),
    Column("units", JSON, nullable=False),  # their names; none for every unit
    Column("published_at", Double, nullable=False),
    Column("undone_at", Double),
)
