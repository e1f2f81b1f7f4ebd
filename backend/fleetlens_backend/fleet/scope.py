"""Which machines a page is about."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from sqlalchemy import ColumnElement, and_, false, func, literal, or_, select, true, union_all

from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_core.names import natural

MOST_WORDS = 8

RETIRED_MACHINES = select(machines.c.id).where(machines.c.retired_at.is_not(None)).correlate(None)
RETIRED_COILS = union_all(
    select(coils.c.id).where(coils.c.retired_at.is_not(None)).correlate(None),
    select(coils.c.id).where(coils.c.machine_id.in_(RETIRED_MACHINES)).correlate(None),
)

_NO_TEXT: ColumnElement[str] = literal("")


@dataclass(frozen=True)
class Scope:
    search: str = ""  # every word must be in the machine's name, site, route or model
    site: str | None = None
    routes: tuple[str, ...] | None = None

    @property
    def is_everything(self) -> bool:
        return not self.search.strip() and self.site is None and self.routes is None

    def holds(self) -> ColumnElement[bool]:
        """The condition on `machines`."""
        conditions = [mentioned(self.search, *machines.c["name", "site", "route", "model"])]
        if self.site is not None:
            conditions.append(machines.c.site == self.site)
        if self.routes is not None:
            conditions.append(machines.c.route.in_(self.routes))
        return and_(*conditions)

    def holds_line(self) -> ColumnElement[bool]:
        """The condition on `lines`, none of which is on a route."""
        if self.routes is not None:
            return false()
        at_site = true() if self.site is None else lines.c.site == self.site
        return and_(mentioned(self.search, lines.c.name, lines.c.site), at_site)

    def holds_id(self, machine_id: ColumnElement[int]) -> ColumnElement[bool]:
        """The same for a table that refers to machines, so that each is judged once."""
        chosen = select(machines.c.id).where(self.holds()).correlate(None)
        return true() if self.is_everything else machine_id.in_(chosen)


EVERYTHING = Scope()


@dataclass(frozen=True)
class Choices:
    """What there is to filter by."""

    sites: list[str]
    routes: list[str]
    models: list[str]
    lines: list[str]


def choices(database: Database) -> Choices:
    with database.read() as connection:
        found = [
            sorted(
                filter(None, connection.scalars(select(column).filter_by(retired_at=None).distinct())),
                key=natural,
            )
            for column in (machines.c.site, machines.c.route, machines.c.model, lines.c.name)
        ]
    return Choices(*found)


def route_sizes(database: Database) -> dict[str | None, int]:
    """How many machines each route has; under None, how many have no route."""
    query = select(machines.c.route, func.count()).filter_by(retired_at=None).group_by(machines.c.route)
    with database.read() as connection:
        return dict(connection.execute(query).all())


def mentioned(search: str, *columns: ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether every word of a search is in one or another of these columns, in any letter case."""
    text = reduce(lambda text, column: text + " " + func.coalesce(column, ""), columns, _NO_TEXT)
    conditions = []
    for word in search.replace("\0", " ").split()[:MOST_WORDS]:
        # SQLite ignores the case of ASCII letters only.
        spellings = {word} if word.isascii() else {word, word.lower(), word.upper(), word.title()}
        conditions.append(or_(*(text.icontains(spelling, autoescape=True) for spelling in sorted(spellings))))
    return and_(true(), *conditions)
