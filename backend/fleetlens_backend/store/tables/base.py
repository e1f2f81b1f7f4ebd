"""What all tables share."""

from sqlalchemy import BigInteger, Integer, MetaData

# Alembic can alter a SQLite constraint only by name.
metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER, which is 64 bits wide there.
BigId = BigInteger().with_variant(Integer, "sqlite")
