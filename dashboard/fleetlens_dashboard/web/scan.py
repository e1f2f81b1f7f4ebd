"""Taking a photo from the Scan page, and giving back its preview. Neither is kept here."""

import asyncio

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import NOT_TEXT
from fleetlens_core.scanning.calls import MOST_PHOTO_MEGABYTES, AddPhoto, Preview
from fleetlens_dashboard.scanner import ask_scanner, layout_for
from fleetlens_dashboard.session import Viewer, viewer_of
from fleetlens_dashboard.wording import whole_number

UPLOAD_SECONDS = 300

_MOST_BYTES = MOST_PHOTO_MEGABYTES * 2**20
_uploads = asyncio.Semaphore(8)  # each is held in memory


async def upload(request: Request) -> Response:
    """The body is the photo's file, and the answer is the scan's id."""
    # No form can send this type, so another site's page must ask first, and is refused.
    if request.headers.get("content-type") != "application/octet-stream":
        return PlainTextResponse("Send the photo as application/octet-stream.", 415)
    if not 0 < whole_number(request.headers.get("content-length", "")) <= _MOST_BYTES:
        return PlainTextResponse(f"A photo must be neither empty nor over {MOST_PHOTO_MEGABYTES} MB.", 413)
    try:
        async with asyncio.timeout(UPLOAD_SECONDS), _uploads:
            return PlainTextResponse(await run_in_threadpool(_add, request, await request.body()))
    except (TimeoutError, ClientDisconnect):
        return PlainTextResponse("The photo did not arrive in time.", 408)
    except FleetlensError as error:
        return PlainTextResponse(str(error), 422)


def preview(request: Request) -> Response:
    try:
        scan, photo = request.path_params["scan"], whole_number(request.path_params["photo"])
        jpeg = ask_scanner(Preview(scan, _viewer(request).name, photo), bytes)
    except FleetlensError as error:
        return PlainTextResponse(str(error), 404)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


def _add(request: Request, content: bytes) -> str:
    viewer, given = _viewer(request), request.query_params
    machine = layout_for(viewer, given.get("machine", "")).machine
    name = NOT_TEXT.sub("", given.get("name", ""))[:100] or "photo"
    offset = given.get("utc_minutes", "")
    minutes = min(whole_number(offset.removeprefix("-")), 15 * 60) * (-1 if offset.startswith("-") else 1)
    return ask_scanner(
        AddPhoto(given.get("scan") or None, viewer.name, machine, name, content, 60 * minutes), str
    )


def _viewer(request: Request) -> Viewer:
    if (viewer := viewer_of(request.headers)) is None:
        raise FleetlensError("Sign in first.")
    return viewer


SCAN_ROUTES = [
    Route("/scan/photos", upload, methods=["POST"]),
    Route("/scan/{scan}/{photo}.jpg", preview),
]
