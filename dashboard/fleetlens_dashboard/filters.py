"""The search box, the site and route filters, and pages of a long list. All live in the page's address.

Only the browser writes the address. Were Python to write it too, its answer to a change would undo the next.
"""

import math
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from fleetlens_backend.fleet.scope import Scope, choices
from fleetlens_dashboard.panels import asked, asked_number, still
from fleetlens_dashboard.selections import as_offered, scope_of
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


@dataclass(frozen=True)
class Pick:
    """A list to choose from, kept in the parameter of that name."""

    name: str
    options: list[str]
    placeholder: str

    @property
    def asked(self) -> str:
        return asked(self.name)

    @property
    def chosen(self) -> str | None:
        return as_offered(self.asked, self.options)


def page_of(total: int) -> Page:
    last = max(1, math.ceil(total / PAGE_SIZE))
    return Page(min(max(asked_number("page"), 1), last), last, total)


def tab(*names: str) -> str:
    """The tab that the address names, or else the first."""
    return asked("show") if asked("show") in names else names[0]


def show_tabs(titles: dict[str, str], chosen: str) -> None:
    still("tabs", tabs=[(name, title, None) for name, title in titles.items()], show=chosen)


def filter_parameters() -> dict[str, str]:
    """What a link to another page carries so that it stays about the same machines."""
    return {name: asked(name) for name in ("search", "site", "route")}


def toolbar() -> DeltaGenerator:
    """The row that holds a page's heading and its controls."""
    return st.container(horizontal=True, vertical_alignment="center", key="toolbar")


def filtered_heading(title: str, *picks: Pick, search: bool = True) -> None:
    """A heading with its filters, and a word on any that names something that is not there."""
    with toolbar():
        still("heading", title=title)
        still("filters", picks=picks, search=search)
    if unknown := [pick for pick in picks if pick.chosen and pick.chosen not in pick.options]:
        still("unknown_filters", picks=unknown)


def machine_filters(title: str, *more: Pick) -> Scope:
    """The heading of a page about machines. Returns those that its address asks for."""
    offered = choices(database())
    filtered_heading(
        title, *more, Pick("site", offered.sites, "All sites"), Pick("route", offered.routes, "All routes")
    )
    return scope_of(offered, **filter_parameters())
