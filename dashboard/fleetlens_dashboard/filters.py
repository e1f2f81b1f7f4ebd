"""The search box, the site and route filters, and pages of a long list. All live in the page's address."""

import math
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from fleetlens_backend.fleet.scope import Scope, choices
from fleetlens_dashboard.panels import asked, asked_number
from fleetlens_dashboard.session import database

PAGE_SIZE = 25


@dataclass(frozen=True)
class Page:
    number: int
    last: int
    total: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * PAGE_SIZE


def page_of(total: int) -> Page:
    last = max(1, math.ceil(total / PAGE_SIZE))
    return Page(min(max(asked_number("page"), 1), last), last, total)


def tab(*names: str) -> str:
    """The tab that the address names, or else the first."""
    return asked("show") if asked("show") in names else names[0]


def filter_parameters() -> dict[str, str]:
    """What a link to another page carries so that it stays about the same machines."""
    return {name: asked(name) for name in ("search", "site", "route")}


def toolbar() -> DeltaGenerator:
    """The row that holds a page's heading and its controls."""
    return st.container(horizontal=True, vertical_alignment="center", key="toolbar")


def search_box() -> str:
    typed: str = st.text_input(
        "Search",
        **_in_address("search", asked("search")),
        live=True,
        max_chars=100,
        placeholder="Search",
        icon=":material/search:",
        label_visibility="collapsed",
        width=220,
    )
    return typed


def pick(label: str, options: list[str], placeholder: str) -> str | None:
    if not options:
        return None
    name = label.lower()
    return st.selectbox(
        label,
        options,
        index=None,
        **_in_address(name, asked(name) if asked(name) in options else None),
        placeholder=placeholder,
        label_visibility="collapsed",
        width=170,
    )


def machine_filters() -> Scope:
    offered = choices(database())
    search = search_box()
    site, route = pick("Site", offered.sites, "All sites"), pick("Route", offered.routes, "All routes")
    return Scope(search, site, (route,) if route else None)


def _in_address(name: str, value: str | None) -> dict[str, Any]:
    """Ties a widget to a parameter. With Streamlit's own `bind`, a link could not set that parameter."""

    def changed() -> None:
        st.query_params.pop("page", None)
        if st.session_state[name]:
            st.query_params[name] = st.session_state[name]
        else:
            st.query_params.pop(name, None)

    if st.session_state.get(name) != value:
        st.session_state[name] = value
    return {"key": name, "on_change": changed}
