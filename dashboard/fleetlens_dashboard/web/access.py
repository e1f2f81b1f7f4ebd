"""What every request passes before it reaches Streamlit: pages, the websocket, pictures and downloads."""

from urllib.parse import urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from fleetlens_backend.access import accounts
from fleetlens_backend.api.app import is_for_api
from fleetlens_backend.api.errors import refusal
from fleetlens_backend.store.database import Database, DatabaseUnavailable
from fleetlens_dashboard.launch import DashboardSettings, is_loopback
from fleetlens_dashboard.session import TOKEN_HEADER
from fleetlens_dashboard.web.sign_in import SignInPage

# With these the browser itself refuses to fetch anything from elsewhere, whatever a page holds.
PROTECTIVE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' data: blob: 'unsafe-inline' 'wasm-unsafe-eval'; "
        "frame-ancestors 'self'; form-action 'self'; base-uri 'self'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# They tell nothing about the fleet, and a page that has lost its sign-in needs them to find that out.
OPEN_PATHS = ("/_stcore/health", "/_stcore/host-config")


class SameSiteOnly:
    """Turns away what another site makes a browser ask for."""

    def __init__(self, app: ASGIApp, settings: DashboardSettings) -> None:
        self.app, self.settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(PROTECTIVE_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] != "lifespan" and (objection := self._objection(Headers(scope=scope))):
            plain = PlainTextResponse(objection, 403)
            app = refusal(403, objection) if is_for_api(scope) else _refusal(scope, plain)
        try:
            await app(scope, receive, send_protected)
        except DatabaseUnavailable:
            away = PlainTextResponse("The database cannot be reached. Trying again.", 503, {"Refresh": "5"})
            await _refusal(scope, away)(scope, receive, send_protected)

    def _objection(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            host_name, origin_host = urlsplit(f"//{host}").hostname, urlsplit(origin or "").netloc
        except ValueError:
            return "The Host or Origin header is malformed."
        # With no sign-in, a site that pointed its own name at 127.0.0.1 could otherwise read everything.
        # So could anyone who reaches a proxy that was put in front of it.
        proxied = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
        if not self.settings.needs_sign_in and (proxied or not is_loopback(host_name or "")):
            return "This dashboard answers only as localhost. For other addresses, serve with --public-url."
        # Streamlit would let in any port of localhost, and look up our public address to judge the rest.
        public_host = urlsplit(self.settings.public_url or "").netloc.lower() or host
        if origin is not None and origin_host not in (host, public_host):
            return "Requests from other sites are refused. Behind a proxy, serve with --public-url."
        return None


class SignInRequired:
    """Lets through only those who are signed in, and tells the app who they are."""

    def __init__(self, app: ASGIApp, database: Database) -> None:
        self.app, self.database, self.page = app, database, SignInPage(database)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        path, token = scope["path"], scope["session"].get("token", "")
        if scope["type"] == "http" and path in ("/sign-in", "/sign-out"):
            answer = self.page.sign_in if path == "/sign-in" else self.page.sign_out
            return await (await answer(Request(scope, receive)))(scope, receive, send)
        account = await run_in_threadpool(accounts.signed_in_as, self.database, token)
        if account or path in OPEN_PATHS:
            # A copy, because Streamlit's own session middleware writes to the same key as ours.
            inner = dict(scope)
            MutableHeaders(scope=inner)[TOKEN_HEADER] = token
            return await self.app(inner, receive, send)
        return await _refusal(scope, _ask_to_sign_in(scope))(scope, receive, send)


def _ask_to_sign_in(scope: Scope) -> Response:
    page = scope["path"][1:]
    if "/" in page or "." in page:
        return PlainTextResponse("Sign in first.", 401)
    target = f"{page}?{scope['query_string'].decode('latin-1')}".rstrip("?")
    return RedirectResponse(f"sign-in?{urlencode({'next': target})}" if target else "sign-in", 303)


def _refusal(scope: Scope, response: Response) -> ASGIApp:
    return WebSocketClose(1008) if scope["type"] == "websocket" else response
