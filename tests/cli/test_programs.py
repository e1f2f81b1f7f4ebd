import socket
import tomllib

import pytest
from cryptography import x509

from fleetlens_backend.commands.options import DataOptions
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_broker.hosting.mosquitto import apparmor_advice
from fleetlens_cli import enrolment, ports
from fleetlens_cli.programs import secured_broker
from fleetlens_core.errors import FleetlensError
from support.programs import program


@pytest.fixture
def folder(tmp_path):
    program("mosquitto")
    return BrokerFolder(tmp_path)


def test_a_free_port_is_kept_for_its_part_alone(monkeypatch):
    monkeypatch.setattr(ports, "_reserved", {})
    chosen = [ports.reserve_port("127.0.0.1", 0, f"--part-{n}") for n in range(400)]
    assert len(set(chosen)) == len(chosen)
    socket.create_server(("127.0.0.1", chosen[0])).close()
    with pytest.raises(FleetlensError, match="--part-0 and --other both name"):
        ports.reserve_port("127.0.0.1", chosen[0], "--other")
    for holder in ports._reserved.values():
        holder.close()


@pytest.mark.parametrize("host", ["fleet.example.com:18883", "[2001:db8::1]:18883"])
def test_units_are_given_a_forwarded_port(folder, tmp_path, host):
    secured_broker(folder, "127.0.0.1:0", None, [host])
    enrolment.add("one", out=tmp_path / "one.toml", store=DataOptions(tmp_path))
    assert tomllib.loads((tmp_path / "one.toml").read_text())["brokers"][0].endswith(f"@{host}")


def test_the_certificate_keeps_every_name_that_it_ever_had(folder):
    for host in ("old.example.com", "192.0.2.7:18883", "new.example.com"):
        secured_broker(folder, "127.0.0.1:0", None, [host])
    certificate = x509.load_pem_x509_certificate((folder.path / "broker.pem").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {str(name.value) for name in names} == {
        *("old.example.com", "192.0.2.7", "new.example.com", "127.0.0.1", "localhost")
    }


def test_where_apparmor_confines_mosquitto_the_cure_names_our_folder(folder, tmp_path):
    assert apparmor_advice(folder, tmp_path) is None
    for name in ("sys/module/apparmor/parameters/enabled", "etc/apparmor.d/mosquitto"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("Y\n")
    cure = f"""echo '"{folder.path}/*" r,' | sudo tee -a /etc/apparmor.d/local/mosquitto"""
    assert cure in apparmor_advice(folder, tmp_path)
