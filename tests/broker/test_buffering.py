import socket

from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.link import Link
from support.links import connected, receive
from support.programs import eventually


def test_messages_smaller_and_larger_than_the_buffer_arrive_whole_and_in_order(mosquitto):
    payloads = [bytes([size % 256]) * size for size in (0, 1, 125, 16_381, 300_000, 5, 1_900_000, 2)]
    with connected(mosquitto.address, "t") as link:
        for payload in payloads:
            link.publish("t", payload)
        assert [message.payload for message in receive(link, len(payloads))] == payloads


def test_a_poll_stops_at_its_limit_and_the_next_goes_on_from_there(mosquitto):
    with connected(mosquitto.address, "t") as link:
        for number in range(50):
            link.publish("t", b"%d" % number)
        polls = []
        eventually(lambda: polls.append(link.poll(0.05, most=7)) or sum(map(len, polls)) == 50)
    assert max(map(len, polls)) <= 7
    assert [int(message.payload) for poll in polls for message in poll] == list(range(50))


def test_a_server_that_is_no_broker_is_reported_and_does_not_crash_the_link():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        Link([BrokerAddress(*server.getsockname())], ["t"]) as link,
    ):
        link.poll(0)
        with server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n" * 9)
            eventually(lambda: link.poll(0.01) or link.error)
        assert not link.ready
