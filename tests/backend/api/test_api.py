import csv
import io
import json
import time
from datetime import UTC, datetime

import pytest
from sqlalchemy import Engine, event

from fleetlens_backend.access.tokens import add_token, remove_token
from fleetlens_backend.alerts.receivers import drop_events
from fleetlens_backend.api import reading_pages
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.packing.cultivars import set_cultivar
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.records.importing import ListFile, import_machines
from fleetlens_backend.records.readings_csv import readings_csv
from fleetlens_backend.records.selection import Selection
from fleetlens_backend.store.tables.dashboard import tokens
from fleetlens_backend.store.tables.readings import readings
from support.alerting import coil, mango, report
from support.api import Client, serving_api
from support.command import fleetlens
from support.intake import T0, rows
from support.responder import Field

LIST = b"""machine,site,route,slot,product
VM-1,Depot,North,B4,Crisps
VM-1,Depot,North,A1,Nuts
Hall/2,Station,South,B4,Gum
"""


@pytest.fixture
def api(database):
    import_machines(database, ListFile(LIST, "list.csv"))
    report(database, coil(tip_degrees=170), coil(slot="A1"), coil("Hall/2"))
    with serving_api(database) as address, Client(address) as client:
        yield client


def cause(answer, status):
    assert answer.status_code == status, answer.text
    return answer.json()["error"]


def test_incidents_are_filtered_and_paged(api):
    def ids(**filters):
        return [each["id"] for each in api.everything("/incidents", **filters)]

    assert [len(page) for page in api.pages("/incidents", limit=2)] == [2, 1]
    assert ids(machine="vm-1", slot="b4") == [1]
    assert ids(site="station") == ids(route="SOUTH") == [3]
    assert ids(since=time.time() - 600, state="open") == ids(until="today") == [1, 2, 3]
    assert ids(until=0) == ids(state="resolved") == ids(route="West") == []


def test_an_incident_is_acknowledged_closed_and_reopened_and_each_step_is_an_event(api):
    assert api.post("/incidents/1/acknowledge").json()["acknowledged_by"] == "API"
    closing = {"reason": "fine as it is", "by": "Tickets"}
    assert api.post("/incidents/1/close", json=closing).json()["resolved_by"] == "Tickets"
    assert "already resolved" in cause(api.post("/incidents/1/close", json=closing), 409)
    assert api.everything("/coils", machine="VM-1", slot="B4")[0]["home_degrees"] == 170
    assert api.post("/incidents/1/reopen").json()["state"] == "acknowledged"
    kinds = [event["type"].removeprefix("incident.") for event in api.everything("/events", after=3, limit=1)]
    assert kinds == ["acknowledged", "resolved", "reopened"]


def test_asking_after_an_event_that_was_deleted_is_refused(api, database):
    with database.write() as connection:
        drop_events(connection, 2)
    assert "no longer kept" in cause(api.get("/events?after=1"), 410)
    assert len(api.everything("/events", after=2)) == len(api.everything("/events")) == 1


def test_a_machine_changes_only_in_what_is_given(api, database):
    changed = api.patch("/machines/hall/2", json={"model": "X1", "route": None, "service_minutes": 5}).json()
    assert changed.items() >= {"machine": "Hall/2", "site": "Station", "route": None, "model": "X1"}.items()
    assert changed["service_until"] > time.time()
    assert api.everything("/machines", model="x1") == [api.get("/machines/Hall%2F2").json()] == [changed]
    assert [each["slot"] for each in api.everything("/machines/VM-1/coils", limit=1)] in (
        ["A1", "B4"],
        ["B4", "A1"],
    )
    assert list_edits(database, "machine")[0].by == "API"


def test_units_are_listed_with_their_health(api, database):
    Field(database, pause=0).beat("cam-1", machine="VM-1", camera_fault="unplugged")
    assert [each["unit"] for each in api.everything("/units", limit=1)] == ["unit-1", "cam-1"]
    assert api.everything("/units", health="degraded", site="Depot") == [api.get("/units/CAM-1").json()]


def test_a_lot_is_opened_counted_and_closed(api, database):
    report(database, mango(lot="Sent", at=time.time() - 900), mango(at=time.time() - 900))
    opened = api.post(
        "/lots", json={"line": "line 1", "lot": "L-1", "grower": "Hill", "at": time.time() - 60}
    )
    assert (opened.status_code, opened.json()["line"]) == (201, "Line 1")
    report(database, mango(), mango("C"))
    assert api.get("/lines/line 1").json()["lot"] == api.everything("/lines")[0]["lot"] == "L-1"
    closed = api.post(f"/lots/{opened.json()['id']}/close").json()
    assert (closed["A"], closed["C"], closed["closed_at"] > 0) == (1, 1, True)
    assert [each["lot"] for each in api.everything("/lots", limit=1)] == ["L-1", "Sent", "unassigned"]
    assert api.everything("/lots", grower="hill") == api.everything("/lots", lot="l-1") == [closed]
    assert "already" in cause(api.post("/lots", json={"line": "Line 1", "lot": "l-1"}), 409)


