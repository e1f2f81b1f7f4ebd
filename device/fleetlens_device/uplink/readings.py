"""Moving readings from the outbox to the backend."""

import math
from collections.abc import Callable

import msgspec

from fleetlens_core.messages.readings import Batch, Receipt
from fleetlens_core.messages.topics import MAX_SENT_BYTES, Down, Up
from fleetlens_device.outbox import Outbox
from fleetlens_device.uplink.exchange import Send
from fleetlens_device.uplink.window import Window

LEAST_BYTES = 4096  # no broker's limit is lower
RELEARN_SECONDS = 3600.0

_decode = msgspec.json.Decoder(Receipt).decode


class _SizeLimit:
    """A broker gives no reason for cutting the link, so two cuts on an untried size are put down to size."""

    def __init__(self) -> None:
        self.flying = 0  # bytes
        self._proven = LEAST_BYTES
        self._cuts = 0
        self._most, self._until = MAX_SENT_BYTES, 0.0

    def most(self, now: float) -> int:
        return self._most if now < self._until else MAX_SENT_BYTES

    def confirmed(self) -> None:
        self._proven, self.flying = max(self._proven, self.flying), 0

    def cut(self, now: float) -> None:
        self._cuts += self.flying > self._proven
        if self._cuts >= 2:
            self._cuts, self._most, self._until = (
                0,
                max(self.flying // 2, self._proven),
                now + RELEARN_SECONDS,
            )
        self.flying = 0


class ReadingSender:
    channel = Down.RECEIPTS

    def __init__(self, outbox: Outbox, on_receipt: Callable[[Receipt], None]) -> None:
        self._outbox = outbox
        self._on_receipt = on_receipt
        self._size = _SizeLimit()
        self._asked_at: float | None = None  # when the oldest waiting reading was first sent
        self._window = Window()
        self._batch: Batch | None = None  # in flight
        self._unanswered: set[int] = set()
        self._rejected: dict[int, str] = {}
        self._suspect: tuple[str, int] | None = None  # a reading that drew an error when sent alone

    def connected(self, now: float, connection: str) -> None:
        self._batch = None
        self._size.cut(now)
        self._window.connected(now, self._outbox.held)

    def step(self, now: float, send: Send) -> float:
        if self._window.probe_due(now):
            send(Up.READINGS, msgspec.json.encode(Batch(self._outbox.run, [])))
            self._window.probed(now)
        elif room := self._window.room(now):
            if (batch := self._outbox.oldest(room)) is None:
                return math.inf
            while len(payload := msgspec.json.encode(batch)) > self._size.most(now) and batch.readings[1:]:
                del batch.readings[len(batch.readings) // 2 :]
            self._batch, self._rejected = batch, {}
            self._unanswered = {reading.seq for reading in batch.readings}
            self._size.flying, self._asked_at = len(payload), self._asked_at or now
            send(Up.READINGS, payload)
            self._window.sent(now, len(batch.readings))
        return self._window.due

    def receive(self, now: float, payload: bytes) -> bool:
        receipt, batch, asked_at = _decode(payload), self._batch, None
        self._on_receipt(receipt)
        if batch and receipt.error and receipt.run in (batch.run, None):
            self._narrow(now, batch, receipt.error)
        elif batch and receipt.run == batch.run and (receipt.stored or receipt.rejected):
            asked_at = self._asked_at
            self._settle(now, batch, receipt)
        elif receipt.run != self._outbox.run:
            return False  # a clone's
        elif not (receipt.stored or receipt.rejected or receipt.error):
            self._window.probe_answered(now)
        self._outbox.learn_time(receipt.now, asked_at)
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
            self._size.confirmed()
            self._batch = self._asked_at = None

    def _narrow(self, now: float, batch: Batch, error: str) -> None:
        self._window.undecodable(now)
        self._batch = None
        if len(batch.readings) == 1:
            # An error names no reading and may be meant for a clone, so it has to come twice.
            seq = batch.readings[0].seq
            if self._suspect == (batch.run, seq):
                self._outbox.confirm(batch, {seq: error})
            self._suspect = (batch.run, seq)
