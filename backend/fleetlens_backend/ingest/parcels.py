"""A unit's messages, decoded and joined into parcels that each get one receipt."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from fleetlens_backend.ingest.limits import Allowances, Limits
from fleetlens_backend.ingest.ranges import Ranges
from fleetlens_broker.decoding import decode_readings
from fleetlens_broker.readings import Batch, Reading, Rejection

# Finding the flaw in a message means reading all of it the slow way, which costs this much for each reading.
_BYTES_PER_FLAW = 4096


class Parcel(Struct, gc=False):
    unit: str
    run: str | None
    readings: list[Reading]
    rejected: list[Rejection] = []
    error: str | None = None
    places: list[Any] = []  # the coil or line of each reading
    stored: Ranges = []
    held_back: bool = False  # a limit left some of it unanswered, for the unit to send again


def parcels_of(unit: str, payloads: Iterable[bytes], allowances: Allowances, limits: Limits) -> list[Parcel]:
    """A message joins the one before it when it carries on from there. A repeat keeps its own receipt."""
    parcels: list[Parcel] = []
    run, gathered = None, list[Reading]()
    if allowances.left(unit, limits.flaws) < 0:
        allowances.exceeded[unit] = limits.flaws
        return parcels
    for payload in payloads:
        batch = decode_readings(payload)
        readings = batch.readings
        if not isinstance(batch, Batch):
            run = None
            parcels.append(Parcel(unit, batch.run, readings, batch.rejected, batch.error))
            flaws = max(len(batch.rejected), 1) + len(payload) // _BYTES_PER_FLAW
            if not allowances.spend(unit, limits.flaws, flaws, overdraw=True):
                break
        elif batch.run == run and readings and gathered and readings[0].seq > gathered[-1].seq:
            gathered += readings
        else:
            run, gathered = batch.run, readings
            parcels.append(Parcel(unit, run, gathered))
    return [
        parcel for parcel in parcels if allowances.spend(unit, limits.readings, len(parcel.readings) or 1)
    ]