def test_readings_are_those_of_the_export(api, database):
    set_cultivar(database, "Green", any_maturity=True, by="Operator")
    open_lot(database, "Line 1", "L-1", cultivar="Green", at=time.time() - 60)
    fruit = mango("D", maturity="immature", appearance="first", length_mm=120.5, width_mm=80.5, model="m")
    report(database, fruit, mango(line="Line 2"), {"kind": "spiral", "label": "Up"}, coil(by="North"))
    exported = list(csv.DictReader(io.StringIO("".join(readings_csv(database)))))
    for item, row in zip(api.everything("/readings", limit=2), exported, strict=True):
        assert list(item) == list(row)
        assert all(value in (row[key] or None, *loaded(row[key])) for key, value in item.items()), (item, row)
    assert len(api.everything("/readings", machine="vm-1", slot="B4", unit="unit-1")) == 2
    assert [each["grade"] for each in api.everything("/readings", line="line 1")] == ["A"]


def loaded(cell):
    try:
        return [json.loads(cell)]
    except ValueError:
        return []


def test_a_search_by_time_finds_late_readings_and_survives_pruning(api, database, monkeypatch):
    monkeypatch.setattr(reading_pages, "BLOCK", 4)
    monkeypatch.setattr(reading_pages, "SEARCH_SECONDS", 0)
    for times in ([*range(20), 3, *range(20, 30)], [*range(40, 0, -1)]):
        with database.write() as connection:
            connection.execute(readings.delete())
        report(database, *(mango(at=T0 + each) for each in times))
        until = datetime.fromtimestamp(T0 + 12, UTC).isoformat()
        found = api.everything("/readings", since=T0 + 3, until=until, limit=3)
        assert [each["at"] - T0 for each in found] == [each for each in times if 3 <= each < 12]


def test_after_a_survey_a_search_by_time_reads_only_the_blocks_that_can_match(database, monkeypatch):
    monkeypatch.setattr(reading_pages, "BLOCK", 4)
    report(database, *(mango(at=T0 + each) for each in range(400)))
    pages, statements = reading_pages.ReadingPages(database), []
    pages.survey()
    event.listen(Engine, "before_cursor_execute", note := lambda *call: statements.append(call[2]))
    try:
        found, _ = pages.after(0, 10, Selection(since=T0 + 398))
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert [each.at - T0 for each in found] == [398, 399]
    assert 0 < len(statements) < 20


def test_errors_are_json_and_name_their_cause(api):
    assert "VM-9" in cause(api.get("/incidents?machine=VM-9"), 404)
    assert "incident 99" in cause(api.post("/incidents/99/acknowledge"), 404)
    assert "openapi.json" in cause(api.get("/nothing"), 404)
    assert "GET, POST" in cause(api.delete("/lots"), 405)
    assert "GET" in cause(api.patch("/machines/VM-1/coils", json={}), 405)
    for query in ("machin=VM-1", "limit=1001", "state=open&state=resolved", "cursor=x", "slot=%00"):
        assert cause(api.get(f"/incidents?{query}"), 422).startswith(query.partition("=")[0])
    assert "'soon' is not a time" in cause(api.get("/readings?since=soon"), 422)
    assert "pusher fitted" in cause(api.post("/incidents/1/close", json={"reason": "fixed"}), 422)
    assert "Content-Type" in cause(api.post("/incidents/1/close", data={"reason": "wrong coil"}), 422)
    assert "65536" in cause(api.patch("/machines/VM-1", json={"site": "x" * 70_000}), 413)


def test_a_token_is_needed_stored_hashed_limited_and_removed_at_once(api, database):
    full, reader = add_token(database, "Tickets"), add_token(database, "Planner", read_only=True)
    assert full not in str(rows(database, tokens, "name token_hash"))
    with serving_api(database, needs_token=True) as address:
        for path in ("/incidents", "/openapi.json", "/nothing"):
            assert "needs a token" in cause(Client(address).get(path), 401)
        for client in (Client(address, reader), Client(api.base.removesuffix("/api/v1"), reader)):
            assert len(client.everything("/incidents")) == 3
            assert "only read" in cause(client.post("/incidents/1/acknowledge"), 403)
        assert Client(address, full).post("/incidents/1/acknowledge").json()["acknowledged_by"] == "Tickets"
        remove_token(database, "tickets")
        assert "removed" in cause(Client(address, full).get("/incidents"), 401)


def test_the_token_commands(tmp_path):
    data = ("--data", tmp_path)
    secret = fleetlens("token", "add", "Planner", "--read-only", *data).stdout.strip()
    listed = fleetlens("token", "list", "--json", *data).stdout
    assert (secret.startswith("fleetlens_"), secret in listed, json.loads(listed)["read_only"]) == (
        True,
        False,
        True,
    )
    assert "already" in fleetlens("token", "add", "planner", *data, check=False).stderr
    assert fleetlens("token", "remove", "planner", *data).stdout == "Removed planner.\n"
