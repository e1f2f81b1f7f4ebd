"""The sign-in page. It is a plain form, so that password managers fill it and it loads at once on a phone."""

import asyncio
import math
import re
import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from fleetlens_backend.access import accounts
from fleetlens_backend.store.database import Database
from fleetlens_dashboard.markup import ASSETS, render
from fleetlens_dashboard.web.guessing import Guesses

MAX_FORM_BYTES = 8192
OWN_PAGE = re.compile(r"[a-z]*(\?[!-~]*)?")


class SignInPage:
    def __init__(self, database: Database) -> None:
        self.database, self.guesses = database, Guesses()
        self.hashing = asyncio.Semaphore(2)  # each check takes 64 MiB

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return _page()
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_FORM_BYTES:
            return _page("That is too long for a name and a password.", 413)
        async with request.form() as form:
            name, password = str(form.get("name", "")), str(form.get("password", ""))
        who = accounts.name_key(name), request.client.host if request.client else ""
        if wait := self.guesses.admit(*who, time.monotonic()):
            return _page(f"Too many tries. Wait {math.ceil(wait)} seconds, then try again.", 429, name)
        async with self.hashing:
            token = await run_in_threadpool(accounts.sign_in, self.database, name, password)
        if token is None:
            return _page("That name and password do not match.", 401, name)
        self.guesses.succeeded(*who)
        request.session["token"] = token
        target = request.query_params.get("next", "")
        return RedirectResponse(f"./{target}" if OWN_PAGE.fullmatch(target) else "./", 303)

    async def sign_out(self, request: Request) -> Response:
        if request.method == "POST":  # following a link changes nothing
            await run_in_threadpool(accounts.sign_out, self.database, request.session.pop("token", ""))
        return RedirectResponse("./", 303)


def _page(problem: str = "", status: int = 200, name: str = "") -> Response:
    page = render("sign_in", problem=problem, name=name, mark=(ASSETS / "mark.svg").read_text("utf-8"))
    return HTMLResponse(page, status, {"Cache-Control": "no-store"})
