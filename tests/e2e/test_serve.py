"""`fleetlens serve` as its user meets it."""

import json
import socket
from urllib.request import urlopen

import psutil
import pytest

from fleetlens_broker.address import BrokerAddress
from fleetlens_core.messages.topics import Down, Up, topic
from support.command import Running, exported, fleetlens
from support.links import coil_message, connected
from support.programs import eventually, is_listening


def serve(data, *words):
    return Running("serve", "--data", data, "--broker-port", 0, "--port", 0, *words)


def store_a_reading(server, run):
    with connected(BrokerAddress.parse(server.named("broker")), topic("u", Down.RECEIPTS)) as link:

        def answered():
            link.publish(topic("u", Up.READINGS), coil_message("VM-1", "Up", run=run))
            return link.poll(0.5)

        assert json.loads(eventually(answered)[0].payload)["stored"] == [[1, 1]]


def test_by_default_all_is_on_loopback_and_ctrl_c_stops_everything(tmp_path):
    with serve(tmp_path) as server:
        assert urlopen(server.named("dashboard")).status == 200
        assert urlopen(f"http://{server.named('metrics')}/healthz").status == 200
        store_a_reading(server, "one")
        main = psutil.Process(server.process.pid)
        family = [main, *main.children(recursive=True)]
        hosts = {connection.laddr.ip for process in family for connection in process.net_connections()}
        assert hosts == {"127.0.0.1"}
        assert not any(name in part.path for part in main.memory_maps() for name in ("cv2", "onnxruntime"))

        assert server.interrupt() == 0
        assert not any(process.is_running() for process in family)
        assert "Traceback" not in server.output
    assert len(exported("readings", "--data", tmp_path)) == 1


def test_a_broker_that_dies_is_started_again_and_one_that_is_orphaned_ends(tmp_path):
    with serve(tmp_path, "--no-dashboard") as server:
        (broker,) = psutil.Process(server.process.pid).children()
        broker.kill()
        server.wait_for("starting it again")
        store_a_reading(server, "after")
        server.process.kill()
        eventually(lambda: not is_listening(BrokerAddress.parse(server.named("broker")).port))


@pytest.mark.parametrize(("option", "other"), [("--port", "--broker-port"), ("--broker-port", "--port")])
def test_a_port_in_use_gets_one_line_that_names_the_option(tmp_path, option, other):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = fleetlens("serve", "--data", tmp_path, option, port, other, 0, check=False, timeout=60)
    assert (result.returncode, result.stderr) == (
        1,
        f"fleetlens: port {port} is in use; choose another with {option}\n",
    )


def test_the_dashboard_does_not_leave_loopback_without_an_account(tmp_path):
    result = fleetlens("serve", "--data", tmp_path, "--dashboard-listen", "0.0.0.0", check=False, timeout=60)
    assert result.returncode == 1
    assert "fleetlens account add" in result.stderr
