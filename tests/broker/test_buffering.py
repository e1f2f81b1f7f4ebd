import socket
from contextlib import contextmanager

from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.publish import multiple

from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.buffering import LONGEST_PACKET, BufferedSocket, Message, publish_packet
from fleetlens_broker.link import Link
from support.links import connected, receive
from support.programs import eventually

PINGRESP = b"\xd0\x00"
BORDERS = [0, 1, 124, 125, 16_380, 16_381]  # with the topic "t", where the length gains a byte


@contextmanager
def socket_pair():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as far,
    ):
        near, _ = server.accept()
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with near:
            yield BufferedSocket(near), far


@given(st.lists(st.sampled_from(BORDERS), max_size=5), st.lists(st.integers(1, 6), max_size=60))
def test_messages_come_out_whole_however_the_bytes_are_cut(sizes, cuts):
    stream = b"".join(publish_packet("t", b"\xff" * size) + PINGRESP for size in sizes)
    inbox = []
    with socket_pair() as (wire, far):
        while stream:
            cut = cuts.pop() if cuts else 16_385
            piece, stream = stream[:cut], stream[cut:]
            far.sendall(piece)
            received = 0
            while received < len(piece):
                received += wire.fill(inbox)
    assert inbox == [Message("t", b"\xff" * size) for size in sizes]
    assert wire.for_paho == PINGRESP * len(sizes)


def test_what_we_frame_and_what_paho_frames_pass_through_mosquitto_alike(mosquitto):
    payloads = [b"x" * size for size in [*BORDERS, 300_000]]
    with connected(mosquitto.address, "t") as link:
        multiple([("t", payload) for payload in payloads], "127.0.0.1", mosquitto.port)
        assert [m.payload for m in receive(link, len(payloads))] == payloads
        for payload in payloads:
            link.publish("t", payload)
        assert [m.payload for m in receive(link, len(payloads))] == payloads


def test_a_huge_message_is_cut_short_and_the_next_one_is_unharmed(mosquitto):
    with connected(mosquitto.address, "t") as link:
        link.publish("t", b"x" * 1_900_000)
        link.publish("t", b"next")
        huge, following = receive(link, 2)
    assert LONGEST_PACKET - 10 < len(huge.payload) < 1_900_000
    assert following.payload == b"next"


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
