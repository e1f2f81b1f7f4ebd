"""What requests have in common: names, times, paging, and who asks."""

import re
from collections import Counter
from typing import Annotated, Any

from fastapi import Depends, Path, Request
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from sqlalchemy import ColumnElement, Connection, Select, Table, func, select
from starlette.exceptions import HTTPException

from fleetlens_backend.api.errors import refusing
from fleetlens_backend.fleet.names import is_named, known_id
from fleetlens_backend.fleet.sites import known_site
from fleetlens_backend.records.selection import Selection
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_core.names import MAX_NAME_LENGTH

LONGEST_PAGE = 1000
LAST_ID, LAST_SECOND = 2**31 - 1, 10**10 - 1

_ONE_LINE: dict[str, Any] = {"max_length": MAX_NAME_LENGTH, "pattern": r"^[^\x00-\x1f]*$"}
_TIME = [
    {"type": "number", "minimum": 0, "maximum": LAST_SECOND},
    {"type": "string", "format": "date"},
    {"type": "string", "format": "date-time"},
]

Text = Annotated[str, Field(**_ONE_LINE)]
Name = Annotated[str, Field(min_length=1, **_ONE_LINE)]
NameInPath = Annotated[str, Path(min_length=1, **_ONE_LINE)]
IdInPath = Annotated[int, Path(alias="id", ge=1, le=LAST_ID)]
Cursor = Annotated[int, Field(ge=0, le=2**53)]
Seconds = Annotated[float, Field(gt=0, le=LAST_SECOND, description="Unix seconds")]
Time = Annotated[Name, WithJsonSchema({"anyOf": _TIME})]

# For a parameter that may be left out. A query has no way to say null, so its type must not offer one.
ABSENT: Any = None


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Signed(Body):
    by: Name | None = Field(None, description="Who is doing it, for the record. Default: the token's name.")


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter would otherwise select everything

    limit: int = Field(100, ge=1, le=LONGEST_PAGE)
    cursor: Cursor = Field(0, description="The `next` of the page before.")

    def page_of(self, query: Select[*tuple[Any, ...]], key: ColumnElement[int]) -> Select[*tuple[Any, ...]]:
        """With one row too many, which shows whether there is a next page."""
        return query.where(key > min(self.cursor, LAST_ID)).order_by(key).limit(self.limit + 1)


class AtSite(Paging):
    site: Name = ABSENT


class InSpan(AtSite):
    since: Time = Field(ABSENT, description="Unix seconds, or a day or a time in the site's zone.")
    until: Time = Field(ABSENT, description="The same. A day is included.")


def selection_of(connection: Connection, asked: AtSite, line: str | None = None) -> Selection:
    """The filters that the exports also have."""
    with refusing(404):
        chosen = Selection.parse(connection, None, None, asked.site, line)
    if not isinstance(asked, InSpan):
        return chosen
    with refusing(422):  # one at a time, as a span that ends before it begins is merely empty
        since = Selection.parse(connection, _typed(asked.since), None, asked.site, line).since
        until = Selection.parse(connection, None, _typed(asked.until), asked.site, line).until
    return Selection(since, until, chosen.site, chosen.line)


def machine_conditions(
    connection: Connection, site: str | None, route: str | None, model: str | None = None
) -> list[ColumnElement[bool]]:
    with refusing(404):
        site = site and known_site(connection, site)
    wanted = ((machines.c.site, site), (machines.c.route, route), (machines.c.model, model))
    return [is_spelt(connection, column, name) for column, name in wanted if name]


def coil_conditions(
    connection: Connection, machine: str | None, slot: str | None
) -> list[ColumnElement[bool]]:
    conditions = [coils.c.machine_id == id_named(connection, machines, machine)] if machine else []
    return [*conditions, func.lower(coils.c.slot) == func.lower(slot.strip())] if slot else conditions


def id_named(connection: Connection, table: Table, name: str) -> int:
    with refusing(404):
        return known_id(connection, table, name)


def is_spelt(connection: Connection, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """Whether a column of few values holds this one, in any letter case."""
    return column.in_(
        [each for each in connection.scalars(select(column).distinct()) if is_named(each, name)]
    )


async def refuse_repeats(request: Request) -> None:
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if count > 1:
            raise HTTPException(422, f"{name}: give it only once")


def _typed(time: str | None) -> str | None:
    """As `parse_time` reads it, which takes only recent numbers for seconds."""
    if time and re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", time, re.I):
        try:
            if 0 <= float(time) <= LAST_SECOND:
                return f"{float(time):017.6f}"
        except ValueError:
            pass
    return time and re.sub(r"(T[\d:.]+) (\d\d:\d\d)$", r"\1+\2", time)  # a URL's + arrives as a space


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _caller(request: Request) -> str:
    return str(request.scope["caller"])


Store = Annotated[Database, Depends(_database)]
Caller = Annotated[str, Depends(_caller)]
