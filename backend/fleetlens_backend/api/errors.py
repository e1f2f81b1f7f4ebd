"""Errors as JSON that names the cause."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from fleetlens_backend.api.answers import answer
from fleetlens_backend.store.database import DatabaseUnavailable
from fleetlens_core.errors import FleetlensError


@dataclass(frozen=True)
class Error:
    error: str


ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": Error, "description": words}
    for status, words in {
        400: "The body is not JSON",
        401: "The token is missing, wrong or removed",
        403: "The token may only read, or the request came from another site",
        404: "Something that the request names does not exist",
        409: "That cannot be done as things stand",
        413: "The body is too large",
        422: "A parameter or a field is wrong",
        503: "The database cannot be used for now",
    }.items()
}


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    return answer(Error(cause.encode(errors="replace").decode()), status, headers)


@contextmanager
def refusing(status: int) -> Iterator[None]:
    """Give this status to what the backend refuses within the block, in place of 409."""
    try:
        yield
    except DatabaseUnavailable:
        raise
    except FleetlensError as error:
        raise HTTPException(status, str(error)) from None


async def refuse_other_methods(request: Request) -> None:
    """A name may hold a slash, so /machines/NAME/coils would otherwise pass for a machine to change."""
    if request.method not in ("GET", "HEAD") and request.method not in _methods_of(request):
        raise HTTPException(405)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(FleetlensError)
    def refused(_: Request, error: FleetlensError) -> Response:
        return refusal(503 if isinstance(error, DatabaseUnavailable) else 409, str(error))

    @app.exception_handler(HTTPException)
    def unanswerable(request: Request, error: HTTPException) -> Response:
        if error.status_code == 405:
            allowed = ", ".join(_methods_of(request))
            return refusal(405, f"{request.url.path} takes only {allowed}", {"Allow": allowed})
        if error.detail == "Not Found":
            error.detail = f"there is no {request.url.path}: see /api/v1/openapi.json"
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        return refusal(422, "; ".join(map(_in_words, error.errors())))

    @app.exception_handler(Exception)
    def fault(_: Request, error: Exception) -> Response:
        return refusal(500, f"the server failed with {type(error).__name__}: see its log")


def _methods_of(request: Request) -> list[str]:
    """Starlette knows only those of the first route that has the path."""
    for path, operations in request.app.openapi()["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", ".*", path.replace("{id}", "[^/]+")), request.scope["path"], re.S):
            return [method.upper() for method in operations]
    return ["GET"]


def _in_words(flaw: Mapping[str, Any]) -> str:
    if flaw["type"] == "json_invalid":
        return f"the body is not JSON ({flaw['ctx']['error']})"
    if flaw["loc"] == ("body",):
        return "the body must be a JSON object, sent with Content-Type: application/json"
    known = flaw["type"] != "extra_forbidden"
    return f"{flaw['loc'][-1]}: {flaw['msg'] if known else 'there is no such field or parameter'}"
