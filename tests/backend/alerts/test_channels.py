import json
import re
import socket
from urllib.parse import parse_qs

import pytest
import requests

from fleetlens_backend.alerts.channels import channel_name, check_address, send
from fleetlens_backend.alerts.fitting import is_one_sms
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.wording import about_coils
from fleetlens_backend.vending.incident_queries import Incident
from fleetlens_core.errors import FleetlensError
from fleetlens_core.risk import CoilRule
from support.alerting import Mailbox

TWILIO = f"twilio://AC{'a' * 32}:{'b' * 32}@15550001111/15550002222"


def message_about(machine, **changes):
    return about_coils([fault(machine, **changes)], 30, None)


def fault(machine, **changes):
    facts = {
        "site": None,
        "slot": "A1",
        "side": "right",
        "product": None,
        "label": "Down",
        "tip_degrees": None,
    }
    blank = dict.fromkeys(Incident.__dataclass_fields__) | {
        "id": 1,
        "machine": machine,
        "opened_at": 0,
        "rule": CoilRule(),
    }
    return Incident(**blank | facts | changes)


@pytest.fixture
def posted(monkeypatch):
    """What would have been sent to a service on the internet."""
    bodies = []

    def intercept(_session, request, **_):
        bodies.append(request.body)
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "send", intercept)
    return bodies


def test_a_name_stays_text_in_mail():
    with Mailbox() as mailbox:
        name = "<b>VM</b>\r\nBcc: other@example.com"
        assert send(mailbox.url, message_about(name)).error is None
        assert send(f"{mailbox.url}&format=html", message_about(name)).error is None
    plain, html = mailbox.mails
    assert plain["Bcc"] is html["Bcc"] is None
    assert plain.get_content_type() == "text/plain"
    assert "&lt;b&gt;VM" in html.get_body(["html"]).get_content()


def test_a_name_stays_text_in_markdown(webhook):
    assert send(f"{webhook.url}?format=markdown", message_about("[VM](http://example.com) *x*")).error is None
    assert webhook.posts[0]["message"].startswith(r"\[VM\]\(")


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        f"discord://{'1' * 18}/{'a' * 64}",
        "mmost://127.0.0.1:1/3ccdd113474722377935511fc85d3dd4",
    ],
)
def test_a_name_mentions_nobody_and_hides_no_link_in_chat(url, posted):
    assert send(url, message_about("<!channel> @everyone <@U1> [pay](http://example.com)")).error is None
    text = json.dumps(json.loads(posted[0]), ensure_ascii=False)
    assert "everyone" in text
    assert not [each for each in ("<!channel>", "@everyone", "<@U1>", "](", "github") if each in text]


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("machine", ["VM-014", "Автомат на вокзале 14", "東京駅八重洲口 14号機"])
def test_an_sms_keeps_the_machine_the_slot_the_turn_and_a_link(posted, machine, count):
    facts = {"site": "Κεντρικός σταθμός " * 5, "product": "Salted crisps " * 5, "tip_degrees": 200}
    faults = [fault(machine, slot=f"B{n + 4}", **facts) for n in range(count)]
    assert send(TWILIO, about_coils(faults, 30, "https://fleet.example.com")).error is None
    [text] = parse_qs(posted[0])["Body"]
    assert len(text) <= 160
    assert text.startswith(f"{machine}: B4 Down, turn 160 CW")
    assert re.search(r" https://fleet.example.com/(incidents\?incident=1|machine\?machine=\S+14\S*)$", text)
    assert ("more" in text) == (count > 1)
    assert is_one_sms(text) or not machine.isascii()


def test_a_name_too_long_for_an_sms_keeps_both_its_ends(posted):
    send(TWILIO, about_coils([fault(f"North {'x' * 90} 14")], 30, "https://fleetlens.example.com"))
    [text] = parse_qs(posted[0])["Body"]
    assert len(text) <= 160
    assert re.fullmatch(r"North x+\.\.x+ 14: A1 Down, turn 180 C?CW https://\S+incident=1", text)


def test_a_chat_message_over_its_services_limit_keeps_its_link(posted):
    faults = [fault("VM-1", slot=f"A{n}", product="x" * 100) for n in range(20)]
    send(f"discord://{'1' * 18}/{'a' * 64}", about_coils(faults, 30, "https://fleet.example.com"))
    text = json.loads(posted[0])["content"]
    assert len(text) <= 2000
    assert "A19" in text and text.endswith("machine=VM-1")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_delivers_the_message_or_is_a_failure(webhook, status):
    webhook.status = status
    error = send(webhook.url, message_about("VM-1")).error
    assert len(webhook.posts) == (error is None) == (status > 303)
    assert error is None or f"{status}, a redirect" in error


def test_a_receiver_may_take_longer_than_apprise_would_wait(webhook, monkeypatch):
    monkeypatch.setattr("apprise.url.URLBase.socket_read_timeout", 0.05)
    webhook.delay = 0.3
    assert send(webhook.url, message_about("VM-1")).error is None


def test_only_a_message_that_left_whole_may_have_arrived(webhook):
    message, webhook.delay = message_about("VM-1"), 3
    assert send(f"{webhook.url}?rto=0.1", message).may_have_arrived
    assert not send("json://127.0.0.1:1/", message).may_have_arrived
    with Mailbox() as mailbox, socket.create_server(("127.0.0.1", 0)) as mute:
        mailbox.delay = 3
        assert send(f"{mailbox.url}&cto=1", message).may_have_arrived
        port = mute.getsockname()[1]
        for url in (
            f"mailto://127.0.0.1:{port}?from=a@example.com&cto=0.1",
            f"jsons://127.0.0.1:{port}?cto=0.1",
        ):
            outcome = send(url, message)
            assert outcome.error and not outcome.may_have_arrived


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"tip_degrees": 200}, "Turn it 160 degrees clockwise"),
        ({"label": "Left", "side": "left"}, "Turn it about 90 degrees counter-clockwise"),
    ],
)
def test_the_turn_is_as_seen_from_the_front(changes, advice):
    assert advice in message_about("VM-1", **changes).body


@pytest.mark.parametrize(
    "url",
    [
        "mailtos://user:s3cret@example.com?to=a@example.com",
        "mailtos://user:s3c/ret@example.com",
        "jsons://example.com/hooks/s3cret",
        "json://s3cret:12/34@example.com/",
        "tgram://s3cret:s3cret/1",
        "ntfy://s3cret",
        "s3cret",
    ],
)
def test_an_address_is_shown_without_its_secrets(url):
    assert "s3c" not in channel_name(url)


@pytest.mark.parametrize("url", ["", "s3cret", "nosuch://s3cret", "json://[s3cret", "slack://s3cret"])
def test_a_bad_address_is_refused_without_being_repeated(url, caplog):
    with pytest.raises(FleetlensError, match="Apprise") as refusal:
        check_address(url)
    assert "s3cret" not in f"{refusal.value} {caplog.text}"


@pytest.mark.parametrize(
    "wrong",
    [
        {"wait": -1},
        {"wait": float("nan")},
        {"public_url": "example.com"},
        {"events": ["example.com"]},
        {"events_secret": "whsec_!"},
    ],
)
def test_bad_settings_name_their_option(wrong):
    with pytest.raises(FleetlensError, match=r"^--"):
        AlertSettings(**wrong)
