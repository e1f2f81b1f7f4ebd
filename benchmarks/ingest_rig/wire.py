"""The least MQTT that a load generator needs, since it shares the processor with what it measures."""

import socket
import struct

_PUBLISH = 0x30


def connect(port: int, name: str, subscriptions: tuple[str, ...] = ()) -> socket.socket:
    """A clean session with no keepalive. The broker's answers are left for the caller to read."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    hello = _packet(0x10, _text("MQTT") + b"\x04\x02\x00\x00" + _text(name))
    for number, wanted in enumerate(subscriptions, 1):
        hello += _packet(0x82, struct.pack("!H", number) + _text(wanted) + b"\x00")
    connection.sendall(hello)
    return connection


def publish_packet(topic: str, payload: bytes) -> bytes:
    return _packet(_PUBLISH, _text(topic) + payload)


class Reader:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._partial = b""

    def messages(self) -> list[tuple[bytes, bytes]]:
        """The topic and payload of each message that has come. It never waits."""
        try:
            fresh = self.connection.recv(2**16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return []
        if not fresh:
            raise ConnectionResetError("the broker hung up")
        data, start, found = self._partial + fresh, 0, []
        while start + 4 <= len(data):  # nothing that we are sent is shorter, or longer than 16 KiB
            length, body = data[start + 1], start + 2
            if length > 127:
                length, body = length & 127 | data[body] << 7, body + 1
            if body + length > len(data):
                break
            if data[start] == _PUBLISH:
                payload = body + 2 + data[body + 1]
                found.append((data[body + 2 : payload], data[payload : body + length]))
            start = body + length
        self._partial = data[start:]
        return found


def _text(text: str) -> bytes:
    return struct.pack("!H", len(text)) + text.encode()


def _packet(kind: int, body: bytes) -> bytes:
    head, length = [kind], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body
