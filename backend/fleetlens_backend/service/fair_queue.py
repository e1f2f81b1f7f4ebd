"""Where messages wait for a commit. Topics take turns, so a unit that floods delays only itself."""

import os
import tempfile
from contextlib import suppress

from fleetlens_core.messages.topics import MAX_MESSAGE_BYTES

_MIB = 2**20


class FairQueue:
    """A message weighs its bytes plus `handling`, which stands for the fixed cost of one.

    What a topic brings beyond `per_topic` goes to temporary files, up to `on_disk` bytes in all, and is
    dropped after that. Leaving it with the broker would keep other units' messages behind it.
    """

    def __init__(
        self,
        *,
        handling: int,
        capacity: int,
        group: int,
        share: int = _MIB,
        per_topic: int = 2 * _MIB,
        on_disk: int = 0,
    ) -> None:
        self.weight = 0  # in memory
        self.dropped = 0
        self._handling, self._capacity, self._group = handling, capacity, group
        self._share, self._per_topic, self._disk_left = share, per_topic, on_disk
        self._queues: dict[str, list[bytes]] = {}
        self._weights: dict[str, int] = {}
        self._spills: dict[str, _Spill] = {}

    @property
    def space(self) -> int:
        """What may still be fetched. When the whole fleet is ahead of us, the broker holds the rest."""
        return self._capacity - self.weight

    def add(self, topic: str, payload: bytes) -> None:
        payload = payload[: MAX_MESSAGE_BYTES + 1]  # enough for its reader to refuse it
        if self._weights.get(topic, 0) < self._per_topic:
            self._enqueue(topic, [payload], len(payload) + self._handling)
        elif not self._spill(topic, payload):
            self.dropped += 1

    def add_all(self, topic: str, payloads: list[bytes]) -> None:
        """The same for several, which usually all fit."""
        size = sum(map(len, payloads))
        weight = size + self._handling * len(payloads)
        if size <= MAX_MESSAGE_BYTES and self._weights.get(topic, 0) + weight <= self._per_topic:
            self._enqueue(topic, payloads, weight)
        else:
            for payload in payloads:
                self.add(topic, payload)

    def take(self) -> dict[str, list[bytes]]:
        """The next group. Each topic gives up to its share, and then goes to the back."""
        group: dict[str, list[bytes]] = {}
        room = self._group
        for topic in list(self._queues):
            queue, waiting = self._queues.pop(topic), self._weights.pop(topic)
            taken, count = waiting, len(queue)
            if waiting > self._share:
                taken = count = 0
                while taken < self._share:
                    taken += len(queue[count]) + self._handling
                    count += 1
            if taken < waiting:
                self._queues[topic], self._weights[topic] = queue[count:], waiting - taken
                del queue[count:]
            group[topic] = queue
            self.weight -= taken
            if topic in self._spills:
                self._refill(topic)
            if (room := room - taken) <= 0:
                break
        return group

    def close(self) -> None:
        for spill in self._spills.values():
            spill.close()

    def _enqueue(self, topic: str, payloads: list[bytes], weight: int) -> None:
        self.weight += weight
        if topic in self._queues:
            self._queues[topic] += payloads
            self._weights[topic] += weight
        else:
            self._queues[topic], self._weights[topic] = payloads, weight

    def _spill(self, topic: str, payload: bytes) -> bool:
        if self._disk_left < len(payload) + _Spill.HEADER:
            return False
        try:
            if topic not in self._spills:
                self._spills[topic] = _Spill()
            self._disk_left -= self._spills[topic].write(payload)
        except OSError:
            return False
        return True

    def _refill(self, topic: str) -> None:
        """A topic with messages on disk stays full in memory, so that later ones cannot overtake them."""
        spill = self._spills[topic]
        while self._weights.get(topic, 0) < self._per_topic:
            if (payload := spill.read()) is None:
                self._disk_left += spill.size
                self.dropped += spill.count
                self._spills.pop(topic).close()
                return
            self._enqueue(topic, [payload], len(payload) + self._handling)


class _Spill:
    """A queue in a nameless file. After any failure, such as a full disk, it takes and gives nothing."""

    HEADER = 4

    def __init__(self) -> None:
        self.size = self.count = 0
        self._file = tempfile.TemporaryFile(buffering=256 * 1024)  # noqa: SIM115
        self._read_at = 0
        self._reading = False

    def write(self, payload: bytes) -> int:
        if self._file.closed:
            raise OSError
        try:
            if self._reading:
                self._reading = False
                self._file.seek(0, os.SEEK_END)
            written = self._file.write(len(payload).to_bytes(self.HEADER) + payload)
        except OSError:
            self.close()
            raise
        self.size, self.count = self.size + written, self.count + 1
        return written

    def read(self) -> bytes | None:
        if self._file.closed or not self.count:
            return None
        try:
            if not self._reading:
                self._reading = True
                self._file.seek(self._read_at)
            payload: bytes = self._file.read(int.from_bytes(self._file.read(self.HEADER)))
        except OSError:
            return None
        self._read_at, self.count = self._read_at + self.HEADER + len(payload), self.count - 1
        return payload

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
