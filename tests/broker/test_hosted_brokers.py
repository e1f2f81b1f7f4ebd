"""What brokers that others run demand: their own authority, a client certificate and a client id."""

import socket
import ssl
import subprocess
from dataclasses import replace

import pytest

from fleetlens_broker.address import BrokerAddress, parse_brokers
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_broker.link import Link
from fleetlens_core.errors import FleetlensError
from support.links import connected
from support.programs import eventually, program
from support.servers import Mosquitto


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """An authority as OpenSSL makes one by default, with no key usage, and two certificates from it."""
    folder = tmp_path_factory.mktemp("keys")
    new = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    commands = [f"req -x509 {new} -subj /CN=Private -keyout ca.key -out ca.pem"]
    for name in ("broker", "client"):
        commands += [
            f"req {new} -subj /CN={name} -keyout {name}.key -out {name}.csr",
            f"x509 -req -in {name}.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out {name}.pem",
        ]
    for command in commands:
        subprocess.run([program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def hosted(keys):
    files = (f"cafile {keys}/ca.pem", f"certfile {keys}/broker.pem", f"keyfile {keys}/broker.key")
    with Mosquitto(
        keys, "user root", *files, "require_certificate true", "clientid_prefixes ours-"
    ) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        yield parse_brokers([url], keys / "ca.pem", "ours-1", keys / "client.pem", keys / "client.key")[0]


def failure(address):
    with Link([address], []) as link:
        eventually(lambda: link.poll(0.05) or link.error or link.ready)
        return link.error, link.refused


def test_a_private_authority_is_trusted_under_the_strict_defaults_of_python_3_13(hosted, monkeypatch):
    def strict(default=ssl.create_default_context, **options):
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    with (
        socket.create_connection((hosted.host, hosted.port)) as plain,
        pytest.raises(ssl.SSLCertVerificationError),
    ):
        strict(cadata=hosted.authority).wrap_socket(plain, server_hostname=hosted.host)
    monkeypatch.setattr(ssl, "create_default_context", strict)
    with connected(hosted) as link:
        assert link.ready


def test_a_broker_that_demands_a_certificate_and_an_id_turns_others_away(hosted):
    assert "client certificate" in failure(replace(hosted, client_certificate=None, client_key=None))[0]
    assert failure(replace(hosted, client_id=None))[1]


def test_a_certificate_without_its_key_is_refused_at_once(keys):
    with pytest.raises(FleetlensError, match="a PEM certificate and its key"):
        parse_brokers(["mqtts://127.0.0.1"], None, certificate=keys / "client.pem")


def test_the_backends_certificate_and_id_are_not_offered_to_units(hosted, tmp_path):
    BrokerFolder(tmp_path).advertise([hosted], ours=False)
    [offered] = BrokerFolder(tmp_path).advertised().brokers
    assert (offered.client_id, offered.client_certificate, offered.client_key) == (None, None, None)


@pytest.mark.parametrize(
    ("code", "words", "refused"), [(2, "client id", True), (3, "unavailable", False), (5, "account", True)]
)
def test_only_a_refusal_of_ours_counts_as_one(code, words, refused):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        Link([BrokerAddress(*server.getsockname())], []) as link,
    ):
        link.poll(0)
        with server.accept()[0] as peer:
            peer.sendall(bytes([0x20, 2, 0, code]))
            eventually(lambda: link.poll(0.05) or link.error)
        assert words in link.error
        assert link.refused == refused
