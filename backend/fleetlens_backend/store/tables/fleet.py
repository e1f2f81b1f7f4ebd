"""What the operator owns: sites, machines and lines."""

from sqlalchemy import Column, Double, Integer, Table, Text

from fleetlens_backend.store.tables.base import metadata

sites = Table(
    "sites",
    metadata,
    Column("name", Text, primary_key=True),
    Column("timezone", Text, nullable=False),  # a site with no row here keeps the server's time
)

machines = Table(
    "machines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("site", Text),
    Column("route", Text, index=True),
    Column("model", Text),
    Column("service_until", Double),  # no alerts before this time
)

lines = Table(
    "lines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("site", Text),
)
