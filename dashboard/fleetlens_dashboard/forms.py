"""Fields that act only on what a person chose or changed, whatever happens to the data meanwhile."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.panels import done

Value = TypeVar("Value")


def fresh_key(name: str) -> str:
    """A widget with this key keeps its value until a form is saved.

    One with no key would fall back to its default whenever its options changed.
    """
    return f"{name} {st.session_state.get('forms_saved', 0)}"


def saved(text: str) -> None:
    """Say what came of a form, and start the page's forms afresh."""
    st.session_state["forms_saved"] = st.session_state.get("forms_saved", 0) + 1
    done(text)


def choose(
    label: str, options: Sequence[str], placeholder: str | None = None, *, new: bool = False
) -> str | None:
    """None until a person chooses, and again if that is no longer offered. A label serves once a page."""
    placeholder = placeholder or ("Choose, or type a new one" if new else "Choose")
    return st.selectbox(
        label, options, None, key=fresh_key(label), placeholder=placeholder, accept_new_options=new
    )


def choose_many(label: str, options: Sequence[str]) -> list[str]:
    return st.multiselect(label, options, key=fresh_key(label), placeholder="Choose")


def required(choice: Value | None, what: str) -> Value:
    if not choice:
        raise FleetlensError(f"Choose {what}.")
    return choice


class Edits:
    """The fields of one record. `changed` holds those that differ from when the form opened.

    A dialog that holds them needs `on_dismiss="rerun"`, so that it opens afresh the next time.
    """

    def __init__(self, record: str) -> None:
        self.record = record
        self.changed: dict[str, Any] = {}

    def text(self, name: str, label: str, stored: str | None, **options: Any) -> str:
        return self._field(name, stored or "", lambda at, key: st.text_input(label, at, key=key, **options))

    def tick(self, name: str, label: str, stored: bool, **options: Any) -> bool:
        return self._field(name, stored, lambda at, key: st.checkbox(label, at, key=key, **options))

    def several(self, name: str, label: str, stored: Sequence[str], offered: Sequence[str]) -> list[str]:
        def draw(at: list[str], key: str) -> list[str]:
            options = list(dict.fromkeys([*at, *offered]))
            return st.multiselect(label, options, at, key=key, accept_new_options=True)

        return self._field(name, list(stored), draw)

    def _field(self, name: str, stored: Value, draw: Callable[[Value, str], Value]) -> Value:
        key, opened = fresh_key(f"{self.record}: {name}"), st.session_state.setdefault("as_opened", {})
        if key not in st.session_state or (self.record, name) not in opened:
            opened[self.record, name] = stored
        value = draw(opened[self.record, name], key)
        if value != opened[self.record, name]:
            self.changed[name] = value
        return value
