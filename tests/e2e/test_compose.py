"""docker-compose.yml, checked by Compose and then run as plain processes."""

import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import msgspec
import pytest

from fleetlens_broker.unit_file import Enrolment
from fleetlens_core.messages.topics import Down, Up, topic
from support.command import Running, exported, fleetlens
from support.links import coil_message, connected, receive
from support.programs import eventually, free_port, program
from support.servers import Postgres

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose"), "--profile", "demo", "config"]
    return msgspec.yaml.decode(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)[
        "services"
    ]


def test_only_the_brokers_tls_port_is_published_beyond_loopback(services):
    public = [
        (name, port)
        for name, service in services.items()
        for port in service.get("ports", [])
        if "127.0.0.1" not in str(port)
    ]
    assert [name for name, _ in public] == ["broker"]
    assert "8883" in str(public[0][1])


def test_no_service_runs_as_root_and_each_lasting_one_has_a_health_check(services):
    assert "\nUSER fleetlens\n" in (ROOT / "Dockerfile").read_text()
    for name, service in services.items():
        assert "build" in service or service["user"] == "999:999"
        assert ("healthcheck" in service) == (name != "init")


def test_no_log_grows_without_limit(services):
    assert all(service["logging"]["options"]["max-size"] for service in services.values())


def test_the_same_commands_make_a_working_installation(services, tmp_path, webhook):
    data, secrets = tmp_path / "data", tmp_path / "secrets"
    secrets.mkdir()
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres("fsync=off"))
        ports = {port: str(free_port()) for port in ("8883", "9464", "8501")} | {"5432": str(postgres.port)}
        swaps = (
            ports
            | dict.fromkeys(["0.0.0.0:", "postgres:", "broker:"], "127.0.0.1:")
            | {"/data": str(data), "/secrets": str(secrets)}
        )

        def here(words):
            return [
                re.sub("|".join(map(re.escape, swaps)), lambda found: swaps[found[0]], word) for word in words
            ]

        env = {"FLEETLENS_DATA": str(data), "FLEETLENS_NOTIFY": webhook.url, "FLEETLENS_ALERT_WAIT": "0"}
        fleetlens(*here(services["init"]["command"]), env=env)
        made = (data / "fleetlens.toml").read_text()
        fleetlens(*here(services["init"]["command"]), env=env)
        assert (data / "fleetlens.toml").read_text() == made
        (password_file,) = here([services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]])
        postgres.require_password(Path(password_file).read_text())

        for name in ("broker", "backend", "dashboard"):
            stack.enter_context(Running(*here(services[name]["command"]), env=env))
            subprocess.run([sys.executable, *here(services[name]["healthcheck"]["test"][2:])], check=True)

        fleetlens("unit", "add", "pi-1", env=env, cwd=tmp_path)
        enrolment = msgspec.convert(tomllib.loads((tmp_path / "pi-1.toml").read_text()), Enrolment)
        with connected(enrolment.addresses()[0], topic("pi-1", Down.RECEIPTS)) as link:
            link.publish(topic("pi-1", Up.READINGS), coil_message("VM-1", "Down"))
            receive(link)
        eventually(lambda: webhook.posts)
        assert [row["machine"] for row in exported("incidents", env=env)] == ["VM-1"]
        assert not (data / "fleetlens.db").exists()
        assert b'type="password"' in urlopen(f"http://127.0.0.1:{ports['8501']}").read()
        assert len((data / "operator.password").read_text()) >= 32
