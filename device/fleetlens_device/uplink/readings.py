"""Moving readings from the outbox to the backend."""

import math

import msgspec

from fleetlens_core.messages.readings import Batch, Receipt
from fleetlens_core.messages.topics import MAX_MESSAGE_BYTES, Down, Up
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.exchange import Send
from fleetlens_device.uplink.window import Window

_decode = msgspec.json.Decoder(Receipt).decode


class ReadingSender:
    channel = Down.RECEIPTS

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._window = Window()
        self._batch: Batch | None = None  # in flight
        self._unanswered: set[int] = set()
        self._rejected: dict[int, str] = {}
        self._suspect: tuple[str, int] | None = None  # a reading that drew an error when sent alone

    def connected(self, now: float, connection: str) -> None:
        self._batch = None
        self._window.connected(now, self._outbox.held)

    def step(self, now: float, send: Send) -> float:
        if self._window.probe_due(now):
            send(Up.READINGS, msgspec.json.encode(Batch(self._outbox.run, [])))
            self._window.probed(now)
        elif room := self._window.room(now):
            if (batch := self._outbox.oldest(room)) is None:
                return math.inf
            while len(payload := msgspec.json.encode(batch)) > MAX_MESSAGE_BYTES:
                del batch.readings[len(batch.readings) // 2 :]
            self._batch, self._rejected = batch, {}
            self._unanswered = {reading.seq for reading in batch.readings}
            send(Up.READINGS, payload)
            self._window.sent(now, len(batch.readings))
        return self._window.due

    def receive(self, now: float, payload: bytes) -> bool:
        receipt, batch = _decode(payload), self._batch
        if batch and receipt.error and receipt.run in (batch.run, None):
            self._narrow(now, batch, receipt.error)
        elif batch and receipt.run == batch.run and (receipt.stored or receipt.rejected):
            self._settle(now, batch, receipt)
        elif receipt.run != self._outbox.run:
            return False  # a clone's
        elif not (receipt.stored or receipt.rejected or receipt.error):
            self._window.probe_answered(now)
        self._outbox.learn_time(receipt.now)
        return True

    def _settle(self, now: float, batch: Batch, receipt: Receipt) -> None:
        for first, last in receipt.stored:
            self._unanswered = {seq for seq in self._unanswered if not first <= seq <= last}
        for rejection in receipt.rejected:
            if rejection.seq is not None and rejection.seq in self._unanswered:
                self._unanswered.remove(rejection.seq)
                self._rejected[rejection.seq] = rejection.reason
        if not self._unanswered:
            self._outbox.confirm(batch, self._rejected)
            self._window.confirmed(now)
            self._batch = None

    def _narrow(self, now: float, batch: Batch, error: str) -> None:
        self._window.undecodable(now)
        self._batch = None
        if len(batch.readings) == 1:
            # An error names no reading and may be meant for a clone, so it has to come twice.
            seq = batch.readings[0].seq
            if self._suspect == (batch.run, seq):
                self._outbox.confirm(batch, {seq: error})
            self._suspect = (batch.run, seq)
