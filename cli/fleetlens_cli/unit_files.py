"""Giving units their accounts and files, one at a time or from a list."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import get_args

import msgspec
import tomlkit
from sqlalchemy import select

from fleetlens_backend.commands.options import DataOptions
from fleetlens_backend.fleet.names import register
from fleetlens_backend.packing.lines import expect_unit
from fleetlens_backend.records.importing import naming
from fleetlens_backend.records.machine_list import MACHINE_HEADINGS
from fleetlens_backend.records.report import BadRowsError, some
from fleetlens_backend.records.sheets import read_sheet
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.units import units as unit_table
from fleetlens_broker.address import LOOPBACK, PLAIN_PORT, BrokerAddress
from fleetlens_broker.hosting.accounts import new_password
from fleetlens_broker.hosting.folder import Advertised, BrokerFolder
from fleetlens_broker.unit_file import Enrolment
from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import make_private_folder, write_atomically
from fleetlens_core.lists.cells import keyword
from fleetlens_core.lists.headings import Headings
from fleetlens_core.vocabulary import UnitKind

MOST_UNITS = 50_000

HEADINGS: Headings = {
    "unit": ("unit name, unit id", "name"),
    "kind": ("unit kind, unit type", "type"),
    "machine": MACHINE_HEADINGS,
    "route": ("route name",),
    "line": ("line name",),
    "address": ("broker, broker address",),
}


class Enroller:
    def __init__(self, store: DataOptions) -> None:
        self._store, self._folder = store, BrokerFolder(store.folder)
        self._offer = self._folder.advertised() or Advertised(
            [BrokerAddress(LOOPBACK, PLAIN_PORT)], ours=False
        )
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

    def enrol(self, units: Mapping[Path, Enrolment], dry_run: bool, folder: Path | None = None) -> None:
        """Write every file and then make every account, or else leave neither."""
        if taken := next(filter(Path.exists, units), None):
            raise FleetlensError(f"{taken} already exists; move it, or choose another place with --out")
        if dry_run:
            return
        if folder:
            make_private_folder(folder)
        with ExitStack() as undo:
            self._spell_places(units.values())
            for path, unit in units.items():
                path.touch(0o600, exist_ok=False)
                undo.callback(path.unlink)
                write_atomically(path, _as_toml(unit))
            ours = {unit.unit for unit in units.values()} & self._passwords.keys()
            if ours:
                self._folder.accounts.admit({name: self._passwords[name] for name in ours})
            undo.pop_all()

    def _spell_places(self, units: Collection[Enrolment]) -> None:
        """As the server does, which learns of any that is new."""
        if any(unit.machine or unit.line for unit in units):
            with self._store.open() as database:
                for unit in units:
                    unit.machine = unit.machine and register(database, "machine", unit.machine)
                    unit.line = unit.line and expect_unit(database, unit.line)


def read_unit_list(
    enroller: Enroller, content: bytes, filename: str, sheet_name: str | None, encoding: str | None
) -> list[Enrolment]:
    with naming(filename):
        sheet = read_sheet(content, HEADINGS, sheet_name, encoding)
        if len(sheet.numbers) > MOST_UNITS:
            raise FleetlensError(f"it has more than {MOST_UNITS:,} rows; split it")
    units: dict[str, Enrolment] = {}
    for number, name, kind, machine, route, line, address in sheet.rows():
        try:
            if name.lower() in units:
                raise FleetlensError(f"{name} is in an earlier row too")
            if keyword(kind) not in ("", *get_args(UnitKind)):
                raise FleetlensError(f"the kind {kind!r} is not one of {', '.join(get_args(UnitKind))}")
            units[name.lower()] = enroller.draft(
                name, keyword(kind), machine or None, route or None, line or None, address.split()
            )
        except FleetlensError as error:
            sheet.problems[number] = str(error)
    if sheet.problems:
        raise BadRowsError(filename, sheet.problems)
    if sheet.ignored:
        print(f"Ignored columns: {some(map(repr, sheet.ignored))}.")
    return list(units.values())


def never_heard(database: Database, names: Collection[str]) -> list[str]:
    with database.read() as connection:
        return sorted(set(names).difference(connection.scalars(select(unit_table.c.name))))


def _as_toml(unit: Enrolment) -> bytes:
    table = msgspec.to_builtins(unit)
    if unit.authority:
        table["authority"] = tomlkit.string(unit.authority, multiline=True)
    return tomlkit.dumps(table).encode()
