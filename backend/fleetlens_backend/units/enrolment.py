"""Giving units their accounts, and the one file that each needs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import tomlkit
from sqlalchemy import select

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.names import register
from fleetlens_backend.packing.lines import expect_unit
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.units import units as unit_table
from fleetlens_broker.address import LOOPBACK
from fleetlens_broker.hosting.accounts import new_password
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_broker.unit_file import Enrolment
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name
from fleetlens_core.vocabulary import some_of

# Takes each unit's file by the unit's name. The files hold the only copy of their passwords.
KeepFiles = Callable[[Mapping[str, bytes]], object]

_MOST_NAMED = 20


class Enroller:
    def __init__(self, database: Database, data: Path) -> None:
        self._database, self._folder = database, BrokerFolder(data)
        self._offer = self._folder.advertised()
        self._passwords: dict[str, str] = {}
        self.enrolled = set(self._folder.accounts.units())

    def draft(
        self,
        name: str,
        kind: str | None,
        machine: str | None,
        route: str | None,
        line: str | None,
        addresses: Sequence[str] | None,
    ) -> Enrolment:
        """What a unit's file will say, checked. Nothing is stored yet."""
        first = self._offer.brokers[0]
        if self._offer.ours and not addresses:
            self._passwords[name] = new_password()
            addresses = [replace(first, username=name, password=self._passwords[name]).url()]
        fields = {
            "unit": name,
            "kind": kind or ("mounted" if machine else "line" if line else "handheld"),
            "brokers": addresses or [str(broker) for broker in self._offer.brokers],
            "authority": first.authority,
            "machine": machine,
            "route": route,
            "line": line,
        }
        try:
            unit = msgspec.convert(fields, Enrolment)
        except msgspec.ValidationError as error:
            raise FleetlensError(str(error).replace("`$.", "`")) from error
        unit.addresses()
        return unit

    def enrol(self, units: Collection[Enrolment], by: str, keep: KeepFiles) -> None:
        """The accounts come last and all at once, so that none is left without its file."""
        if not units:
            return
        check_name(by, "the name of who enrols")
        for unit in units:  # spelt as the server does, which learns of any place that is new
            unit.machine = unit.machine and register(self._database, "machine", unit.machine)
            unit.line = unit.line and expect_unit(self._database, unit.line)
        keep({unit.unit: _as_toml(unit) for unit in units})
        names = [unit.unit for unit in units]
        with self._database.write() as connection:
            note_edit(connection, by, "unit", None, "enrolled", some_of(names, _MOST_NAMED))
        if ours := {name: self._passwords[name] for name in names if name in self._passwords}:
            self._folder.accounts.admit(ours)


def loopback_advice(units: Sequence[Enrolment]) -> list[str]:
    """A sentence, if no Pi could use these units' files."""
    if units and units[0].addresses()[0].host == LOOPBACK:
        return [
            "The broker's address works on this machine alone."
            " For a Pi, first run `fleetlens serve --listen 0.0.0.0`."
        ]
    return []


def never_heard(database: Database, names: Collection[str]) -> list[str]:
    with database.read() as connection:
        return sorted(set(names).difference(connection.scalars(select(unit_table.c.name))))


def _as_toml(unit: Enrolment) -> bytes:
    table = msgspec.to_builtins(unit)
    if unit.authority:
        table["authority"] = tomlkit.string(unit.authority, multiline=True)
    return tomlkit.dumps(table).encode()
