import json

import pytest
import requests

from fleetlens_backend.alerts.channels import channel_name, check_address, send
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.wording import about_coils
from fleetlens_backend.vending.incident_queries import Incident
from fleetlens_core.errors import FleetlensError
from fleetlens_core.risk import CoilRule
from support.alerting import Mailbox


def message_about(machine, **changes):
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
    return about_coils([Incident(**blank | facts | changes)], 30, None)


def test_a_name_stays_text_in_mail():
    with Mailbox() as mailbox:
        name = "<b>VM</b>\r\nBcc: other@example.com"
        assert send(mailbox.url, message_about(name)) is None
        assert send(f"{mailbox.url}&format=html", message_about(name)) is None
    plain, html = mailbox.mails
    assert plain["Bcc"] is html["Bcc"] is None
    assert plain.get_content_type() == "text/plain"
    assert "&lt;b&gt;VM" in html.get_body(["html"]).get_content()


def test_a_name_stays_text_in_markdown(webhook):
    assert send(f"{webhook.url}?format=markdown", message_about("[VM](http://example.com) *x*")) is None
    assert webhook.posts[0]["message"].startswith(r"\[VM\]\(")


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        f"discord://{'1' * 18}/{'a' * 64}",
        "mmost://127.0.0.1:1/3ccdd113474722377935511fc85d3dd4",
    ],
)
def test_a_name_mentions_nobody_and_hides_no_link_in_chat(url, monkeypatch):
    posted = []

    def intercept(_session, request, **_):
        posted.append(json.dumps(json.loads(request.body), ensure_ascii=False))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "send", intercept)
    assert send(url, message_about("<!channel> @everyone <@U1> [pay](http://example.com)")) is None
    [text] = posted
    assert "everyone" in text
    assert not [each for each in ("<!channel>", "@everyone", "<@U1>", "](", "github") if each in text]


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


@pytest.mark.parametrize("wrong", [{"wait": -1}, {"wait": float("nan")}, {"public_url": "example.com"}])
def test_bad_settings_name_their_option(wrong):
    with pytest.raises(FleetlensError, match=r"^--"):
        AlertSettings(**wrong)
