"""What is served beside the pages: pictures, tables as CSV, and labels to print. All lie behind the gate."""

import re
import time

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from fleetlens_backend.learning.pictures import picture_bytes
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.session import database, viewer_of
from fleetlens_dashboard.web.labels import labels
from fleetlens_dashboard.web.tables import FOR_EVERYONE, FOR_OPERATORS, TableRequest


def picture(request: Request) -> Response:
    picture_id = request.path_params["id"]
    jpeg = picture_bytes(database(), picture_id) if picture_id < 2**31 else None
    if jpeg is None:
        return PlainTextResponse("There is no such picture.", 404)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


def table(request: Request) -> Response:
    name, viewer, ask = request.path_params["name"], viewer_of(request.headers), _ask(request)
    if name in FOR_OPERATORS and not (viewer and viewer.is_operator):
        return PlainTextResponse("Only an operator can download that.", 403)
    make = FOR_EVERYONE.get(name) or FOR_OPERATORS.get(name)
    if make is None:
        return PlainTextResponse("There is no such table.", 404)
    try:
        text = make(ask)
    except FleetlensError as error:
        return PlainTextResponse(str(error), 404)
    about = "-".join(filter(None, (name, *(ask[key] for key in ("machine", "unit", "line", "lot")))))
    filename = re.sub(r"[^A-Za-z0-9_]+", "-", about)
    headers = {"Content-Disposition": f'attachment; filename="{filename}.csv"', "Cache-Control": "no-store"}
    return Response(text.encode("utf-8-sig"), media_type="text/csv", headers=headers)  # Excel needs the mark


def _ask(request: Request) -> TableRequest:
    return TableRequest(request.query_params, time.time())


ROUTES = [
    Route("/pictures/{id:int}.jpg", picture),
    Route("/tables/{name}.csv", table),
    Route("/labels", labels),
]
