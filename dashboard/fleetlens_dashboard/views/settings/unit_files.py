"""Handing over the files of newly enrolled units. They hold passwords, so only this session has them."""

import io
import stat
import time
from collections.abc import Mapping
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import streamlit as st

from fleetlens_core.vocabulary import counted
from fleetlens_dashboard.panels import note

_KEY = "unit_files"


def keep(files: Mapping[str, bytes]) -> None:
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            entry = ZipInfo(f"{name}.toml", time.localtime()[:6])
            entry.external_attr = (stat.S_IFREG | 0o600) << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
    st.session_state[_KEY] = (len(files), packed.getvalue())


def offer() -> bool:
    """Whether there are any. They stay on offer until the operator says that they are saved."""
    if _KEY not in st.session_state:
        return False
    count, archive = st.session_state[_KEY]
    st.subheader(f"Save {counted(count, 'unit file')}", anchor=False)
    note(
        "Copy each file to the unit that it names. The server keeps no copy of their passwords,"
        " so download them before you leave this page.",
        "warn",
    )
    with st.container(horizontal=True):
        st.download_button("Download", archive, "fleetlens-units.zip", "application/zip", type="primary")
        st.button("I have saved them", on_click=st.session_state.pop, args=(_KEY, None))
    return True
