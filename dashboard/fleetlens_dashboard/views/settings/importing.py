"""Importing a list of machines, technicians, units or vends, after a preview of what it would do."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from fleetlens_backend.records.importing import (
    ListFile,
    import_machines,
    import_technicians,
    import_units,
    import_vends,
)
from fleetlens_backend.records.list_times import DateOrder
from fleetlens_backend.records.report import ImportReport
from fleetlens_backend.records.vend_list import Spelling
from fleetlens_dashboard.forms import fresh_key, saved
from fleetlens_dashboard.panels import as_operator, current_viewer, note, still
from fleetlens_dashboard.session import data_folder, database
from fleetlens_dashboard.views.settings import unit_files
from fleetlens_dashboard.views.settings.layout import table_and_form

PREVIEW_ROWS = 200
DATE_ORDERS: dict[str, DateOrder | None] = {
    "As the file shows": None,
    "Day first": "dmy",
    "Month first": "mdy",
}


def show() -> None:
    main, side = table_and_form()
    with side:
        still("settings/columns")
    with main, st.container(border=True, key="form-card"):
        if unit_files.offer():
            return
        st.subheader("Import a list", anchor=False)
        with as_operator():
            run, reading = _chosen_import(), _how_to_read()
            upload = st.file_uploader("A CSV or Excel file", key=fresh_key("upload"))
            if upload is not None:
                file = ListFile(upload.getvalue(), upload.name, *reading)
                _preview(partial(run, database(), file, by=current_viewer().name))


def _chosen_import() -> Callable[..., ImportReport]:
    kind = st.radio("It is a list of", ("Machines", "Technicians", "Units", "Vends"), horizontal=True)
    run: Callable[..., ImportReport] = import_technicians
    if kind == "Machines":
        replace = st.checkbox("Retire the machines and slots that the list lacks", key=fresh_key("replace"))
        run = partial(import_machines, replace=replace)
    elif kind == "Units":
        run = partial(import_units, data=data_folder(), keep=unit_files.keep)
    elif kind == "Vends":
        dates = st.radio("Its dates are", list(DATE_ORDERS), horizontal=True)
        run = partial(import_vends, spelling=Spelling(DATE_ORDERS[dates]))
    return run


def _how_to_read() -> tuple[str | None, str | None]:
    with st.expander("If it is not read rightly"):
        sheet = st.text_input("Sheet of the workbook", key=fresh_key("sheet"))
        encoding = st.text_input(
            "Encoding of the text", placeholder="Such as cp1250", key=fresh_key("encoding")
        )
    return sheet.strip() or None, encoding.strip() or None


def _preview(run: Callable[..., ImportReport]) -> None:
    preview = run(dry_run=True)
    note(f"{preview} Nothing has changed yet.", "warn" if preview.count("retired") else "info")
    # The button belongs to this preview. If the fleet has changed since, a click only shows the new one.
    key = fresh_key(f"import {hash((preview.summary, *preview.changes))}")
    if st.button("Import", type="primary", disabled=not preview.counts.total(), key=key):
        saved(str(run()))
    if preview.changes:
        still("settings/preview", changes=preview.weightiest(PREVIEW_ROWS), total=len(preview.changes))
