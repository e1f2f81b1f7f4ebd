"""The dashboard's process, as a browser or a script meets it."""

import csv
import http.client
import io
import socket
from urllib.parse import urlencode

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from fleetlens_backend.access.accounts import add_account, remove_account
from fleetlens_backend.store.database import Database
from fleetlens_dashboard.launch import DashboardSettings
from fleetlens_dashboard.web.guessing import LONGEST_WAIT, Guesses
from support.browser import dashboard
from support.small_fleet import AWKWARD, SmallFleet

PASSWORD = "correct horse"
PRIVATE = ("/pictures/1.jpg", "/tables/incidents.csv")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    database = SmallFleet(Database.in_folder(tmp_path_factory.mktemp("data"))).database
    add_account(database, "office", PASSWORD)
    return database


@pytest.fixture(scope="module")
def guarded(fleet):
    with dashboard(fleet, sign_in=True) as process:
        yield process


def ask(server, path, form=None, **headers):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    headers |= {"Content-Type": "application/x-www-form-urlencoded"} if form is not None else {}
    connection.request("GET" if form is None else "POST", path, form and urlencode(form), headers)
    answer = connection.getresponse()
    answer.body = answer.read()
    connection.close()
    return answer


def cookie_of(server, name):
    return ask(server, "/sign-in", {"name": name, "password": PASSWORD}).headers["Set-Cookie"].split(";")[0]


def opens_websocket(server, origin=None, **headers):
    try:
        with connect(
            f"ws{server.url[4:]}/_stcore/stream", origin=origin, additional_headers=headers, proxy=None
        ):
            return True
    except InvalidStatus:
        return False


def test_by_default_it_answers_only_on_loopback_only_as_localhost_and_stops_on_sigterm(fleet):
    with dashboard(fleet) as server:
        process = psutil.Process(server.pid)
        assert {one.laddr.ip for one in process.net_connections() if one.family != socket.AF_UNIX} == {
            "127.0.0.1"
        }
        assert "sqlite" not in " ".join(process.cmdline())
        for path in ("/", *PRIVATE):
            assert ask(server, path).status == ask(server, path, Host="localhost").status == 200
            assert ask(server, path, Host="fleet.example").status == 403
            assert ask(server, path, **{"X-Forwarded-For": "127.0.0.1"}).status == 403
        assert opens_websocket(server, server.url)
        assert not opens_websocket(server, "http://localhost")
        server.terminate()
        assert server.wait(60) == 0


def test_any_other_address_needs_sign_in_even_if_nobody_asked():
    assert not DashboardSettings("sqlite://", host="::1").needs_sign_in
    assert DashboardSettings("sqlite://", host="0.0.0.0").needs_sign_in
    assert DashboardSettings("sqlite://", public_url="https://fleet.example").needs_sign_in


def test_nothing_is_served_before_signing_in(guarded):
    assert (
        ask(guarded, "/machine?machine=VM+1").headers["Location"] == "sign-in?next=machine%3Fmachine%3DVM%2B1"
    )
    assert ask(guarded, "/labels").status == 303
    for path in (*PRIVATE, "/media/file.csv", "/_stcore/metrics"):
        assert ask(guarded, path).status == 401
    assert not opens_websocket(guarded)

    cookie = cookie_of(guarded, "office")
    assert [ask(guarded, path, Cookie=cookie).status for path in (*PRIVATE, "/labels")] == [200] * 3
    assert opens_websocket(guarded, Cookie=cookie)
    ask(guarded, "/sign-out", Cookie=cookie)
    assert ask(guarded, "/", Cookie=cookie).status == 200
    ask(guarded, "/sign-out", {}, Cookie=cookie)
    assert ask(guarded, "/", Cookie=cookie).status == 303


def test_a_technician_gets_no_operators_tables_and_nothing_once_removed(fleet, guarded):
    add_account(fleet, "north", PASSWORD, "technician")
    cookie = cookie_of(guarded, "north")
    assert ask(guarded, "/tables/technicians.csv", Cookie=cookie).status == 403
    text = ask(guarded, "/tables/incidents.csv?site=Station", Cookie=cookie).body.decode("utf-8-sig")
    assert [row["product"] for row in csv.DictReader(io.StringIO(text))] == [f"'{AWKWARD}", "Crisps"]
    remove_account(fleet, "north")
    assert ask(guarded, "/tables/incidents.csv", Cookie=cookie).status == 401


def test_signing_in_leads_only_to_a_page_of_the_dashboard(guarded):
    form = {"name": "office", "password": PASSWORD}
    for wanted, given in (("lines?line=1", "./lines?line=1"), ("//fleet.example", "./")):
        assert ask(guarded, f"/sign-in?{urlencode({'next': wanted})}", form).headers["Location"] == given


def test_wrong_passwords_are_slowed(guarded):
    answers = [ask(guarded, "/sign-in", {"name": "forgetful", "password": "wrong"}).status for _ in range(8)]
    assert answers[:5] == [401] * 5
    assert 429 in answers[5:]


def test_each_wrong_try_doubles_the_wait_for_that_name_and_later_for_that_address():
    guesses, now, waits = Guesses(), 0.0, []
    for _ in range(13):
        waits.append(guesses.admit("office", "here", now))
        if waits[-1]:
            now += waits[-1]
            assert guesses.admit("office", "here", now) == 0
    assert waits == [0] * 5 + [5, 10, 20, 40, 80, 160, LONGEST_WAIT, LONGEST_WAIT]
    assert guesses.admit("office", "elsewhere", now)
    assert [bool(guesses.admit(f"name {n}", "here", now)) for n in range(8)] == [False] * 7 + [True]
    assert not guesses.admit("north", "elsewhere", now)
