"""How a machine's coils lie on its trays: reading that for a scan, and keeping what a person confirmed."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import tzinfo
from typing import Protocol, TypeVar

from sqlalchemy import select

from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.names import id_if_known
from fleetlens_backend.fleet.times import zone_of
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.database import Database, announce_change
from fleetlens_backend.store.names import ensure_coil_ids, id_of
from fleetlens_backend.store.tables.coils import coils, risk_rules
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.vending.rules import JUDGED, Rules
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name, natural
from fleetlens_core.scanning.layout import MOST_ON_A_TRAY, KnownCoil, Layout, Tray, span_words


class Placed(Protocol):
    @property
    def slot(self) -> str: ...
    @property
    def side(self) -> str: ...
    @property
    def tray(self) -> str | None: ...
    @property
    def position(self) -> int | None: ...


Coil = TypeVar("Coil", bound=Placed)


def in_order(some: Iterable[Coil]) -> list[Coil]:
    """As one reads a page: by position where that is known, and then by code."""
    return sorted(some, key=lambda c: (c.position is None, c.position or 0, natural(c.slot), c.side))


def in_trays(some: Iterable[Coil]) -> list[list[Coil]] | None:
    """The coils in rows from the top, or None where neither the list nor the slots' codes say how."""
    ordered = in_order(some)
    if any(coil.tray for coil in ordered):
        return _grouped(ordered, lambda coil: coil.tray)  # any with no tray make a row of their own
    if (tray_of := _tray_in_code({coil.slot for coil in ordered})) is None:
        return None
    trays = _grouped(ordered, lambda coil: tray_of(coil.slot))
    return trays if all(len(tray) <= MOST_ON_A_TRAY for tray in trays) else None


def layout_of(database: Database, machine: str) -> Layout:
    """It is empty for a machine that the server has not heard of."""
    name = check_name(machine, "a machine's name")
    with database.read() as connection:
        machine_id = id_if_known(connection, machines, name)
        found = connection.execute(select(machines).filter_by(id=machine_id)).first()
        if found and found.retired_at:
            raise FleetlensError(f"{found.name} is retired; see `fleetlens machine retire --undo`")
        rules, model = Rules.load(connection), found.model if found else None
        ruled = connection.scalars(select(risk_rules.c.slot).where(risk_rules.c.slot != "")).all()
        rows = connection.execute(
            JUDGED.where(machines.c.id == machine_id, coils.c.retired_at.is_(None))
        ).all()
    trays = in_trays(rows)
    return Layout(
        found.name if found else name,
        [KnownCoil(row.slot, row.side, rules.of(row), row.risky, row.seen_at) for row in in_order(rows)],
        [[(row.slot, row.side) for row in tray] for tray in trays] if trays else None,
        listed=bool(found and found.listed and rows),
        rule=rules.for_coil(model, None),
        slot_rules={slot.casefold(): rules.for_coil(model, slot) for slot in ruled},
        is_new=found is None,
    )


def machine_zone(database: Database, machine: str) -> tzinfo:
    """Its site's time zone, or else the server's."""
    with database.read() as connection:
        site = connection.scalar(select(machines.c.site).filter_by(name=machine))
        return zone_of(connection, site)


def save_layout(database: Database, machine: str, trays: Sequence[Tray], by: str) -> None:
    """Make these trays the machine's list. No coil is removed."""
    with database.write() as connection:
        machine_id = id_of(connection, machines, machine)
        places = [((machine_id, *coil), str(number)) for number, tray in enumerate(trays, 1) for coil in tray]
        ids = ensure_coil_ids(connection, [key for key, _ in places])
        rows = [(ids[key], tray, position) for position, (key, tray) in enumerate(places, 1)]
        Rows(coils, "id tray position").update(connection, rows)
        connection.execute(machines.update().filter_by(id=machine_id).values(listed=True))
        note_edit(connection, by, "machine", machine_id, "laid out", ", ".join(map(span_words, trays)))
        announce_change(connection)


def _grouped(ordered: Iterable[Coil], key: Callable[[Coil], Hashable]) -> list[list[Coil]]:
    trays: dict[Hashable, list[Coil]] = {}
    for coil in ordered:
        trays.setdefault(key(coil), []).append(coil)
    return list(trays.values())


def _tray_in_code(slots: set[str]) -> Callable[[str], Hashable] | None:
    """Most codes end in the place on the tray: B4 is on B, 2-11 on 2-, 3C on 3, 014 on 01 and 212 on 2."""
    if not all(slot.isdecimal() for slot in slots):
        return None if any(map(str.isdecimal, slots)) or not all(map(_before_place, slots)) else _before_place
    numbers = sorted(map(int, slots))
    if not numbers:
        return None
    first, last = numbers[0], numbers[-1]
    if first // 100 != last // 100 and all(number % 100 <= MOST_ON_A_TRAY for number in numbers):
        return lambda slot: int(slot) // 100
    if first < 10 or (last - first == len(numbers) - 1 and len(numbers) > 10):
        return None  # they count on from tray to tray
    return lambda slot: (int(slot) - (first % 10 == 1)) // 10


def _before_place(slot: str) -> str:
    return re.sub(r"(\d+|[^\W\d]+)\Z", "", slot).casefold()
