"""Lots, each with its pack-out."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from fleetlens_backend.api.answers import Page, answer, page
from fleetlens_backend.api.errors import refusing
from fleetlens_backend.api.parameters import (
    ABSENT,
    LAST_ID,
    Caller,
    IdInPath,
    InSpan,
    Name,
    Seconds,
    Signed,
    Store,
    is_spelt,
    selection_of,
)
from fleetlens_backend.fleet.names import is_named
from fleetlens_backend.packing import lots as actions
from fleetlens_backend.packing.lot_rows import LotRow
from fleetlens_backend.packing.pack_outs import pack_out
from fleetlens_backend.records.lots_csv import lot_rows_after, unopened_lot_rows
from fleetlens_backend.store.tables.lines import lots

router = APIRouter()


class LotFilters(InSpan):
    line: Name = ABSENT
    lot: Name = ABSENT
    grower: Name = ABSENT


class Opening(Signed):
    line: Name
    lot: Name
    grower: Name | None = None
    block: Name | None = None
    cultivar: Name | None = None
    at: Seconds | None = Field(None, description="When it opened. Default: now.")
    until: Seconds | None = Field(None, description="When it closed, for a lot that is over already.")


class Ending(Signed):
    at: Seconds | None = Field(None, description="Default: now. For a closed lot, this moves its close.")


@router.get("/lots", response_model=Page[LotRow])
def list_lots(database: Store, asked: Annotated[LotFilters, Query()]) -> Response:
    """Those that were open at some moment of the span. Last come the ones with no `id`."""
    with database.read() as connection:
        selection = selection_of(connection, asked, asked.line)
        wanted = ((lots.c.name, asked.lot), (lots.c.grower, asked.grower))
        conditions = [is_spelt(connection, column, name) for column, name in wanted if name]
    opened = lot_rows_after(database, selection, min(asked.cursor, LAST_ID), asked.limit + 1, *conditions)
    found = [(each.id or 0, each) for each in opened]
    if len(found) <= asked.limit and not asked.grower:
        others = sorted(
            unopened_lot_rows(database, selection), key=lambda each: (each.opened_at, each.line, each.lot)
        )
        numbered = enumerate(others, LAST_ID + 1)  # the cursor counts on past every id
        found += [
            (key, each) for key, each in numbered if key > asked.cursor and is_named(each.lot, asked.lot)
        ]
    return page(found, asked.limit)


@router.post("/lots", response_model=LotRow, status_code=201)
def open_lot(database: Store, caller: Caller, opening: Opening) -> Response:
    """Open a lot, closing at that instant the one that was open on its line."""
    facts = opening.model_dump(exclude={"line", "lot", "by"})
    lot = actions.open_lot(database, opening.line, opening.lot, **facts, by=opening.by or caller)
    return answer(LotRow.of(pack_out(database, lot.id or 0)), 201)


@router.get("/lots/{id}", response_model=LotRow)
def get_lot(database: Store, lot: IdInPath) -> Response:
    with refusing(404):
        return answer(LotRow.of(pack_out(database, lot)))


@router.post("/lots/{id}/close", response_model=LotRow)
def close_lot(database: Store, caller: Caller, lot: IdInPath, ending: Ending | None = None) -> Response:
    """It stays provisional until nothing more can arrive."""
    with refusing(404):
        found = pack_out(database, lot).lot
    ending = ending or Ending.model_validate({})
    actions.close_lot(database, found.line, ending.at, found.name, by=ending.by or caller)
    return get_lot(database, lot)
