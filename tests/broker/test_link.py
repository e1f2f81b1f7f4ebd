from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.link import Link, Message
from support.links import connected, receive
from support.programs import eventually, free_port
from support.servers import Mosquitto


def test_a_burst_of_small_and_large_messages_arrives_whole_and_in_order(mosquitto):
    payloads = [bytes([n % 256]) * size for n in range(100) for size in (0, 1, 200, 70_000)]
    with connected(mosquitto.address, "a/#") as link:
        assert all(link.publish("a/b", payload) for payload in payloads)
        assert [message.payload for message in receive(link, len(payloads))] == payloads


def test_a_link_moves_to_the_next_broker_and_subscribes_again(mosquitto, tmp_path):
    with Mosquitto(tmp_path) as spare, Link([mosquitto.address, spare.address], ["a"]) as link:
        eventually(lambda: link.poll(0.05) or link.ready)
        mosquitto.kill()
        eventually(lambda: link.poll(0.05) or (link.ready and link.broker == spare.address))
        link.publish("a", b"here")
        assert receive(link) == [Message("a", b"here")]


def test_an_orderly_close_sends_what_was_queued_and_no_will(mosquitto):
    with connected(mosquitto.address, "a") as listener:
        with connected(mosquitto.address, will=lambda _: Message("a", b"will")) as leaver:
            leaver.publish("a", b"goodbye")
        assert receive(listener) == [Message("a", b"goodbye")]
        listener.publish("a", b"later")
        assert receive(listener) == [Message("a", b"later")]


def test_a_link_with_no_broker_says_why_and_takes_no_message():
    with Link([BrokerAddress("127.0.0.1", free_port())], []) as link:
        assert link.poll(0) == []
        assert "Connection refused" in link.error
        assert not link.publish("a", b"")
