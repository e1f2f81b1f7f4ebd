"""Storing a picture that a unit has sent."""

from sqlalchemy import Connection, select

from fleetlens_backend.fleet.names import id_if_known
from fleetlens_backend.store.database import announce_change, upsert
from fleetlens_backend.store.names import coil_id_of, ensure_coil_ids, id_of, run_id_of
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.store.tables.readings import runs
from fleetlens_backend.units import limits
from fleetlens_backend.units.cache import KnownUnit, allows, complain
from fleetlens_backend.units.decoding import SentPicture, picture_problem
from fleetlens_core.messages.readings import MangoReading
from fleetlens_core.messages.transfer import PictureHeader, PictureReceipt


def store_picture(
    connection: Connection, unit: KnownUnit, picture: SentPicture, now: float
) -> PictureReceipt | None:
    """None where the unit is over a limit, so that it tries again later."""
    header, reading = picture.header, picture.header.reading
    if problem := picture_problem(picture):
        complain(connection, unit, f"pictures: {problem}", now)
        return PictureReceipt(header.run, reading.seq, problem)
    keys = _keys(connection, unit, header, now)
    if keys is None or not allows(
        connection, unit, limits.PICTURE_KILOBYTES, now, len(picture.jpeg) // 1000 + 1
    ):
        return None
    connection.execute(
        upsert(connection, pictures).on_conflict_do_nothing(),
        {
            **keys,
            "seq": reading.seq,
            "at": min(reading.at, now),
            "task": "mango" if isinstance(reading, MangoReading) else "spiral",
            "side": getattr(reading, "side", "right"),
            "label": reading.label,
            "confidence": reading.confidence,
            "tip_degrees": getattr(reading, "tip_degrees", None),
            "maturity": getattr(reading, "maturity", None),
            "appearance": getattr(reading, "appearance", None),
            "model": reading.model,
            "reason": header.reason,
            "sample": header.sample,
            "jpeg": picture.jpeg,
        },
    )
    return PictureReceipt(header.run, reading.seq)


def _keys(
    connection: Connection, unit: KnownUnit, header: PictureHeader, now: float
) -> dict[str, int] | None:
    """The ids of the run and of the coil or line. A picture may outrun its reading, but not often."""
    reading = header.reading
    found = {"run_id": connection.scalar(select(runs.c.id).filter_by(unit_id=unit.id, name=header.run))}
    if isinstance(reading, MangoReading):
        found["line_id"] = id_if_known(connection, lines, reading.line)
    elif reading.machine:
        key = (id_if_known(connection, machines, reading.machine) or 0, reading.slot or "", reading.side)
        found["coil_id"] = ensure_coil_ids(connection, [key], may_create=lambda _: False).get(key)
    keys = {column: value for column, value in found.items() if value}
    if len(keys) == len(found):
        return keys
    if not allows(connection, unit, limits.NEW_PLACES, now):
        return None
    keys["run_id"] = run_id_of(connection, unit.name, header.run)
    if isinstance(reading, MangoReading):
        keys["line_id"] = id_of(connection, lines, reading.line)
    elif reading.machine and reading.slot and "coil_id" not in keys:
        keys["coil_id"] = coil_id_of(connection, reading.machine, reading.slot, reading.side)
        announce_change(connection)
    return keys
