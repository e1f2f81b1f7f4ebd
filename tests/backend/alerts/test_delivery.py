import logging
import socket
import time
from collections import Counter

import psutil

from fleetlens_backend.alerts import delivery, log, notices
from fleetlens_backend.alerts.technicians import save_technician, send_test
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.learning import pictures
from fleetlens_backend.vending.machines import update_machine
from support.alerting import Mailbox, alerting, coil, payload, report
from support.command import Running, fleetlens
from support.links import connected
from support.programs import eventually


def states(database):
    return Counter(notice.state for notice in log.recent_notices(database, 1000))


def test_one_reading_is_one_post_and_one_mail_with_its_picture(database, webhook):
    report(database, coil())
    with database.write() as connection:
        picture = {
            "task": "spiral",
            "label": "Down",
            "reason": "risky",
            "sample": False,
            "jpeg": b"\xff\xd8 coil",
        }
        connection.execute(pictures.insert().values(run_id=1, seq=1, at=time.time(), coil_id=1, **picture))
    with Mailbox() as mailbox, alerting(database, webhook.url, mailbox.url):
        eventually(lambda: states(database) == {"sent": 2})
    [post], [mail] = webhook.posts, mailbox.mails
    assert post["title"] == mail["Subject"] == "VM-1: B4 is at risk"
    assert len(post["attachments"]) == 1
    assert [part.get_content() for part in mail.iter_attachments()] == [picture["jpeg"]]


def test_a_failing_address_is_visible_and_retried_alone(database, webhook, caplog, monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)
    webhook.status = 500
    report(database, coil())
    with Mailbox() as mailbox, alerting(database, f"{webhook.url}/s3cret-token", mailbox.url):
        eventually(lambda: states(database) == {"sent": 1, "failing": 1})
        [failure] = log.failures(database)
        webhook.status = 200
        eventually(lambda: states(database) == {"sent": 2})
    assert (failure.waiting, "500" in failure.error) == (1, True)
    assert (len(webhook.posts), len(mailbox.mails), log.failures(database)) == (1, 1, [])
    assert "Could not tell" in caplog.text
    assert "s3cret" not in f"{caplog.text} {failure} {log.recent_notices(database)}"


def test_an_address_that_hangs_delays_no_other(tmp_path, webhook):
    with Database.in_folder(tmp_path) as database, socket.create_server(("127.0.0.1", 0)) as mute:
        report(database, *(coil(f"VM-{n}") for n in range(5)))
        with alerting(database, f"json://127.0.0.1:{mute.getsockname()[1]}/?rto=100", webhook.url):
            eventually(lambda: states(database) == {"sent": 5, "waiting": 5})
            mute.close()


def test_a_message_that_may_have_arrived_is_repeated_only_twice(database, webhook, monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(notices, "REPEAT_SECONDS", (0.01, 0.01))
    webhook.delay = 5
    report(database, coil())
    with alerting(database, f"{webhook.url}?rto=0.1"):
        eventually(lambda: states(database) == {"unconfirmed": 1} and len(webhook.posts) == 3)
    assert log.alert_states(database, [1]) == {1: "failing"}
    assert "no answer" in log.failures(database)[0].error


def test_a_dead_recipient_costs_the_live_one_no_repeat_and_no_delay(database, monkeypatch):
    report(database, coil("VM-1"))
    with Mailbox() as mailbox:
        url, mailbox.unknown = f"{mailbox.url},gone@example.com", {"gone@example.com"}
        with alerting(database, url):
            eventually(lambda: states(database) == {"failing": 1})
        monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)
        with alerting(database, url):  # a restart forgets nothing
            report(database, coil("VM-2"))
            eventually(
                lambda: (
                    min(each.attempts for each in log.recent_notices(database)) >= 2 < mailbox.refused - 1
                    and len(mailbox.mails) > 1
                )
            )
            mailbox.unknown = set()
            eventually(lambda: states(database) == {"sent": 2})
    sent = sorted((mail["To"][:4], mail["Subject"][:4]) for mail in mailbox.mails)
    assert sent == [("gone", "VM-1"), ("gone", "VM-2"), ("rout", "VM-1"), ("rout", "VM-2")]


def test_a_dead_copy_recipient_costs_the_others_no_repeat(database, monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)
    report(database, coil())
    with Mailbox() as mailbox:
        mailbox.unknown = {"gone@example.com"}
        with alerting(database, f"{mailbox.url}&cc=gone@example.com"):
            eventually(lambda: states(database) == {"sent": 1})
    assert len(mailbox.mails) == 1


