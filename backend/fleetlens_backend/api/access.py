"""Who may use the API. This runs before a request's body is read."""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fleetlens_backend.access.tokens import token_for
from fleetlens_backend.api.errors import refusal
from fleetlens_backend.store.database import Database, DatabaseUnavailable

LARGEST_BODY = 65_536
ANONYMOUS = "API"  # in the history of what a caller with no token changes

_HOW = "Make one with `fleetlens token add NAME`, and send it as `Authorization: Bearer TOKEN`."


class TokenRequired:
    """Where none is needed, a token that is sent still counts, so that a read-only one never writes."""

    def __init__(self, app: ASGIApp, database: Database, needed: bool) -> None:
        self._app = RequestBodyLimitMiddleware(app, LARGEST_BODY)  # for a body of no stated length
        self._database, self._needed = database, needed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            objection = await self._objection(scope)
        except DatabaseUnavailable:  # its words would tell a stranger where the database is
            objection = refusal(503, "the database cannot be reached")
        await (objection or self._app)(scope, receive, send)

    async def _objection(self, scope: Scope) -> Response | None:
        headers, scope["caller"] = Headers(scope=scope), ANONYMOUS
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if self._needed or scheme.lower() == "bearer":
            has_one = scheme.lower() == "bearer" and secret.strip()
            token = await run_in_threadpool(token_for, self._database, secret.strip()) if has_one else None
            if token is None:
                cause = "That token is wrong, or was removed." if has_one else "This needs a token."
                return refusal(401, f"{cause} {_HOW}", {"WWW-Authenticate": "Bearer"})
            if token.read_only and scope["method"] not in ("GET", "HEAD"):
                return refusal(403, f"the token {token.name} may only read")
            scope["caller"] = token.name
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return refusal(413, f"a body may have at most {LARGEST_BODY} bytes")
        return None
