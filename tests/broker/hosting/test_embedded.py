import subprocess
import sys

import pytest

from fleetlens_broker.address import BrokerAddress
from support.links import connected, receive
from support.programs import free_port, program
from support.servers import Server


@pytest.fixture(scope="module")
def embedded():
    port = free_port()
    with Server([sys.executable, "-m", "fleetlens_broker.hosting.embedded", str(port)], port):
        yield BrokerAddress("127.0.0.1", port)


@pytest.mark.parametrize("qos", "012")
def test_a_client_that_publishes_and_leaves_at_once_is_heard(embedded, qos):
    lines = [b"%d" % number for number in range(30)]
    publish = [program("mosquitto_pub"), "-h", embedded.host, "-p", str(embedded.port), "-t", "a", "-q", qos]
    with connected(embedded, "a") as listener:
        for line in lines[:10]:
            subprocess.run([*publish, "-m", line], check=True)
        subprocess.run([*publish, "-l"], input=b"\n".join(lines[10:]) + b"\n", check=True)
        assert [message.payload for message in receive(listener, len(lines), 10)] == lines


def test_a_burst_sent_just_before_leaving_is_heard_whole(embedded):
    payloads = [b"%d" % number * 1000 for number in range(200)]
    with connected(embedded, "a") as listener:
        with connected(embedded) as leaver:
            for payload in payloads:
                leaver.publish("a", payload)
        assert [message.payload for message in receive(listener, len(payloads), 10)] == payloads


@pytest.mark.parametrize("version", ["31", "5"])
def test_another_version_of_mqtt_is_refused_at_once_with_its_own_code(embedded, version):
    publish = [program("mosquitto_pub"), "-h", embedded.host, "-p", str(embedded.port), "-t", "a", "-n"]
    result = subprocess.run([*publish, "-V", version], capture_output=True, text=True, timeout=20)
    assert result.returncode
    assert "protocol version" in result.stderr.lower()
