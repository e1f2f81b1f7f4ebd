import time

import pytest
import standardwebhooks

from fleetlens_backend.alerts import delivery, event_log, log
from fleetlens_backend.alerts.event_log import events_after, expired_through, note_restore
from fleetlens_backend.alerts.receivers import drop_events, signing_secret
from fleetlens_backend.packing.lots import close_lot, open_lot
from fleetlens_backend.store.tables.logs import events
from fleetlens_backend.vending import incidents
from support.alerting import alerting, coil, report
from support.intake import rows
from support.programs import eventually
from support.webhook import Webhook


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)


def test_an_incidents_life_is_posted_in_order_and_signed(database, webhook):
    report(database, coil("Before it was named"))
    with alerting(database, events=[webhook.events_url]):
        report(database, coil(tip_degrees=170))
        incidents.acknowledge(database, 2, "North")
        report(database, coil(label="Up"))
        eventually(lambda: len(webhook.posts) == 3)
    with database.write() as connection:
        verifier = standardwebhooks.Webhook(signing_secret(connection))
    taken = [verifier.verify(body, headers) for headers, body in webhook.requests]
    assert [list(event) for event in taken] == [["id", "type", "at", "data"]] * 3
    assert [(event["type"], event["data"]["state"]) for event in taken] == [
        ("incident.opened", "open"),
        ("incident.acknowledged", "acknowledged"),
        ("incident.resolved", "resolved"),
    ]
    assert taken[0]["data"].items() >= {"id": 2, "machine": "VM-1", "slot": "B4", "tip_degrees": 170}.items()
    assert [headers["webhook-id"] for headers, _ in webhook.requests] == [str(each["id"]) for each in taken]


@pytest.mark.parametrize("status", [500, 301])
def test_a_dead_receiver_shows_as_failing_delays_nothing_and_later_gets_everything(database, webhook, status):
    with Webhook() as dead:
        dead.status, urls = status, [f"{dead.events_url}/s3cret", webhook.events_url]
        with alerting(database, events=urls):
            report(database, *(coil(f"VM-{n}") for n in range(120)))
            eventually(lambda: len(webhook.posts) == 120 and log.failures(database))
        [failure] = log.failures(database)
        assert (failure.recipient, failure.waiting, str(status) in failure.error) == ("--events", 120, True)
        assert "s3cret" not in str(failure)
        dead.status = 200
        with alerting(database, events=urls):
            eventually(lambda: len(dead.posts) == 120 and not log.failures(database))
    assert [post["id"] for post in dead.posts] == [post["id"] for post in webhook.posts] == [*range(1, 121)]


def test_a_closed_lot_is_announced_as_final(database, webhook):
    with alerting(database, events=[webhook.events_url]):
        open_lot(database, "Line 1", "L-1", at=time.time() - 600)
        close_lot(database, "Line 1", at=time.time() - 300)
        eventually(lambda: len(webhook.posts) == 3)
    assert [post["type"] for post in webhook.posts] == ["lot.opened", "lot.closed", "lot.final"]


def test_a_chosen_secret_replaces_the_stored_one(database, webhook):
    secret = "whsec_" + "A" * 32
    with database.write() as connection:
        assert signing_secret(connection) == signing_secret(connection) != secret
    with alerting(database, events=[webhook.events_url], events_secret=secret):
        report(database, coil())
        [(headers, body)] = eventually(lambda: webhook.requests)
    assert standardwebhooks.Webhook(secret).verify(body, headers)["type"] == "incident.opened"


def test_events_are_kept_up_to_a_count_and_an_age_but_the_newest_always(database, monkeypatch):
    monkeypatch.setattr(event_log, "MOST_KEPT", 3)
    report(database, *(coil(f"VM-{n}") for n in range(5)))
    for days, kept in ((0, [3, 4, 5]), (29, [3, 4, 5]), (31, [5])):
        with database.write() as connection:
            if through := expired_through(connection, time.time() + days * 86_400):
                drop_events(connection, through)
        assert rows(database, events, "id") == kept


def test_after_a_restore_no_id_is_used_again(database):
    with database.write() as connection:
        note_restore(connection, time.time())
    report(database, coil())
    with database.read() as connection:
        restored, opened = events_after(connection, 0, 10)
    assert (restored.type, opened.id) == ("server.restored", restored.id + 1)
    assert 10**12 < opened.id < 2**53
