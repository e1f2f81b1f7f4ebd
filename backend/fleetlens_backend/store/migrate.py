"""Bringing a database to the current schema. Alembic is slow to import, so it loads only when needed."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from fleetlens_backend.store.tables import metadata
from fleetlens_core.errors import FleetlensError

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).parent / "migrations"


def revisions() -> list[str]:
    """Every revision, oldest first. Each file's name starts with its number."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def revision_of(connection: Connection, name: str) -> str | None:
    """The database's revision, or None if it is new. Refuses one that this release must not touch."""
    tables = set(inspect(connection).get_table_names())
    if not {"alembic_version", "server"} <= tables:
        if taken := sorted(tables & {"alembic_version", *metadata.tables}):
            raise FleetlensError(
                f"{name} has a table {taken[0]!r} from another program: give Fleetlens a database of its own"
            )
        return None
    found: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found not in revisions():
        raise FleetlensError(
            f"{name} was written by a newer Fleetlens (schema {found}; this one knows up to"
            f" {revisions()[-1]}): upgrade Fleetlens"
        )
    return found


def upgrade(connection: Connection, name: str) -> None:
    """Apply every missing revision inside the caller's transaction, so that a failure changes nothing."""
    from alembic import command

    command.upgrade(alembic_config(connection), "head")
    if connection.dialect.name == "sqlite" and (
        broken := connection.exec_driver_sql("PRAGMA foreign_key_check").first()
    ):
        raise FleetlensError(
            f"{name} was left as it was, because upgrading would orphan rows of {broken[0]}:"
            " go back to the release that wrote it"
        )


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config
