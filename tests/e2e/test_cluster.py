"""More than one machine's worth: a standby backend, and a cluster of brokers."""

import json
from contextlib import ExitStack
from urllib.request import urlopen

from fleetlens_broker.address import BrokerAddress
from support.command import Running
from support.faults import SendingUnit, audit
from support.links import connected
from support.programs import eventually, free_port, program
from support.servers import Server


def backend(folder, url, webhook, brokers, **options):
    named = [word for broker in brokers for word in ("--broker", broker)]
    words = [
        "--data",
        folder,
        "--database",
        url,
        "--notify",
        webhook.url,
        "--alert-wait",
        0,
        "--no-dashboard",
    ]
    return Running("serve", *named, *words, **options)


def test_a_standby_takes_over_from_a_killed_backend_and_nothing_is_lost(
    tmp_path, postgres, mosquitto, webhook
):
    url = postgres.new_database()
    with (
        backend(tmp_path / "first", url, webhook, [mosquitto.url]) as first,
        backend(tmp_path / "second", url, webhook, [mosquitto.url], until="Standby") as second,
        SendingUnit("unit", tmp_path, mosquitto.url) as sending_unit,
    ):
        eventually(lambda: webhook.posts)
        assert "Ready" not in second.output
        first.kill()
        second.wait_for("Ready")
        sending_unit.save_more(30)
        audit([sending_unit], url, webhook)


def nats_cluster(folder):
    """Three nodes, as docs/deploying.md configures them."""
    routes = [free_port() for _ in range(3)]
    for number, route in enumerate(routes):
        mqtt, monitor = free_port(), free_port()
        config = {
            "server_name": f"node{number}",
            "listen": "127.0.0.1:-1",
            "http": f"127.0.0.1:{monitor}",
            "jetstream": {"store_dir": str(folder / f"node{number}")},
            "mqtt": {"listen": f"127.0.0.1:{mqtt}"},
            "cluster": {
                "name": "fleet",
                "listen": f"127.0.0.1:{route}",
                "routes": [f"nats://127.0.0.1:{port}" for port in routes],
            },
        }
        path = folder / f"node{number}.conf"
        path.write_text(json.dumps(config, indent=1))
        node = Server([program("nats-server"), "-c", path], mqtt)
        node.address, node.monitor = BrokerAddress("127.0.0.1", mqtt), f"http://127.0.0.1:{monitor}"
        yield node


def has_leader(node):
    return json.load(urlopen(f"{node.monitor}/jsz")).get("meta_cluster", {}).get("leader")


def test_a_nats_cluster_loses_a_node_and_no_reading(tmp_path, webhook):
    url = f"sqlite:///{tmp_path}/fleet.db"
    with ExitStack() as stack:
        nodes = [stack.enter_context(node) for node in nats_cluster(tmp_path)]
        eventually(lambda: all(map(has_leader, nodes)), 60)
        with connected(nodes[0].address):  # the first client makes the cluster create its MQTT streams
            pass
        brokers = [str(node.address) for node in nodes]
        stack.enter_context(backend(tmp_path, url, webhook, brokers))
        sending_units = [
            stack.enter_context(SendingUnit(f"unit-{n}", tmp_path, *brokers[n:], *brokers[:n]))
            for n in range(2)
        ]
        eventually(lambda: len(webhook.posts) >= 2, 60)
        nodes[0].kill()  # the backend's, and one unit's
        sending_units[0].save_more(30)
        audit(sending_units, url, webhook)
