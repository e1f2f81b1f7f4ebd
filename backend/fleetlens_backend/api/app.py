"""The API as a whole, and its place in front of the dashboard."""

import threading
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp, Receive, Scope, Send

from fleetlens_backend.api import events, incidents, lines, lots, machines, readings, units
from fleetlens_backend.api.access import TokenRequired
from fleetlens_backend.api.errors import ERRORS, explain_errors, refuse_other_methods
from fleetlens_backend.api.parameters import refuse_repeats
from fleetlens_backend.api.reading_pages import ReadingPages
from fleetlens_backend.store.database import Database

PREFIX = "/api/v1"

_SUBJECTS = (incidents, machines, units, lines, lots, readings, events)


def is_for_api(scope: Scope) -> bool:
    return scope["type"] == "http" and f"{scope['path']}/".startswith("/api/")


def build_api(database: Database, needs_token: bool) -> FastAPI:
    app = FastAPI(
        title="Fleetlens",
        version=version("fleetlens"),
        description="Times are Unix seconds. Names match in any letter case.",
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # its page would load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    # The bearer scheme only enters the document here; `TokenRequired` enforces it.
    checks = [
        Depends(refuse_other_methods),
        Depends(refuse_repeats),
        *[Depends(HTTPBearer(auto_error=False))] * needs_token,
    ]
    routes = APIRouter(prefix=PREFIX, dependencies=checks, responses=ERRORS)
    for subject in _SUBJECTS:
        routes.include_router(subject.router, tags=[subject.__name__.rpartition(".")[2]])
    app.include_router(routes)
    app.add_middleware(TokenRequired, database=database, needed=needs_token)
    explain_errors(app)
    app.state.database, app.state.readings = database, ReadingPages(database)
    return app


class WithApi:
    """Middleware that answers everything under /api. A dashboard's sign-in counts for nothing there."""

    def __init__(self, app: ASGIApp, database: Database, needs_token: bool) -> None:
        self._app, self._api = app, build_api(database, needs_token)
        threading.Thread(target=self._api.state.readings.keep_surveyed, name="survey", daemon=True).start()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._api if is_for_api(scope) else self._app)(scope, receive, send)
