"""State and tallies as 10 million readings would leave them. The pages read nothing else."""

import random

import msgspec
from sqlalchemy import Connection, Table

from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables import coils, fleet, learning, lines, readings, units
from fleetlens_core.messages.status import Heartbeat, ModelState
from support.responder import jpeg

DAY = 86_400
MACHINES, SLOTS = 5000, [f"{tray}{place}" for tray in "ABCDE" for place in range(1, 9)]
COILS = MACHINES * len(SLOTS)  # read 25 times each: 5 million readings
LINES, MINUTES, MIX = 10, 12_500, (20, 10, 3, 3, 3, 1)  # 40 fruit a minute: 5 million more
OPEN, RESOLVED = 4000, 46_000  # one coil reading in a hundred began an incident, over 30 days
PICTURES, LOTS, ROUTES = 20_000, 100, 50


def machine_name(number: int) -> str:
    return f"VM-{number:04}"


def fill(database: Database, now: float, scale: int = 1) -> None:
    """`scale` multiplies the machines, lines and units, with their incidents and lots."""
    rng = random.Random(1)
    with database.write(may_pause=True) as connection:
        _machines(connection, rng, now, scale)
        _lines(connection, now, scale)
        _units(connection, now, scale)
        _pictures(connection, rng, now, scale)
        if not database.is_sqlite:  # the rows came with their ids, and autovacuum has had no time
            for table in ("machines", "coils", "lines", "units", "runs"):
                connection.exec_driver_sql(f"SELECT setval('{table}_id_seq', (SELECT max(id) FROM {table}))")
            connection.exec_driver_sql("ANALYZE")
    for route in range(ROUTES * scale):
        save_technician(database, f"Route {route} technician", routes=[f"Route {route}"])


def _insert(connection: Connection, table: Table, columns: str, rows: object) -> None:
    connection.execute(table.insert(), [dict(zip(columns.split(), row, strict=True)) for row in rows])


def _machines(connection: Connection, rng: random.Random, now: float, scale: int) -> None:
    numbers = range(1, MACHINES * scale + 1)
    rows = (
        (n, machine_name(n), f"Site {n // 10}", f"Route {n % (ROUTES * scale)}", f"Snack {n % 4}", n > 1)
        for n in numbers
    )
    _insert(connection, fleet.machines, "id name site route model listed", rows)
    beyond_first_machine = range(len(SLOTS) + 1, COILS * scale + 1)
    risky = set(rng.sample(beyond_first_machine, OPEN * scale))
    rows = (
        (n, (n - 1) // len(SLOTS) + 1, SLOTS[(n - 1) % len(SLOTS)], "right", "Salted crisps")
        + (("Down", 170, True) if n in risky else ("Up", 10, False))
        + (0.98, now - rng.uniform(60, 8 * DAY), 1, n)
        for n in range(1, COILS * scale + 1)
    )
    columns = "id machine_id slot side product label tip_degrees risky confidence seen_at run_id seq"
    _insert(connection, coils.coils, columns, rows)
    opened = sorted(now - rng.uniform(0.5, 30) * DAY for _ in range(RESOLVED * scale))
    rows = [
        (rng.randint(1, COILS * scale), "resolved", at, at + 900, at + rng.uniform(900, DAY / 2), "fixed")
        for at in opened
    ]
    rows += [(coil, "open", now - rng.uniform(60, 2 * DAY), None, None, None) for coil in risky]
    columns = "coil_id state opened_at acknowledged_at resolved_at resolution raised_at alerted_at label"
    _insert(connection, coils.incidents, columns, ((*row, row[2], row[2], "Down") for row in rows))


def _lines(connection: Connection, now: float, scale: int) -> None:
    numbers, first, length = range(1, LINES * scale + 1), int(now // 60) - MINUTES, MINUTES // LOTS
    counts = " ".join(lines.COUNTS)
    _insert(connection, fleet.lines, "id name", ((n, f"Line {n}") for n in numbers))
    rows = ((n, first + m, *MIX) for m in range(MINUTES) for n in numbers)
    _insert(connection, lines.tallies, f"line_id minute {counts}", rows)
    lots = [(n, f"L-{k}", first + k * length, first + (k + 1) * length) for n in numbers for k in range(LOTS)]
    rows = (
        (n, name, start * 60, end * 60 if end < first + MINUTES else None, True)
        for n, name, start, end in lots
    )
    _insert(connection, lines.lots, "line_id name opened_at closed_at announced", rows)
    rows = ((n, start * 60, start, end, *(count * length for count in MIX)) for n, _, start, end in lots)
    _insert(connection, lines.lot_tallies, f"line_id since first_minute last_minute {counts}", rows)


def _units(connection: Connection, now: float, scale: int) -> None:
    """A unit in every machine, which is the most there could be; one in fifty is silent."""
    places = [("mounted", n, None, {"machine": machine_name(n)}) for n in range(1, MACHINES * scale + 1)]
    places += [("line", None, n, {"line": f"Line {n}"}) for n in range(1, LINES * scale + 1)]
    rows = []
    for n, (kind, machine_id, line_id, place) in enumerate(places, 1):
        model = ModelState("mango-0001" if line_id else "spiral-0001", "0" * 64)
        usual = {"run": "r", "connection": "c", "beat": 1, "interval": 3600, "software": "0.1.0"}
        beat = Heartbeat(kind=kind, model=model, lcd=["VM-0001    40 OK", "All synced"], **usual, **place)
        silent_at = now + (3600 if n % 50 else -3600)
        text = msgspec.json.encode(beat).decode()
        rows.append((n, f"unit-{n}", kind, machine_id, line_id, now, silent_at, "up", model.name, text))
    _insert(
        connection,
        units.units,
        "id name kind machine_id line_id heard_at silent_at link model heartbeat",
        rows,
    )
    silent = ((n, "silent", "", now, now) for n in range(50, len(places) + 1, 50))
    _insert(connection, units.troubles, "unit_id kind detail raised_at alerted_at", silent)
    _insert(connection, readings.runs, "id unit_id name", [(1, 1, "past")])


def _pictures(connection: Connection, rng: random.Random, now: float, scale: int) -> None:
    picture = jpeg(224, 224)
    rows = (
        (
            1,
            n,
            now - n,
            "spiral",
            rng.randint(1, COILS * scale),
            "Down",
            "spiral-0001",
            "risk" if n % 5 else "sample",
            not n % 5,
            picture,
        )
        for n in range(1, PICTURES + 1)
    )
    _insert(connection, learning.pictures, "run_id seq at task coil_id label model reason sample jpeg", rows)
