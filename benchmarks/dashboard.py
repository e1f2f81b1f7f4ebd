"""The dashboard of `fleetlens serve` at 5,000 machines and 200,000 coils, while readings pour in."""

import gc
import itertools
import json
import logging
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Page
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from benchmarks.dashboard_rig import large_fleet
from benchmarks.dashboard_rig.queries import VIEWS
from benchmarks.figures import Figure
from fleetlens_backend.store.database import Database
from fleetlens_core.messages.topics import Up, topic
from fleetlens_dashboard.launch import DashboardSettings
from support.browser import card, chromium, visit
from support.command import Running
from support.links import coil_message, connected
from support.servers import Mosquitto, Postgres

READINGS_A_SECOND = 1000
REFRESHES = 1000
# The link to follow from the page before, and a card of the view that it leads to.
TOUR = [
    ("Incidents", "Open incidents"),
    ("VM-", "Who was told"),
    ("See the cabinet", "Cabinet"),
    ("Mango lines", "Line 1"),
    ("Line 1", "Days"),
    ("Units", "5,011 units"),
    ("Review", "Model versions"),
    ("Settings", "Latest alerts"),
    ("Machines", "5,000 machines"),
    ("Fleet", "Incidents by day"),
]


def measure() -> list[Figure]:
    logging.disable(logging.WARNING)  # Streamlit warns that the queries run outside a page
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        with Postgres() as postgres, _serving(postgres.new_database(), folder, broker):
            figures = _queries("PostgreSQL")
        with _serving(f"sqlite:///{Path(folder, 'fleetlens.db')}", folder, broker) as server:
            url = server.named("dashboard")
            figures += _queries("SQLite")
            with chromium() as browser, visit(browser, url) as page:
                figures += [*_drawing(page), _freshness(page, url, broker)]
            return [*figures, _memory(server, url)]


@contextmanager
def _serving(url: str, folder: str, broker: Mosquitto) -> Iterator[Running]:
    print(f"Filling {url.partition(':')[0]}", file=sys.stderr)
    database = Database(url)
    large_fleet.fill(database, time.time())
    database.close()
    os.environ.update(DashboardSettings(url).environment())
    stop = threading.Event()
    with Running("serve", "--data", folder, "--database", url, "--broker", broker.url, "--port", 0) as server:
        sender = threading.Thread(target=_send_readings, args=(broker, stop))
        sender.start()
        try:
            time.sleep(3)
            yield server
        finally:
            stop.set()
            sender.join()


