"""Panels: the parts of a page that are drawn from a template, refresh by themselves and take taps.

A whole panel is one Streamlit element, so a refresh costs one message however many rows it has.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache, partial
from typing import Any

import streamlit as st

from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard import taps
from fleetlens_dashboard.markup import ASSETS, link, render
from fleetlens_dashboard.questions import Question
from fleetlens_dashboard.session import Viewer, viewer_of, viewer_zone
from fleetlens_dashboard.wording import whole_number

REFRESH_SECONDS = 1.0
TOAST_SECONDS = 5.0

# Takes the viewer and the strings that the button carries; returns what to tell or ask them.
# The button names all that the viewer saw, such as a version or a lot, so that a second tap does no more.
Action = Callable[..., str | Question]


@dataclass(frozen=True)
class Toast:
    text: str
    tone: str
    panel: str
    until: float


def live(
    template: str,
    load: Callable[[float], Mapping[str, object]],
    actions: Mapping[str, Action] | None = None,
    *,
    every: float | None = REFRESH_SECONDS,
) -> None:
    """Draw a template with what `load(now)` returns, again and again, leaving the rest of the page alone."""

    # Taken now, because a refresh that was already on its way still carries the address from before a filter.
    parameters = st.query_params.to_dict()

    @st.fragment(run_every=every)
    def refresh() -> None:
        answered: list[str] = []
        try:
            viewer = current_viewer(template)
            answered = _answer_taps(template, viewer, actions or {})
            now = time.time()
            html = render(template, **_surroundings(viewer, now, parameters) | dict(load(now)))
        except FleetlensError as error:  # the database is away; the next refresh tries again
            html = "" if template != "status" and every else render("note", text=sentence(error), tone="bad")
        _mount(
            template,
            html=html + _question_for(template) + _toast_for(template),
            watchdog=template == "status",
            address=parameters,
            process=taps.PROCESS,
            answered=answered,
        )

    with st.container():  # gives each panel's fragment a place, and so an identity, of its own
        refresh()


def still(template: str, **values: object) -> None:
    live(template, lambda _now: values, every=None)


def note(text: str, tone: str = "info") -> None:
    st.html(f'<div class="fl">{render("note", text=text, tone=tone)}</div>')


def current_viewer(place: str = "form") -> Viewer:
    """Whoever is looking. If their sign-in has ended, the page reloads, which leads to the sign-in form."""
    viewer = viewer_of(st.context.headers)
    if viewer is None:
        _mount(f"signed-out-{place}", reload=True)
        st.stop()
    return viewer


@contextmanager
def as_operator() -> Iterator[None]:
    """Carry out a form, and show beside it why that failed."""
    try:
        current_viewer().must_be_operator()
        yield
    except FleetlensError as error:
        note(sentence(error), "bad")


def done(text: str) -> None:
    """Close the form, and say what came of it."""
    _say(text, "good", "status")
    st.rerun()


def ask_first(question: Question, panel: str) -> None:
    """Close the form, and have a panel of the page ask."""
    _answer(question, panel)
    st.rerun()


def asked(name: str) -> str:
    """A parameter of the page's address. PostgreSQL cannot even compare text that holds a NUL."""
    return st.query_params.get(name, "").replace("\0", "")


def asked_number(name: str) -> int:
    return whole_number(asked(name))


def browser_zone() -> tzinfo:
    return viewer_zone(st.context.timezone)


def sentence(error: Exception) -> str:
    text = str(error)
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def _surroundings(viewer: Viewer, now: float, parameters: dict[str, str]) -> dict[str, object]:
    def beside(path: str, **more: object) -> str:
        """What is served beside the pages, under this page's filters and in the browser's zone."""
        return link(path, **parameters | more | {"zone": st.context.timezone})

    return {
        "viewer": viewer,
        "now": now,
        "zone": browser_zone(),
        "here": partial(link, st.session_state.get("page_path", ""), **parameters),
        "beside": beside,
        "csv": lambda table, **more: beside(f"tables/{table}.csv", **more),
    }


def _answer_taps(panel: str, viewer: Viewer, actions: Mapping[str, Action]) -> list[str]:
    """Returns their ids, so that the browser stops sending them."""
    sent = [list(map(str, tap)) for tap in st.session_state.get(_key(panel), {}).get("taps") or ()]
    for tap_id, action, *arguments in sent:
        try:
            if action in ("agree", "cancel") and taps.claim(tap_id):
                _settle(panel, arguments[0], agreed=action == "agree")
            elif action in actions and taps.claim(tap_id):
                _answer(actions[action](viewer, *arguments), panel)
        except FleetlensError as error:
            _say(sentence(error), "bad", panel)
    return [tap[0] for tap in sent]


def _answer(outcome: str | Question, panel: str) -> None:
    if isinstance(outcome, Question):
        st.session_state["question"] = (_place(panel), outcome)
    else:
        _say(outcome, "good", panel)


def _settle(panel: str, question_id: str, *, agreed: bool) -> None:
    _, question = st.session_state.get("question", (None, None))
    if question and question.id == question_id:
        del st.session_state["question"]
        if agreed:
            _answer(question.carry_out(), panel)
            st.rerun()  # the heading and the forms may be about what has changed


def _question_for(panel: str) -> str:
    place, question = st.session_state.get("question", (None, None))
    if place and place[1:] != _place(panel)[1:]:  # the viewer has gone to another address
        del st.session_state["question"]
    return render("question", question=question) if place == _place(panel) else ""


def _place(panel: str) -> tuple[object, ...]:
    return panel, st.session_state.get("page_path"), st.query_params.to_dict()


def _say(text: str, tone: str, panel: str) -> None:
    st.session_state["toast"] = Toast(text, tone, panel, time.time() + TOAST_SECONDS)


def _toast_for(panel: str) -> str:
    toast = st.session_state.get("toast")
    if toast and toast.panel == panel and time.time() < toast.until:
        return render("toast", toast=toast)
    return ""


def _key(panel: str) -> str:
    return f"panel-{panel.replace('/', '-')}"


def _mount(panel: str, **data: Any) -> None:
    component = st.components.v2.component("fleetlens_panel", js=_script(), isolate_styles=False)
    component(key=_key(panel), data=data, on_taps_change=lambda: None)


@cache
def _script() -> str:
    return (ASSETS / "panel.js").read_text("utf-8")
