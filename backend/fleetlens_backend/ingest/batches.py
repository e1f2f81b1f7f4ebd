"""A unit's messages, decoded and joined into batches that each get one receipt."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from fleetlens_backend.ingest.limits import Limits
from fleetlens_backend.ingest.ranges import Ranges
from fleetlens_backend.units.allowances import Allowances
from fleetlens_core.messages.decoding import decode_readings
from fleetlens_core.messages.readings import Batch, Reading, Rejection

# Finding the flaw in a message means reading all of it the slow way, which costs this much for each reading.
_BYTES_PER_FLAW = 4096


class RunBatch(Struct, gc=False):
    """Messages of one run that follow on from each other, and so share a receipt."""

    unit: str
    run: str | None
    readings: list[Reading]
    rejected: list[Rejection] = []
    error: str | None = None
    places: list[Any] = []  # the coil or line of each reading
    stored: Ranges = []
    pictures: list[int] = []  # the seqs that resolved an incident
    held_back: bool = False  # a limit left some of it unanswered, for the unit to send again


def batches_of(
    unit: str, payloads: Iterable[bytes], allowances: Allowances, limits: Limits
) -> list[RunBatch]:
    """A message joins the one before it when it carries on from there. A repeat keeps its own receipt."""
    batches: list[RunBatch] = []
    run, gathered = None, list[Reading]()
    if allowances.left(unit, limits.flaws) < 0:
        allowances.exceeded[unit] = limits.flaws
        return batches
    for payload in payloads:
        batch = decode_readings(payload)
        readings = batch.readings
        if not isinstance(batch, Batch):
            run = None
            batches.append(RunBatch(unit, batch.run, readings, batch.rejected, batch.error))
            flaws = max(len(batch.rejected), 1) + len(payload) // _BYTES_PER_FLAW
            if not allowances.spend(unit, limits.flaws, flaws, overdraw=True):
                break
        elif batch.run == run and readings and gathered and readings[0].seq > gathered[-1].seq:
            gathered += readings
        else:
            run, gathered = batch.run, readings
            batches.append(RunBatch(unit, run, gathered))
    return [batch for batch in batches if allowances.spend(unit, limits.readings, len(batch.readings) or 1)]
