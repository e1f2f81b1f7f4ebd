"""JSON answers, and lists a page at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, make_dataclass
from typing import Any, Generic, TypeVar

import msgspec
from pydantic import BaseModel, Field
from starlette.responses import Response

Item = TypeVar("Item")

_encode = msgspec.json.Encoder().encode


class Page(BaseModel, Generic[Item]):
    """Only the description of what `page` answers."""

    items: list[Item]
    next: int | None = Field(description="Give it as `cursor` for the next page. Null after the last.")


def named_as(field: str, record: Any) -> Any:
    """A dataclass like this one, whose `name` is called as in the exports. Its `of` converts a record."""
    renamed = [(field if each.name == "name" else each.name, each.type) for each in fields(record)]
    convert = classmethod(lambda cls, original: cls(*vars(original).values()))
    return make_dataclass(field.title(), renamed, namespace={"of": convert, "__doc__": f"A {field}."})


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """FastAPI would check and convert each field again, which takes longer than the query."""
    return Response(
        _encode(value), status, {"Cache-Control": "no-store", **(headers or {})}, "application/json"
    )


def page(numbered: Sequence[tuple[int, object]], limit: int) -> Response:
    """From up to `limit` + 1 items, each with the cursor that leads past it."""
    following = numbered[limit - 1][0] if len(numbered) > limit else None
    return answer({"items": [item for _, item in numbered[:limit]], "next": following})
