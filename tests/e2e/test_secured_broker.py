"""`serve --listen`, on real Mosquitto: what an enrolled unit can and cannot do."""

import ssl
import stat
import subprocess
import tomllib
from dataclasses import replace

import msgspec
import pytest

from fleetlens_broker.hosting.accounts import BACKEND
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_broker.link import Link
from fleetlens_broker.unit_file import Enrolment
from fleetlens_core.messages.readings import Receipt
from fleetlens_core.messages.topics import Down, Up, topic
from support.command import Running, exported, fleetlens
from support.links import coil_message, connected, receive
from support.programs import eventually, program


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("secured") / "data"


@pytest.fixture(scope="module")
def server(data):
    program("mosquitto")
    with Running("serve", "--data", data, "--listen", "127.0.0.1:0", "--no-dashboard") as running:
        yield running


@pytest.fixture(scope="module")
def enrol(server, data):
    def enrol(name):
        file = data.parent / f"{name}.toml"
        fleetlens("unit", "add", name, "--data", data, "--out", file)
        return msgspec.convert(tomllib.loads(file.read_text()), Enrolment).addresses()[0]

    return enrol


@pytest.fixture(scope="module")
def first(enrol):
    return enrol("first")


@pytest.fixture(scope="module")
def second(enrol):
    return enrol("second")


def round_trip(link, unit, machine):
    """Send a reading and return all that came back, up to its receipt."""
    link.publish(topic(unit, Up.READINGS), coil_message(machine, "Up", run=machine))
    messages = receive(link)
    assert msgspec.json.decode(messages[-1].payload, type=Receipt).stored == [(1, 1)]
    return messages


def refusal(address):
    with Link([address], []) as link:
        eventually(lambda: link.poll(0.05) or link.refused or link.ready)
        assert not link.ready
        return link.error


def test_a_unit_cannot_publish_as_another(first, data):
    with connected(first, topic("first", Down.RECEIPTS)) as link:
        link.publish(topic("second", Up.READINGS), coil_message("forged", "Down"))
        round_trip(link, "first", "honest")
    machines = {row["machine"] for row in exported("readings", "--data", data)}
    assert "honest" in machines
    assert "forged" not in machines


def test_a_unit_can_neither_read_nor_answer_another(first, second):
    with connected(first, "#") as nosy, connected(second, topic("second", Down.RECEIPTS)) as other:
        nosy.publish(topic("second", Down.RECEIPTS), b"forged")
        round_trip(nosy, "first", "before")
        assert len(round_trip(other, "second", "private")) == 1
        assert [message.topic for message in round_trip(nosy, "first", "after")] == [
            topic("first", Down.RECEIPTS)
        ]


def test_a_unit_cannot_take_over_the_backends_connection(server, data, first, second):
    account = ["-u", first.username, "-P", first.password, "--cafile", data / "broker" / "authority.pem"]
    place = ["-h", first.host, "-p", str(first.port), "-t", topic("first", Up.STATUS), "-n"]
    with connected(second, topic("second", Down.RECEIPTS)) as other:
        connection = other.connection
        for victim in (BACKEND, "second", f"fl{connection}"):
            subprocess.run([program("mosquitto_pub"), *account, *place, "-i", victim], check=True)
        round_trip(other, "second", "undisturbed")
        assert other.connection == connection
    assert "connection was lost" not in server.output


def test_strangers_are_refused(first):
    assert "refused the account" in refusal(replace(first, username=None, password=None))
    assert "refused the account" in refusal(replace(first, password="guess"))
    assert "refused the account" in refusal(replace(first, username=BACKEND))


def test_revoking_cuts_a_unit_off_without_a_restart(enrol, data):
    address = enrol("leaver")
    with connected(address) as link:
        fleetlens("unit", "revoke", "leaver", "--data", data)
        eventually(lambda: link.poll(0.05) or link.refused)
    assert "refused the account" in refusal(address)


def test_a_unit_refuses_a_broker_with_the_wrong_certificate(first, tmp_path):
    elsewhere = BrokerFolder(tmp_path).secure_address(first.host, first.port)
    assert "certificate is not trusted" in refusal(replace(first, authority=elsewhere.authority))


def test_the_certificate_suits_a_pi_whose_clock_is_far_out(first):
    from cryptography import x509

    for pem in (first.authority, ssl.get_server_certificate((first.host, first.port))):
        certificate = x509.load_pem_x509_certificate(pem.encode())
        assert (certificate.not_valid_before_utc.year, certificate.not_valid_after_utc.year) == (1970, 9999)


def test_secrets_are_for_their_owner_alone_and_stay_out_of_the_log(server, data, first):
    for path in [data, *(data / "broker").iterdir(), data.parent / "first.toml"]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert first.password not in server.output
    assert (data / "broker" / "backend.password").read_text() not in server.output


def test_enrolling_a_name_twice_is_refused_and_its_file_still_works(first, data, tmp_path):
    result = fleetlens("unit", "add", "first", "--data", data, cwd=tmp_path, check=False)
    assert "already enrolled" in result.stderr
    with connected(first) as link:
        assert link.ready
