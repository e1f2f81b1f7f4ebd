import json
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from paho.mqtt.publish import single
from sqlalchemy import event

from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.ingest import writes
from fleetlens_backend.service import backend
from fleetlens_backend.service.backend import Backend
from fleetlens_backend.service.metrics import Metrics, publishing
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.readings import readings, server
from fleetlens_backend.store.tables.units import units
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.topics import Up, topic
from support.intake import coil, mango, message, rows
from support.links import connected, receive
from support.programs import eventually

READINGS, RECEIPTS = topic("unit-1", Up.READINGS), "fleetlens/v1/+/receipts"


@pytest.fixture
def sqlite(tmp_path):
    with Database.in_folder(tmp_path / "data") as database:
        yield database


@contextmanager
def running(database, broker, alerting=None):
    backend, stop = Backend(database, [broker.address], alerting or AlertSettings()), threading.Event()
    state = SimpleNamespace(ready=threading.Event(), standby=threading.Event(), metrics=backend.metrics)
    with publishing(backend.metrics, "127.0.0.1", 0) as state.port, ThreadPoolExecutor(1) as pool:
        done = pool.submit(backend.run, stop, state.ready.set, state.standby.set)
        try:
            eventually(lambda: state.ready.is_set() or state.standby.is_set() or done.done())
            yield state
        finally:
            stop.set()
        done.result()


