"""From a Down reading to a loopback webhook, through `fleetlens serve` and Mosquitto."""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from benchmarks.figures import Figure
from fleetlens_broker.link import Link
from support.alerting import coil, payload
from support.command import Running
from support.links import connected
from support.programs import eventually
from support.servers import Mosquitto
from support.webhook import Webhook

MACHINES, SINGLES, BATCH = 500, 30, 50
STEADY_RATE = 2000  # readings a second
WAIT = 3  # seconds, in which the ingest rate without alerts is taken

Pace = tuple[float, float]  # readings confirmed each second, and the median wait for a receipt

_FRUIT = b'{"seq":%d,"at":NOW,"kind":"mango","line":"LINE","label":"A","confidence":0.9}'
_BATCH = b'{"run":"run","readings":[' + b",".join([_FRUIT] * BATCH) + b"]}"


class Lines:
    """Mango lines that each keep one batch in flight, up to a rate if one is given."""

    def __init__(self, link: Link, rate: float | None) -> None:
        self._link, self._pause = link, BATCH / rate if rate else 0
        self._next_seq = dict.fromkeys((f"line-{n}" for n in range(200)), 1)
        self._idle, self._sent_at = list(self._next_seq), {}

    def run(self, until: Callable[[], bool]) -> Pace:
        started = due = time.time()
        waits = []
        while not until():
            assert time.time() < started + 120, "the alerts did not all arrive"
            while self._idle and time.time() >= due:
                self._send(self._idle.pop(0))
                due += self._pause
            for message in self._link.poll(0.005):
                if (unit := message.topic.split("/")[2]) in self._sent_at:
                    waits.append(time.time() - self._sent_at.pop(unit))
                    self._idle.append(unit)
        return BATCH * len(waits) / (time.time() - started), statistics.median(waits)

    def _send(self, unit: str) -> None:
        first, self._sent_at[unit] = self._next_seq[unit], time.time()
        self._next_seq[unit] += BATCH
        batch = _BATCH.replace(b"NOW", b"%.2f" % time.time()).replace(b"LINE", unit.encode())
        self._link.publish(f"fleetlens/v1/{unit}/readings", batch % tuple(range(first, first + BATCH)))


class Receiver:
    """A webhook in a process of its own, since the lines here would otherwise pause while it answers."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._posts = pipe, []
        self.url = pipe.recv()

    @property
    def posts(self) -> list[dict]:
        while self._pipe.poll():
            self._posts += self._pipe.recv()
        return self._posts


def _receive(pipe: Connection) -> None:
    with Webhook() as webhook:
        pipe.send(webhook.url)
        passed_on = 0
        while not pipe.poll(0.02):
            if new := webhook.posts[passed_on:]:
                pipe.send(new)
                passed_on += len(new)


@contextmanager
def _receiving() -> Iterator[Receiver]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_receive, args=(theirs,))
    process.start()
    try:
        yield Receiver(ours)
    finally:
        process.terminate()
        process.join()


def measure() -> list[Figure]:
    return [*_one_at_a_time(), *_bursts(STEADY_RATE, 1), *_bursts(None, 3)]


def _one_at_a_time() -> list[Figure]:
    delays = []
    with _serving(wait=0) as (link, webhook):
        for n in range(SINGLES):
            sent = time.time()
            link.publish("fleetlens/v1/hand/readings", payload([coil(f"VM-{n}")]))
            link.flush()
            eventually(lambda n=n: len(webhook.posts) > n)
            delays.append(1000 * (webhook.posts[n]["received"] - sent))
            time.sleep(0.1)
        assert len(webhook.posts) == SINGLES
    first, median, worst = delays[0], statistics.median(delays), max(delays)
    return [
        Figure("Down reading to webhook, first after starting", f"{first:.0f} ms", "250 ms", first <= 250),
        Figure(
            f"The same, median and worst of {SINGLES}",
            f"{median:.0f} and {worst:.0f} ms",
            "250 ms",
            worst <= 250,
        ),
    ]


def _burst(rate: float | None) -> tuple[float, Pace, Pace]:
    """The seconds until the last post, and ingest's pace before and during the alerts."""
    with _serving(wait=WAIT) as (link, webhook):
        lines, warm_at = Lines(link, rate), time.time() + 2
        lines.run(lambda: time.time() >= warm_at)
        for n in range(MACHINES):
            link.publish(f"fleetlens/v1/unit-{n}/readings", payload([coil(f"VM-{n}")]))
        wait_ends = time.time() + WAIT
        before = lines.run(lambda: time.time() >= wait_ends)
        during = lines.run(lambda: len(webhook.posts) >= MACHINES)
        seconds = webhook.posts[-1]["received"] - wait_ends
        assert len({post["title"] for post in webhook.posts}) == len(webhook.posts) == MACHINES
    return seconds, before, during


def _bursts(rate: float | None, rounds: int) -> list[Figure]:
    """The middle round, by the share of its speed that ingest keeps."""
    results = sorted((_burst(rate) for _ in range(rounds)), key=lambda each: each[2][0] / each[1][0])
    seconds, before, during = results[rounds // 2]
    kept = 0.95 if rate else 0.9
    load = f"{rate:,} readings/s" if rate else "ingest flat out"
    rates = " and ".join(
        f"{speed:,.0f}/s (receipt in {1000 * wait:.0f} ms)" for speed, wait in (before, during)
    )
    return [
        Figure(
            f"{MACHINES} machines Down at once, {load}: end of the wait to the last post",
            f"{seconds:.1f} s",
            "5 s",
            seconds <= 5,
        ),
        Figure(
            f"Ingest before and during those alerts, {BATCH} readings a message",
            rates,
            f"{kept:.0%} of its speed",
            during[0] >= kept * before[0],
        ),
    ]


@contextmanager
def _serving(wait: float) -> Iterator[tuple[Link, Receiver]]:
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker, _receiving() as webhook:
        options = ("--broker", broker.url, "--notify", webhook.url, "--alert-wait", wait)
        with (
            Running("serve", "--data", folder, "--no-dashboard", *options),
            connected(broker.address, "fleetlens/v1/+/receipts") as link,
        ):
            yield link, webhook
