"""What the operator owns: sites, machines and lines."""

from sqlalchemy import Boolean, Column, Double, Integer, Table, Text, false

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
    Column("service_from", Double),  # when service mode was set, so that a corrected clock can shift its end
    Column("first_seen_at", Double),  # when the alerter first found a coil of it seen
    Column("listed", Boolean, nullable=False, server_default=false()),  # a person has vouched for its name
    Column("retired_at", Double),
    Column("returned_at", Double),  # when it first reported after that
    Column("merged_into", Integer),  # only while its readings are being moved
)

lines = Table(
    "lines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("site", Text),
    Column("retired_at", Double),
    Column("returned_at", Double),
)

# Every name that a machine or line answers to, its earlier ones included.
name_keys = Table(
    "name_keys",
    metadata,
    Column("kind", Text, primary_key=True),  # machines or lines
    Column("key", Text, primary_key=True),  # from `name_key`
    Column("named_id", Integer, nullable=False),
)
