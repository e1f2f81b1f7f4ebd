"""Mango lines: every line side by side, one with its lots and days, and one lot."""

import time
from functools import partial

import streamlit as st

from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.packing import lines, lots
from fleetlens_backend.packing.amendments import amendments_of
from fleetlens_backend.packing.grower_reports import list_growers
from fleetlens_backend.packing.line_status import Line, counts_by_day, counts_by_minute, list_lines
from fleetlens_backend.packing.pack_outs import PackOut, pack_out, pack_outs_named, page_of_pack_outs
from fleetlens_backend.packing.wording import note_words, state_words
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard import lot_forms
from fleetlens_dashboard.actions import RETIRING
from fleetlens_dashboard.filters import PAGE_SIZE, page_of, toolbar
from fleetlens_dashboard.markup import link
from fleetlens_dashboard.panels import asked, current_viewer, live, still
from fleetlens_dashboard.session import Viewer, database


def show() -> None:
    if not (name := asked("line")):
        return _show_all()
    found = list_lines(database(), time.time(), name)
    if not found:
        return still("missing", thing="line", page="lines", all="all lines")
    return _show_lot(found[0], asked("lot")) if asked("lot") else _show_one(found[0])


def load(now: float) -> dict[str, object]:
    return {
        "lines": [
            (line, counts_by_minute(database(), line, now, 30)) for line in list_lines(database(), now)
        ],
        "retired": lines.list_lines(database(), retired=True),
    }


def load_one(name: str, now: float) -> dict[str, object]:
    line = _line(name, now)
    return {"line": line, "zone": line.zone, "minutes": counts_by_minute(database(), line, now, 60)}


def load_records(name: str, now: float) -> dict[str, object]:
    def shown(count: int) -> slice:
        return slice(offset := page_of(count).offset, offset + PAGE_SIZE)

    line = _line(name, now)
    pack_outs, count = page_of_pack_outs(database(), name, shown)
    return {
        "zone": line.zone,
        "pack_outs": pack_outs,
        "page": page_of(count),
        "days": counts_by_day(database(), line, now, 14),
        "edits": list_edits(database(), "line", line.id, limit=10),
    }


def load_lot(line: Line, seen: PackOut, _now: float) -> dict[str, object]:
    lot = seen.lot
    report = pack_out(database(), lot.id) if lot.id else pack_outs_named(database(), lot.name, lot.line)[0]
    notes = note_words(report, amendments_of(database(), [report])[0], line.zone)
    return {"zone": line.zone, "pack_out": report, "state_words": state_words(report), "notes": notes}


def _show_all() -> None:
    with toolbar():
        still("heading", title="Mango lines")
        if (growers := list_growers(database())) and st.button("Grower's report", icon=":material/print:"):
            lot_forms.ask_for_report(growers)
    live("lines", load)


def _show_one(line: Line) -> None:
    with toolbar():
        still("heading", title=line.name, about=[line.site], back=("lines", "Mango lines"))
        if current_viewer().is_operator:
            if line.lot and st.button("Close earlier", icon=":material/history:"):
                lot_forms.close_earlier(line)
            if st.button("Open a lot", type="primary", icon=":material/add:"):
                lot_forms.open_one(line)
    actions = RETIRING | {"close_lot": partial(_close_lot, line.name)}
    live("line", partial(load_one, line.name), actions)
    live("line_records", partial(load_records, line.name), every=2)


def _show_lot(line: Line, name: str) -> None:
    its_line = link("lines", line=line.name).removeprefix("./")
    try:
        report = pack_outs_named(database(), name, line.name)[0]
    except FleetlensError:
        return still("missing", thing="lot", page=its_line, all=f"the lots of {line.name}")
    lot = report.lot
    with toolbar():
        about = [lot.grower, lot.block, lot.cultivar]
        still("heading", title=lot.title, about=about, back=(its_line, line.name))
        if lot.id and current_viewer().is_operator:
            if st.button("Delete", icon=":material/delete:"):
                lot_forms.delete(lot)
            if st.button("Edit", icon=":material/edit:"):
                lot_forms.edit(lot, line.zone)
    return live("line_lot", partial(load_lot, line, report), every=2)


def _line(name: str, now: float) -> Line:
    for line in list_lines(database(), now, name):
        return line
    raise FleetlensError("This line is no longer in the database.")


def _close_lot(line: str, viewer: Viewer, lot: str) -> str:
    viewer.must_be_operator()
    closed = lots.close_lot(database(), line, name=lot, by=viewer.name)
    return f"Closed lot {closed.name}. Its pack-out is under Lots."