def get(backend, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{backend.port}{path}") as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def deliver(link, *sent, unit="unit-1"):
    """Send until confirmed, as a unit does."""

    def confirmed():
        link.publish(topic(unit, Up.READINGS), message(*sent))
        wanted = [[sent[0]["seq"], sent[-1]["seq"]]]
        return any(
            f"/{unit}/" in m.topic and json.loads(m.payload)["stored"] == wanted for m in link.poll(0.2)
        )

    eventually(confirmed)


def test_a_down_reading_is_stored_confirmed_alerted_and_counted(database, mosquitto, webhook):
    alerting = AlertSettings(notify=[webhook.url], wait=0)
    with running(database, mosquitto, alerting) as backend, connected(mosquitto.address, RECEIPTS) as link:
        link.publish(READINGS, message(coil(1), mango(2)))
        assert json.loads(receive(link)[0].payload)["stored"] == [[1, 2]]
        assert rows(database, readings, "seq") == [1, 2]
        assert "VM-1" in str(eventually(lambda: webhook.posts))
        assert get(backend, "/healthz") == (200, "ok\n")
        metrics = get(backend, "/metrics")[1].splitlines()
        assert {"fleetlens_readings_stored_total 2.0", "fleetlens_incidents_open 1.0"} <= set(metrics)
        assert all(rows(database, server, "alive_at connected_at")[0])
    assert rows(database, server, "alive_at connected_at") == [(None, None)]


def test_any_bytes_on_any_topic_leave_it_running(database, mosquitto):
    beat = {"type": "heartbeat", "run": "r", "connection": "c", "beat": 1, "kind": "handheld"}
    beat = json.dumps(beat | {"interval": 60, "software": "1"})
    single(topic("ghost", Up.STATUS), beat, 1, retain=True, hostname="127.0.0.1", port=mosquitto.port)
    junk = [
        b"",
        b"\xff\x00",
        b"[" * 50_000,
        b'{"run":"\xff"}',
        b"x" * 1_500_000,
        message(coil(9, machine="\0")),
    ]
    with running(database, mosquitto) as backend, connected(mosquitto.address, RECEIPTS) as link:
        for unit in ("unit-1", "", "no good", "é" * 200):
            for channel in Up:
                for payload in junk[:4] if unit != "unit-1" else junk:
                    link.publish(topic(unit, channel), payload)
        deliver(link, mango(1))
        assert backend.metrics.counts["dropped"] == 0
    assert rows(database, units, "name") == ["unit-1"]


def test_a_fault_of_ours_that_one_unit_sets_off_costs_no_other_its_receipt(sqlite, mosquitto, monkeypatch):
    record = writes.Writes.record
    monkeypatch.setattr(
        writes.Writes, "record", lambda j, p, *more: 1 / (p.unit != "bad") and record(j, p, *more)
    )
    with running(sqlite, mosquitto), connected(mosquitto.address, RECEIPTS) as link:
        for unit in ("one", "bad", "two"):
            link.publish(topic(unit, Up.READINGS), message(mango(1)))
        assert [m.topic.split("/")[2] for m in receive(link, 2)] == ["one", "two"]


def test_a_flood_from_one_unit_does_not_hold_up_another(sqlite, mosquitto):
    with running(sqlite, mosquitto), connected(mosquitto.address, RECEIPTS) as link:
        flood = message(*map(mango, range(1, 2000)))
        for _ in range(100):
            link.publish(topic("flooder", Up.READINGS), flood)
        link.publish(READINGS, message(mango(1)))
        answered = []
        eventually(
            lambda: answered.extend(m.topic for m in link.poll(0.05)) or "/unit-1/" in "".join(answered)
        )
        assert len(answered) < 100


def test_a_unit_that_sends_its_whole_backlog_without_waiting_loses_none(sqlite, mosquitto):
    with running(sqlite, mosquitto) as backend, connected(mosquitto.address) as link:
        for start in range(1, 100_000, 2000):
            assert link.publish(READINGS, message(*map(mango, range(start, start + 2000))))
        eventually(lambda: link.poll(0.05) or backend.metrics.counts["stored"] == 100_000)


def test_it_is_unhealthy_while_the_broker_is_away_and_then_goes_on(sqlite, mosquitto):
    with running(sqlite, mosquitto) as backend:
        mosquitto.kill()
        eventually(
            lambda: get(backend, "/healthz")[0] == 503 and rows(sqlite, server, "connected_at") == [None]
        )
        mosquitto.start()
        with connected(mosquitto.address, RECEIPTS) as link:
            deliver(link, mango(1))


def test_a_full_disk_is_told_once_and_gives_no_receipt_until_there_is_room(sqlite, mosquitto, webhook):
    save_technician(sqlite, "Lead", addresses=[webhook.url], supervisor=True)
    pages = 1  # SQLite takes this for "no more than it has now"
    event.listen(
        sqlite.engine, "checkout", lambda driver, *_: driver.execute(f"PRAGMA max_page_count={pages}")
    )
    batch = list(map(mango, range(1, 1000)))
    with running(sqlite, mosquitto) as backend, connected(mosquitto.address, RECEIPTS) as link:
        link.publish(READINGS, message(*batch))
        eventually(lambda: link.poll(0.01) or backend.metrics.counts["dropped"])
        assert (link.poll(0), rows(sqlite, readings, "seq")) == ([], [])
        eventually(lambda: webhook.posts)
        pages = 10**6
        deliver(link, *batch)
    assert len(rows(sqlite, readings, "seq")) == len(batch)
    assert [post["title"] for post in webhook.posts] == ["Fleetlens cannot store readings: its disk is full"]


def test_a_second_backend_on_sqlite_is_refused(sqlite, mosquitto):
    with running(sqlite, mosquitto), pytest.raises(FleetlensError, match="already running"):
        Backend(sqlite, [mosquitto.address], AlertSettings()).run(threading.Event())


def test_a_standby_takes_over_from_a_backend_that_stops_renewing_and_that_one_steps_back(
    postgres, mosquitto, monkeypatch
):
    url, renew = postgres.new_database(), backend._renew
    with Database(url) as one, Database(url) as two, connected(mosquitto.address, RECEIPTS) as link:
        monkeypatch.setattr(backend, "_renew", lambda _, halt: halt.wait())
        with running(one, mosquitto) as stale:
            monkeypatch.setattr(backend, "_renew", renew)
            with running(two, mosquitto) as second:
                eventually(lambda: second.ready.is_set() and stale.standby.is_set())
                assert get(stale, "/healthz") == (200, "standby\n")
                deliver(link, mango(1), mango(2))
            deliver(link, mango(2), mango(3))
        assert rows(one, readings, "seq") == [1, 2, 3]


def test_it_goes_on_after_losing_every_connection_to_postgresql(postgres, mosquitto):
    with Database(postgres.new_database()) as database:
        with running(database, mosquitto), connected(mosquitto.address, RECEIPTS) as link:
            deliver(link, coil(1))
            holder = rows(database, server, "holder")
            with database.read() as connection:
                connection.exec_driver_sql(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                    " WHERE datname = current_database() AND pid <> pg_backend_pid()"
                )
            eventually(lambda: rows(database, server, "holder") != holder)
            deliver(link, coil(1), coil(2))
        assert rows(database, readings, "seq") == [1, 2]


def test_a_dead_worker_ends_the_backend(sqlite, mosquitto, monkeypatch):
    monkeypatch.setattr(backend.Alerter, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Backend(sqlite, [mosquitto.address], AlertSettings()).run(threading.Event())


def test_a_metrics_port_in_use_names_the_option(sqlite, mosquitto):
    with (
        pytest.raises(FleetlensError, match="--metrics"),
        publishing(Metrics(sqlite), "127.0.0.1", mosquitto.port),
    ):
        pass