def _send_readings(broker: Mosquitto, stop: threading.Event) -> None:
    """Twenty messages a second, half of them from machines and half from lines."""
    numbers, size = itertools.count(1), READINGS_A_SECOND // 20
    with connected(broker.address) as link:
        started = time.monotonic()
        for message in itertools.count():
            machine = large_fleet.machine_name(2 + message // 2 % (large_fleet.MACHINES - 1))
            coils = (
                {"kind": "spiral", "machine": machine, "slot": slot, "label": "Up"}
                for slot in large_fleet.SLOTS * 2
            )
            fruit = itertools.repeat(
                {"kind": "mango", "line": f"Line {1 + message // 2 % large_fleet.LINES}", "label": "A"}
            )
            readings = [
                {"seq": next(numbers), "at": time.time(), "confidence": 0.9} | reading
                for reading in itertools.islice(fruit if message % 2 else coils, size)
            ]
            link.publish(
                topic("load", Up.READINGS), json.dumps({"run": "load", "readings": readings}).encode()
            )
            link.poll(0)
            if stop.wait(started + message / 20 - time.monotonic()):
                return


def _queries(kind: str) -> list[Figure]:
    print(f"Timing the queries on {kind}", file=sys.stderr)
    gc.freeze()  # as the dashboard's process does
    medians = {}
    for view, loads in VIEWS.items():
        times = []
        for _ in range(7):
            started = time.perf_counter()
            for load in loads:
                load(time.time())
            times.append(1000 * (time.perf_counter() - started))
        medians[view] = statistics.median(times)
        print(f"  {view}: {medians[view]:.0f} ms", file=sys.stderr)
    worst = max(medians, key=medians.__getitem__)
    measured = (
        f"{medians[worst]:.0f} ms ({worst}); the middle view {statistics.median(medians.values()):.0f} ms"
    )
    return [
        Figure(
            f"Queries of the slowest of {len(VIEWS)} views, {kind}",
            measured,
            "under 100 ms",
            medians[worst] < 100,
        )
    ]


def _drawing(page: Page) -> list[Figure]:
    print("Drawing each view", file=sys.stderr)
    times: dict[str, list[float]] = {}
    for link, title in TOUR * 3:
        target = page.locator("a", has_text=link).first
        target.wait_for()
        seconds = target.evaluate(_TIME_A_CLICK, f'[aria-label="{title}"]') / 1000
        times.setdefault(page.title().partition(" ·")[0] + f": {title}", []).append(seconds)
    medians = {view: statistics.median(samples) for view, samples in times.items()}
    worst = max(medians, key=medians.__getitem__)
    started = time.perf_counter()
    page.reload()
    card(page, "Machines to visit").wait_for()
    return [
        Figure(
            "From a click to the slowest view drawn",
            f"{medians[worst]:.2f} s ({worst})",
            "under 1 s",
            medians[worst] < 1,
        ),
        Figure("Reloading the whole app, to Fleet drawn", f"{time.perf_counter() - started:.2f} s"),
    ]


_TIME_A_CLICK = """async (link, selector) => {
  const started = performance.now()
  link.click()
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector))
  return performance.now() - started
}"""


def _freshness(page: Page, url: str, broker: Mosquitto) -> Figure:
    print("Timing new readings", file=sys.stderr)
    machine, times = large_fleet.machine_name(1), []
    page.goto(f"{url}/machine?machine={machine}")
    card(page, "Cabinet").wait_for()
    with connected(broker.address) as link:
        for seq, slot in enumerate(large_fleet.SLOTS[:10], 1):
            time.sleep(seq / 10)  # so that they fall at every moment between two refreshes
            started = time.perf_counter()
            link.publish(topic("load", Up.READINGS), coil_message(machine, "Down", seq=seq, slot=slot))
            link.poll(0)
            page.wait_for_function(
                "label => document.querySelector(`[aria-label='${label}']`)", arg=f"{slot}: At risk"
            )
            times.append(time.perf_counter() - started)
    measured = f"{max(times):.2f} s at worst, {statistics.median(times):.2f} s median"
    return Figure("From publishing a reading to its dial turning red", measured, "under 2 s", max(times) < 2)


def _memory(server: Running, url: str) -> Figure:
    """Asks for the front page's refreshes as its timers would, without the waits between them."""
    print(f"Refreshing {REFRESHES:,} times", file=sys.stderr)
    children = psutil.Process(server.process.pid).children()
    process = next(child for child in children if "fleetlens_dashboard" in child.cmdline())
    with connect(f"{url.replace('http', 'ws', 1)}/_stcore/stream", proxy=None, max_size=None) as socket:

        def run(fragment: str = "") -> list[str]:
            request, timed = BackMsg(), []
            request.rerun_script.fragment_id = fragment
            request.rerun_script.is_auto_rerun = bool(fragment)
            socket.send(request.SerializeToString())
            while not (message := ForwardMsg.FromString(socket.recv(60))).HasField("script_finished"):
                assert not message.delta.new_element.HasField("exception")
                timed += [message.auto_rerun.fragment_id] * message.HasField("auto_rerun")
            return timed

        panels, sizes = itertools.cycle(run()), []
        for refreshes in (100, REFRESHES):
            for _ in range(refreshes):
                run(next(panels))
            sizes.append(process.memory_info().rss / 2**20)
    measured = f"{sizes[0]:.0f} MiB, then {sizes[1]:.0f} MiB"
    return Figure(
        f"Memory over {REFRESHES:,} refreshes of Fleet's panels",
        measured,
        "flat (within 5%)",
        sizes[1] < 1.05 * sizes[0],
    )
