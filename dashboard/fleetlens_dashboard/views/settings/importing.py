"""Importing a list of machines or technicians, after a preview of what it would do."""

import streamlit as st

from fleetlens_backend.records.importing import import_machines, import_technicians
from fleetlens_dashboard.forms import fresh_key, saved
from fleetlens_dashboard.panels import as_operator, note, still
from fleetlens_dashboard.session import database
from fleetlens_dashboard.views.settings.layout import table_and_form

IMPORTS = {"Machines": import_machines, "Technicians": import_technicians}


def show() -> None:
    main, side = table_and_form()
    with side:
        still("settings/columns")
    with main, st.container(border=True, key="form-card"):
        st.subheader("Import a list", anchor=False)
        run = IMPORTS[st.radio("It is a list of", list(IMPORTS), horizontal=True)]
        upload = st.file_uploader("A CSV or Excel file", key=fresh_key("upload"))
        if upload is not None:
            with as_operator():
                preview = run(database(), upload.getvalue(), upload.name, dry_run=True)
                note(f"{preview} Nothing has changed yet.")
                changes = any([*preview.added.values(), *preview.changed.values()])
                if st.button("Import", type="primary", disabled=not changes):
                    saved(str(run(database(), upload.getvalue(), upload.name)))
