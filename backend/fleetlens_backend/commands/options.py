"""The options that every server command takes."""

import getpass
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from platformdirs import user_data_path

if TYPE_CHECKING:
    from fleetlens_backend.store.database import Database


@Parameter(name="*")
@dataclass(frozen=True)
class DataOptions:
    """Where the server keeps things.

    Parameters
    ----------
    data
        The data folder. Default: your user data folder.
    database
        A database URL, such as postgresql://USER:PASSWORD@HOST/NAME. Default: SQLite in the data folder.
    """

    data: Path | None = None
    database: Annotated[str | None, Parameter(show_default=False)] = None

    @property
    def folder(self) -> Path:
        return (self.data or user_data_path("fleetlens")).expanduser()

    def open(self) -> "Database":
        from fleetlens_backend.store.database import Database

        return Database(self.database) if self.database else Database.in_folder(self.folder)


DEFAULT_DATA = DataOptions()

By = Annotated[str | None, Parameter(help="Who is doing it, for the record. Default: your login name.")]
DryRun = Annotated[bool, Parameter(negative=(), help="Say what would change, and change nothing.")]


def who(by: str | None) -> str:
    return by or getpass.getuser()
