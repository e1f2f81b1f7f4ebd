"""Mango lines, and how they are running."""

import time
from dataclasses import dataclass, fields
from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlalchemy import select

from fleetlens_backend.api.answers import Page, answer, page
from fleetlens_backend.api.parameters import AtSite, NameInPath, Store, id_named, selection_of
from fleetlens_backend.fleet.scope import Scope
from fleetlens_backend.packing import line_status
from fleetlens_backend.store.tables.fleet import lines

router = APIRouter()


@dataclass(frozen=True)
class Line:
    """`per_minute` is null while it is not known, and `blind` then says why. `lot` is the open one."""

    line: str
    lot: str | None
    lot_id: int | None
    site: str | None
    unit: str | None
    per_minute: float | None
    today: dict[str, int]
    last_fruit_at: float | None
    blind: str | None
    warning: str | None
    retired_at: float | None


@router.get("/lines", response_model=Page[Line])
def list_lines(database: Store, asked: Annotated[AtSite, Query()]) -> Response:
    """Those that are not retired."""
    with database.read() as connection:
        scope = Scope(site=selection_of(connection, asked).site)
        wanted = select(lines.c.id).where(scope.holds_line(), lines.c.retired_at.is_(None))
        ids = connection.scalars(asked.page_of(wanted, lines.c.id)).all()
    found = sorted(line_status.list_lines(database, time.time(), ids=ids), key=lambda each: each.id)
    return page([(each.id, _line(each)) for each in found], asked.limit)


@router.get("/lines/{line:path}", response_model=Line)
def get_line(database: Store, line: NameInPath) -> Response:
    with database.read() as connection:
        id_named(connection, lines, line)
    return answer(_line(line_status.list_lines(database, time.time(), line)[0]))


def _line(status: line_status.Line) -> Line:
    lot = status.lot.record if status.lot else None
    alike = {field.name: getattr(status, field.name) for field in fields(Line)[3:]}
    return Line(status.name, lot.name if lot else None, lot.id if lot else None, **alike)
