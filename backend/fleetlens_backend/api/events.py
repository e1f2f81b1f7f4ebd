"""The events that `serve --events` posts, for programs that would rather ask."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from fleetlens_backend.alerts.event_log import Event, events_after, kept_ids
from fleetlens_backend.api.answers import Page, page
from fleetlens_backend.api.errors import Error
from fleetlens_backend.api.parameters import ABSENT, Cursor, Name, Paging, Store

router = APIRouter()


class EventFilters(Paging):
    after: Cursor = Field(0, description="The id of the last event that you have dealt with.")
    type: Name = ABSENT


@router.get(
    "/events",
    response_model=Page[Event],
    responses={410: {"model": Error, "description": "Events after that one have been deleted"}},
)
def list_events(database: Store, asked: Annotated[EventFilters, Query()]) -> Response:
    """Oldest first."""
    after = max(asked.after, asked.cursor)
    with database.read() as connection:
        if 0 < after < (oldest := kept_ids(connection)[0]) - 1:
            raise HTTPException(410, f"events before {oldest} are no longer kept: ask again without `after`")
        found = events_after(connection, after, asked.limit + 1, asked.type)
    return page([(event.id, event) for event in found], asked.limit)
