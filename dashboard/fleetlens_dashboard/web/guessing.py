"""Slowing down whoever guesses passwords."""

FREE_TRIES = {"name": 5, "address": 20}  # an office shares one address
LONGEST_WAIT = 300.0  # so that a stranger's guesses do not lock the owner out for long
FORGET_AFTER = 3600.0


class Guesses:
    """After a few free tries, each one doubles the wait for its account name and for its address."""

    def __init__(self) -> None:
        self._tries: dict[tuple[str, str], tuple[int, float]] = {}  # how many, and when the last was

    def admit(self, name: str, address: str, now: float) -> float:
        """The seconds left to wait. At 0 the try is counted at once, so parallel ones gain nothing."""
        self._tries = {key: tries for key, tries in self._tries.items() if now - tries[1] < FORGET_AFTER}
        keys = [("name", name), ("address", address)]
        wait = max(self._wait(key, now) for key in keys)
        if not wait:
            for key in keys:
                self._tries[key] = (self._tries.get(key, (0, now))[0] + 1, now)
        return wait

    def succeeded(self, name: str, address: str) -> None:
        """The address gets back only this try: knowing one password must not help to guess another."""
        self._tries.pop(("name", name), None)
        count, last = self._tries.get(("address", address), (1, 0.0))
        self._tries["address", address] = (count - 1, last)

    def _wait(self, key: tuple[str, str], now: float) -> float:
        count, last = self._tries.get(key, (0, now))
        excess = count - FREE_TRIES[key[0]]
        return max(0.0, last + min(5.0 * 2 ** min(excess, 10), LONGEST_WAIT) - now) if excess >= 0 else 0.0
