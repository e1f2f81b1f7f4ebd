"""A grower's report as one page to print or to send. It needs no other file."""

from base64 import b64encode
from datetime import datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

from fleetlens_backend.packing.grower_reports import GrowerReport
from fleetlens_core.vocabulary import GRADE_WORDS

_NOTHING = "\N{EN DASH}"


def report_page(report: GrowerReport, now: float) -> str:
    def moment(at: float) -> str:
        local = datetime.fromtimestamp(at, report.zone)
        return f"{local.day} {local:%b %Y %H:%M}"

    zone_name = getattr(report.zone, "key", None) or datetime.fromtimestamp(now, report.zone).tzname()
    return _template().render(
        report=report, now=now, moment=moment, zone_name=zone_name, GRADE_WORDS=GRADE_WORDS
    )


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        number="{:,.0f}".format,
        percent=lambda share: _NOTHING if share is None else f"{share:.1%}",
        points=lambda change: f"{round(100 * change, 1) or 0:+.1f}".replace("-", "\N{MINUS SIGN}").replace(
            "+0.0", "0.0"
        ),
        embedded=lambda jpeg: f"data:image/jpeg;base64,{b64encode(jpeg).decode()}",
    )
    return environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
