"""HTML from templates. Every value is escaped, and none ever passes through Streamlit's Markdown."""

import json
from itertools import groupby
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from fleetlens_backend.fleet.times import age_words
from fleetlens_backend.overview.machine import Coil
from fleetlens_backend.vending.incidents import CLOSE_REASONS
from fleetlens_core.risk import HOME_DEGREES
from fleetlens_core.vocabulary import GRADE_WORDS, counted, seen_angle
from fleetlens_dashboard import wording

ASSETS = Path(__file__).parent / "assets"
SHARED_SHEETS = ("frame", "panels", "subjects")


def render(template: str, /, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def style_sheets() -> list[Path]:
    """In order: each page's own sheet refines those that all share."""
    return sorted(ASSETS.glob("*.css"), key=lambda path: (path.stem not in SHARED_SHEETS, path.stem))


def link(page: str, /, **parameters: object) -> str:
    """Relative, so that it also works behind a proxy that adds a path."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"./{page}?{query}" if query else f"./{page}"


def _tap(action: str, *arguments: object) -> str:
    return json.dumps([action, *map(str, arguments)])


def _by_slot(coils: list[Coil]) -> list[list[Coil]]:
    return [list(pair) for _, pair in groupby(coils, lambda coil: coil.slot)]


@pass_context
def _ago(context: Context, at: float | None) -> str:
    return wording.ago(at, context["now"])


@pass_context
def _clock(context: Context, at: float | None) -> str:
    return wording.NOTHING if at is None else wording.clock(at, context["now"], context["zone"])


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_templates.globals.update(
    link=link,
    tap=_tap,
    mix=wording.mix,
    seen_angle=seen_angle,
    CLOSE_REASONS=CLOSE_REASONS,
    HOME_DEGREES=HOME_DEGREES,
    GRADE_WORDS=GRADE_WORDS,
    NOTHING=wording.NOTHING,
)
_templates.filters.update(
    ago=_ago,
    clock=_clock,
    span=age_words,
    number=wording.number,
    counted=counted,
    percent=wording.percent,
    rate=wording.rate,
    advice=wording.advice,
    by_slot=_by_slot,
)
