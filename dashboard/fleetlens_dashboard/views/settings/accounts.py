"""Who may sign in."""

import streamlit as st

from fleetlens_backend.access import accounts
from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_core.errors import FleetlensError
from fleetlens_dashboard.forms import choose, required, saved
from fleetlens_dashboard.panels import as_operator, live
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.settings.layout import form, table_and_form


def show() -> None:
    table, side = table_and_form()
    with table:
        live(
            "settings/accounts",
            lambda _now: {"accounts": accounts.list_accounts(database())},
            {"remove": _remove},
            every=3,
        )
    with side:
        _add()
        if names := [account.name for account in accounts.list_accounts(database())]:
            _change_password(names)


def _add() -> None:
    with form("Add an account"):
        name = st.text_input("Name")
        password = _password_box("Password")
        role = st.radio("Role", accounts.ROLES, 1, str.capitalize, horizontal=True)
        names = [technician.name for technician in list_technicians(database())]
        technician = choose("Works the routes of", names, "The technician of the same name")
        if st.form_submit_button("Add the account", type="primary"):
            with as_operator():
                saved(f"Added {accounts.add_account(database(), name, password, role, technician).name}.")


def _change_password(names: list[str]) -> None:
    with form("Change a password"):
        name = choose("Account", names)
        password = _password_box("New password")
        if st.form_submit_button("Change it"):
            with as_operator():
                accounts.set_password(database(), required(name, "an account"), password)
                saved(f"Changed the password of {name}, who is now signed out everywhere.")


def _password_box(label: str) -> str:
    hint = f"At least {accounts.MIN_PASSWORD_LENGTH} characters"
    return st.text_input(label, type="password", autocomplete="new-password", placeholder=hint)


def _remove(viewer: Viewer, name: str) -> str:
    viewer.must_be_operator()
    if viewer.signed_in and accounts.name_key(name) == accounts.name_key(viewer.name):
        raise FleetlensError("You cannot remove the account that you are using.")
    accounts.remove_account(database(), name)
    return f"Removed {name}."
