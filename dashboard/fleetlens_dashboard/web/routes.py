"""What is served beside the pages: pictures, tables as CSV, and labels to print. All are behind `access`."""

import re
import time
from datetime import datetime

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from fleetlens_backend.learning.pictures import picture_bytes
from fleetlens_backend.units.snapshots import snapshot_bytes
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.markup import render, style_sheets
from fleetlens_dashboard.session import database, viewer_of, viewer_zone
from fleetlens_dashboard.views import rounds
from fleetlens_dashboard.web.labels import labels
from fleetlens_dashboard.web.line_tables import report
from fleetlens_dashboard.web.scan import SCAN_ROUTES
from fleetlens_dashboard.web.tables import FOR_EVERYONE, FOR_OPERATORS, TableRequest


def picture(request: Request) -> Response:
    picture_id = request.path_params["id"]
    jpeg = picture_bytes(database(), picture_id) if picture_id < 2**31 else None
    if jpeg is None:
        return PlainTextResponse("There is no such picture.", 404)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


def snapshot(request: Request) -> Response:
    viewer = viewer_of(request.headers)
    if not (viewer and viewer.is_operator):  # a whole frame may show people
        return PlainTextResponse("Only an operator can see that.", 403)
    if (jpeg := snapshot_bytes(database(), _ask(request)["unit"])) is None:
        return PlainTextResponse("There is no such picture.", 404)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "no-store"})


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
    about = "-".join(
        filter(None, (name, *(ask[key] for key in ("machine", "unit", "line", "lot", "grower"))))
    )
    filename = re.sub(r"[^A-Za-z0-9_]+", "-", about)
    headers = {"Content-Disposition": f'attachment; filename="{filename}.csv"', "Cache-Control": "no-store"}
    return Response(text.encode("utf-8-sig"), media_type="text/csv", headers=headers)  # Excel needs the mark


def round_sheet(request: Request) -> Response:
    ask, viewer = _ask(request), viewer_of(request.headers)
    if not (routes := viewer and rounds.routes_asked(ask["route"], ask["show"], viewer)):
        return PlainTextResponse("Choose a route first.", 404)
    zone = viewer_zone(ask["zone"])
    moment = datetime.fromtimestamp(ask.now, zone)
    page = render(
        "round_sheet",
        routes=routes,
        visits=rounds.visits_today(routes, ask.now, zone),
        printed=f"{moment:%A} {moment.day} {moment:%B %Y, %H:%M}",
        styles="".join(sheet.read_text("utf-8") for sheet in style_sheets()),
    )
    return HTMLResponse(page, headers={"Cache-Control": "no-store"})


def _ask(request: Request) -> TableRequest:
    return TableRequest(request.query_params, time.time())


ROUTES = [
    Route("/pictures/{id:int}.jpg", picture),
    Route("/snapshot.jpg", snapshot),
    Route("/tables/{name}.csv", table),
    Route("/labels", labels),
    Route("/sheet", round_sheet),
    Route("/report", report),
    *SCAN_ROUTES,
]
