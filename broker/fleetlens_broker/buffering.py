"""A socket that stands between paho and the network, and carries QoS 0 messages past it.

paho keeps the session: connecting, subscribing, keepalives. But it spends ten times longer on a small
message than the backend takes to store it, and a QoS 0 PUBLISH is only a length, a topic and a payload
(MQTT 3.1.1, section 3.3).
"""

import socket
import ssl
from typing import NamedTuple

LONGEST_PACKET = 2**20  # the rest of a longer one is skipped; what is left is still too long for any reader

_PUBLISH, _RETAIN = 0x30, 0x01
_READ_BYTES = 256 * 1024
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False  # a replay from the broker's memory, so no sign of life


class BufferedSocket:
    """Offers paho the few socket methods that it uses. Its owner calls `fill` and `flush`."""

    def __init__(self, inner: socket.socket) -> None:
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._inner = inner
        self._partial = b""
        self._to_skip = 0
        self.for_paho = bytearray()
        self.unsent = bytearray()
        self.drained = True  # the last read found nothing more
        self.fileno = inner.fileno
        self.setblocking = inner.setblocking
        self.close = inner.close

    def recv(self, size: int) -> bytes:
        if not self.for_paho:
            raise BlockingIOError
        data = bytes(self.for_paho[:size])
        del self.for_paho[:size]
        return data

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def publish(self, topic: str, payload: bytes) -> None:
        self.unsent += publish_packet(topic, payload)

    def flush(self) -> None:
        """Write as much as the network takes now."""
        try:
            while self.unsent:
                del self.unsent[: self._inner.send(self.unsent)]
        except _WOULD_BLOCK:
            pass

    def fill(self, inbox: list[Message]) -> int:
        """Read once, and return how many bytes came. Raises OSError when the connection is over."""
        try:
            data = self._inner.recv(_READ_BYTES)
        except _WOULD_BLOCK:
            self.drained = True
            return 0
        if not data:
            raise ConnectionResetError
        self.drained = False
        skipped = min(self._to_skip, len(data))
        self._to_skip -= skipped
        self._partial = self._split(self._partial + data[skipped:], inbox)
        return len(data)

    def _split(self, data: bytes, inbox: list[Message]) -> bytes:
        """Hand out the whole packets, and return what is left."""
        start, size, make = 0, len(data), tuple.__new__
        while start + 1 < size:
            length, body = data[start + 1], start + 2
            if length > 127:
                length, shift = length & 127, 7
                while body < size and data[body] > 127:
                    length, body, shift = length | (data[body] & 127) << shift, body + 1, shift + 7
                    if shift > 21:
                        raise ConnectionAbortedError("not MQTT")
                if body == size:
                    break
                length, body = length | data[body] << shift, body + 1
            end = body + length
            if end > size:
                if size - body < LONGEST_PACKET:
                    break
                self._to_skip, end = end - size, size
            kind = data[start]
            if kind | _RETAIN == _PUBLISH | _RETAIN and length >= 2:
                payload = body + 2 + (data[body] << 8 | data[body + 1])
                topic = data[body + 2 : payload].decode("utf-8", "replace")
                inbox.append(make(Message, (topic, data[payload:end], kind != _PUBLISH)))
            else:
                self.for_paho += data[start:end]
            start = end
        return data[start:]


def publish_packet(topic: str, payload: bytes) -> bytes:
    name = topic.encode()
    head, length = [_PUBLISH], 2 + len(name) + len(payload)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    head += length, len(name) >> 8, len(name) & 255
    return b"".join((bytes(head), name, payload))