def test_sending_goes_on_after_its_process_is_killed_and_leaves_none_behind(database, webhook):
    def senders():
        return [each for each in psutil.Process().children() if "alerts.process" in " ".join(each.cmdline())]

    with alerting(database, webhook.url):
        [first] = senders()
        assert first.nice() > psutil.Process().nice() or first.nice() == 19
        first.kill()
        eventually(lambda: not first.is_running())
        report(database, coil())
        eventually(lambda: states(database) == {"sent": 1})
    assert (len(webhook.posts), senders()) == (1, [])


def test_a_running_alerter_notices_that_the_clock_was_put_right(database, webhook, monkeypatch):
    real, ahead = time.time, 8 * 3600
    monkeypatch.setattr(time, "time", lambda: real() + ahead)
    with alerting(database, webhook.url, update_every=0.5):
        report(database, coil(slot="A1"))
        eventually(lambda: states(database) == {"sent": 1})
        ahead = 0
        report(database, coil(slot="A2"))
        eventually(lambda: states(database) == {"sent": 2})
    assert max(notice.at for notice in log.recent_notices(database)) <= real()


def test_a_burst_tells_of_each_machine_exactly_once(database, webhook):
    report(database, *(coil(f"VM-{n}") for n in range(120)))
    with alerting(database, webhook.url):
        eventually(lambda: states(database) == {"sent": 120})
    assert len(webhook.posts) == len({post["title"] for post in webhook.posts}) == 120


def test_with_no_address_alerts_go_to_the_log(database, caplog):
    report(database, coil())
    with caplog.at_level(logging.WARNING), alerting(database):
        eventually(lambda: states(database) == {"sent": 1})
    assert "VM-1: B4 is at risk" in caplog.text
    assert log.nobody_is_told(database)


def test_correcting_the_catch_all_address_sends_what_waited_for_the_wrong_one(database, webhook):
    report(database, coil())
    with alerting(database, "json://127.0.0.1:1/"):
        eventually(lambda: log.failures(database))
    with alerting(database, webhook.url):
        eventually(lambda: webhook.posts)
    assert log.failures(database) == []


def test_a_running_alerter_passes_what_waits_to_the_routes_next_owner(database, webhook):
    update_machine(database, "VM-1", route="North", create=True)
    save_technician(database, "Old", routes=["North"], addresses=["json://127.0.0.1:1/"])
    save_technician(database, "New", routes=["South"], addresses=[webhook.url])
    report(database, coil())
    with alerting(database):
        eventually(lambda: log.recent_notices(database) and log.recent_notices(database)[0].attempts > 1)
        update_machine(database, "VM-1", route="South")
        eventually(lambda: states(database) == {"withdrawn": 1, "sent": 1})
    assert len(webhook.posts) == 1


def test_a_test_message_reports_each_address(database, webhook):
    save_technician(database, "North", addresses=[webhook.url, "json://127.0.0.1:1/"])
    assert [trial.error is None for trial in send_test(database, "north")] == [True, False]
    assert [post["title"] for post in webhook.posts] == ["Fleetlens test"]
    assert len(log.failures(database)) == 1


def test_a_kill_between_failure_and_success_loses_nothing_and_repeats_nothing(tmp_path, mosquitto, webhook):
    data = ("--data", tmp_path / "data")
    with Mailbox() as mailbox, Database.in_folder(data[1]) as database:
        notify = ("--notify", webhook.url, "--notify", mailbox.url)
        serve = ("serve", *data, "--broker", mosquitto.url, "--no-dashboard", "--alert-wait", 0, *notify)
        mailbox.refusing = True
        with Running(*serve), connected(mosquitto.address) as link:
            link.publish("fleetlens/v1/unit-1/readings", payload([coil(f"VM-{n}") for n in range(3)]))
            eventually(lambda: link.poll(0.02) or states(database) == {"sent": 3, "failing": 3})
        assert "failing since" in fleetlens("notify", "log", *data).stdout
        mailbox.refusing = False
        with Running(*serve):
            eventually(lambda: states(database) == {"sent": 6})
    assert sorted(mail["Subject"][:4] for mail in mailbox.mails) == ["VM-0", "VM-1", "VM-2"]
    assert len(webhook.posts) == 3
