"""Mango lines: every line side by side, and one with its lots and days."""

import time
from functools import partial

import streamlit as st

from fleetlens_backend.packing import lots
from fleetlens_backend.packing.line_status import Line, counts_by_day, counts_by_minute, list_lines
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.filters import PAGE_SIZE, page_of, toolbar
from fleetlens_dashboard.panels import as_operator, asked, current_viewer, done, live, note, still
from fleetlens_dashboard.session import Viewer, database


def show() -> None:
    if name := asked("line"):
        return _show_one(name)
    still("heading", title="Mango lines")
    return live("lines", load)


def load(now: float) -> dict[str, object]:
    return {
        "lines": [(line, counts_by_minute(database(), line, now, 30)) for line in list_lines(database(), now)]
    }


def _show_one(name: str) -> None:
    found = list_lines(database(), time.time(), name)
    if not found:
        return still("missing", thing="line", page="lines", all="all lines")
    with toolbar():
        still("heading", title=name, about=[found[0].site], back=("lines", "Mango lines"))
        if current_viewer().is_operator and st.button("Open a lot", type="primary", icon=":material/add:"):
            _open_lot(found[0])
    live("line", partial(load_one, name), {"close_lot": partial(_close_lot, name)})
    return live("line_records", partial(load_records, name), every=2)


def load_one(name: str, now: float) -> dict[str, object]:
    line = _line(name, now)
    return {"line": line, "zone": line.zone, "minutes": counts_by_minute(database(), line, now, 60)}


def load_records(name: str, now: float) -> dict[str, object]:
    line, pack_outs = _line(name, now), lots.pack_outs(database(), name)
    page = page_of(len(pack_outs))
    return {
        "zone": line.zone,
        "pack_outs": pack_outs[page.offset : page.offset + PAGE_SIZE],
        "page": page,
        "days": counts_by_day(database(), line, now, 14),
    }


def _line(name: str, now: float) -> Line:
    for line in list_lines(database(), now, name):
        return line
    raise FleetlensError("This line is no longer in the database.")


def _close_lot(line: str, viewer: Viewer, lot: str) -> str:
    viewer.must_be_operator()
    return f"Closed lot {lots.close_lot(database(), line, name=lot).name}. Its pack-out is under Lots."


@st.dialog("Open a lot")
def _open_lot(line: Line) -> None:
    with st.form("lot", border=False):
        if line.lot:
            note(f"This closes lot {line.lot.name}.")
        name = st.text_input("Lot")
        grower, block, cultivar = (
            st.text_input(label, placeholder="Optional") for label in ("Grower", "Block", "Cultivar")
        )
        if st.form_submit_button("Open the lot", type="primary"):
            with as_operator():
                lot = lots.open_lot(
                    database(), line.name, name, grower or None, block or None, cultivar or None
                )
                done(f"Opened lot {lot.name}.")
