import pytest

from fleetlens_backend.editing.retiring import retire
from fleetlens_backend.packing.line_status import counts_by_minute, list_lines
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.store.tables.readings import server
from fleetlens_backend.store.tables.units import units
from support.intake import T0, mango

NOW = T0 + 600


def state_with(database, now=NOW, backend=(), **unit):
    watching = {
        "kind": "line",
        "line_id": 1,
        "link": "up",
        "heard_at": now,
        "silent_at": now + 90,
        "synced_until": now,
    }
    with database.write() as connection:
        connection.execute(server.update().values({"alive_at": now, "connected_at": T0} | dict(backend)))
        connection.execute(units.update().values(watching | unit))
    [line] = list_lines(database, now)
    return line


def test_a_line_shows_its_open_lot_and_its_rate(database, send):
    open_lot(database, "Line 1", "L1", at=T0)
    send(mango(1), mango(2), mango(3, "C"))
    line = state_with(database, T0 + 30)
    assert (line.lot.record.name, line.lot.counts["A"], line.per_minute, line.unit) == ("L1", 2, 2, "unit-1")
    assert counts_by_minute(database, line, T0 + 30, 3)[-1][1]["C"] == 1
    idle = state_with(database)
    assert (idle.per_minute, idle.blind) == (0, None)


@pytest.mark.parametrize(
    ("why", "given"),
    [
        ("Not known", {"backend": {"alive_at": NOW - 10}}),
        ("Not known", {"backend": {"connected_at": None}}),
        ("Not known", {"backend": {"connected_at": NOW - 2}, "heard_at": NOW - 40}),
        ("Not known", {"line_id": None}),
        ("Unit offline", {"heard_at": NOW - 100, "silent_at": NOW - 10}),
        ("Unit offline", {"link": "stopped"}),
        ("Camera fault", {"camera_fault": "covered"}),
        ("Catching up", {"synced_until": NOW - 300}),
    ],
)
def test_a_line_that_cannot_be_seen_has_no_rate(database, send, why, given):
    send(mango(1))
    line = state_with(database, **given)
    assert (line.per_minute, line.blind) == (None, why)
    assert counts_by_minute(database, line, NOW, 3)[-1][1] is None


def test_a_retired_line_is_listed_only_by_name(database, send):
    send(mango(1))
    retire(database, "line", ["Line 1"], "Office")
    assert list_lines(database, NOW) == []
    assert list_lines(database, NOW, "line 1")[0].retired_at
