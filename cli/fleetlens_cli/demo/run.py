"""Putting the demo together: the server, the past week, the units and the story."""

import random
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.commands.options import DataOptions
from fleetlens_backend.store.database import Database
from fleetlens_broker.address import LOOPBACK
from fleetlens_cli.demo import story
from fleetlens_cli.demo.fleet import LINES, NORTH, SOUTH, Machine, build_machines
from fleetlens_cli.demo.history import write_history
from fleetlens_cli.demo.units import DemoUnits, Handheld
from fleetlens_cli.demo.webhook import webhook
from fleetlens_cli.options import Hosting, Web
from fleetlens_cli.ports import reserve_port
from fleetlens_cli.server import Server
from fleetlens_cli.supervisor import Supervisor

ALERT_WAIT = 3


def run_demo(folder: Path, port: int, photos: Sequence[Path]) -> None:
    port = reserve_port(LOOPBACK, port, "--port")
    rng = random.Random(7)
    machines = build_machines(rng)
    with Supervisor() as supervisor:
        announced = threading.Event()  # the dashboard's address should be the first thing printed
        address = supervisor.hold(webhook(announced))
        alerting = AlertSettings(notify=[address], wait=ALERT_WAIT, public_url=f"http://{LOOPBACK}:{port}")
        server = Server(
            DataOptions(folder), alerting, [], Hosting(broker_port=0), Web(port), metrics=f"{LOOPBACK}:0"
        )
        write_history(server.database, machines, rng)
        for route in (NORTH, SOUTH):
            save_technician(server.database, f"{route} route", routes=[route], addresses=[address])
        demo_units = DemoUnits(folder / "units", server.brokers[0])
        scripts = _add_units(demo_units, machines, photos, server.database)
        if not server.start(supervisor):
            return
        print(
            f"Ready: {server}\nOpen the dashboard, and press Ctrl-C here to stop. Data: {folder}", flush=True
        )
        announced.set()
        for unit in demo_units.units:
            supervisor.workers.start(unit.settings.unit, unit.run)
        for script in scripts:
            supervisor.workers.start("story", partial(story.perform, script))
        supervisor.run()


def _add_units(
    demo_units: DemoUnits, machines: Sequence[Machine], photos: Sequence[Path], database: Database
) -> list[story.Script]:
    watched = [machine for machine in machines if machine.mounted]
    for machine in watched:
        demo_units.mounted(machine)
    lines = [demo_units.line(line, seed, photos) for seed, line in enumerate(LINES)]
    Handheld(demo_units, SOUTH)  # switched on, in its technician's van
    walked = [machine for machine in machines if machine.route == NORTH and not machine.mounted]
    return [
        story.vends([machine for machine in watched if not machine.rests_down], random.Random(1)),
        *(story.approval(machine, database, random.Random(3)) for machine in watched if machine.rests_down),
        story.outages(lines[-1]),
        story.round_of(Handheld(demo_units, NORTH), walked, random.Random(2)),
    ]
