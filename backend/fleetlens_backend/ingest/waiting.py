"""Where messages wait for a commit. Topics take turns, so a unit that floods delays only itself."""

from fleetlens_broker.topics import MAX_MESSAGE_BYTES

_MIB = 2**20


class WaitingRoom:
    """A message weighs its bytes plus `handling`, which stands for the fixed cost of one."""

    def __init__(
        self, *, handling: int, capacity: int, group: int, share: int = _MIB, per_topic: int = 8 * _MIB
    ) -> None:
        self.weight = 0
        self.dropped = 0
        self._handling, self._capacity, self._group = handling, capacity, group
        self._share, self._per_topic = share, per_topic
        self._queues: dict[str, list[bytes]] = {}
        self._weights: dict[str, int] = {}

    @property
    def space(self) -> int:
        """What may still be fetched. Beyond that, messages are better left with the broker."""
        return self._capacity - self.weight

    def add(self, topic: str, payload: bytes) -> None:
        payload = payload[: MAX_MESSAGE_BYTES + 1]  # enough for its reader to refuse it
        weight, waiting = len(payload) + self._handling, self._weights.get(topic)
        if waiting is None:
            self._queues[topic], self._weights[topic] = [payload], weight
        elif waiting + weight <= self._per_topic:
            self._queues[topic].append(payload)
            self._weights[topic] = waiting + weight
        else:
            self.dropped += 1
            return
        self.weight += weight

    def take(self) -> dict[str, list[bytes]]:
        """The next group. Each topic gives up to its share, and then goes to the back."""
        group: dict[str, list[bytes]] = {}
        enough = self.weight - self._group
        for topic in list(self._queues):
            queue, waiting = self._queues.pop(topic), self._weights.pop(topic)
            taken, count = waiting, len(queue)
            if waiting > self._share:
                taken = count = 0
                while taken < self._share:
                    taken += len(queue[count]) + self._handling
                    count += 1
            if taken < waiting:
                queue, self._queues[topic], self._weights[topic] = (
                    queue[:count],
                    queue[count:],
                    waiting - taken,
                )
            group[topic] = queue
            self.weight -= taken
            if self.weight <= enough:
                break
        return group
