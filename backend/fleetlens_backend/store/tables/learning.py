"""Pictures from the field, people's verdicts on them, and published models."""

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
    Column("label", Text, nullable=False),
    Column("tip_degrees", Double),
    Column("model", Text),
    Column("reason", Text, nullable=False),
    Column("sample", Boolean, nullable=False),
    Column("jpeg", LargeBinary, nullable=False),  # last, so that SQLite reads the rest without it
    UniqueConstraint("run_id", "seq"),
)
