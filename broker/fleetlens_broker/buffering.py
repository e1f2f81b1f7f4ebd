"""A socket that spares paho its system calls.

Left alone, paho reads each packet in three calls or more and writes each in one. With small
messages that is a large part of the backend's time.
"""

import io
import socket
import ssl

_READ_BYTES = 256 * 1024
_LIVE_PUBLISH = 0x30  # the first byte of a message at QoS 0 that is not retained
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BufferedSocket:
    """Offers paho the few socket methods that it uses. Its owner calls `flush`."""

    def __init__(self, inner: socket.socket) -> None:
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._inner = inner
        self._incoming = io.BytesIO()
        self.unsent = bytearray()
        self.received = 0  # bytes so far
        self.drained = True  # the last read found nothing more
        self.fileno = inner.fileno
        self.setblocking = inner.setblocking
        self.close = inner.close

    def recv(self, size: int) -> bytes:
        if data := self._incoming.read(size):
            return data
        try:
            fresh = self._inner.recv(_READ_BYTES)
        except _WOULD_BLOCK:
            self.drained = True
            raise BlockingIOError from None
        self._incoming, self.drained = io.BytesIO(fresh), False
        self.received += len(fresh)
        return self._incoming.read(size)

    def take_publishes(self, most: int) -> list[tuple[str, bytes, bool]]:
        """The fields of each small, whole, live QoS 0 message that is next in the buffer.

        paho takes ten times as long over each. It gets every other packet, malformed ones included.
        """
        data, start = self._incoming.getvalue(), self._incoming.tell()
        found, size = [], len(data)
        for _ in range(most):
            if start + 5 > size or data[start] != _LIVE_PUBLISH:
                break
            length, body = data[start + 1], start + 2
            if length > 127:
                if data[body] > 127:
                    break
                length, body = length - 128 + (data[body] << 7), body + 1
            payload, end = body + 2 + data[body + 1], body + length
            if data[body] or not body + 2 < payload <= end <= size:
                break
            found.append((data[body + 2 : payload].decode("utf-8", "replace"), data[payload:end], False))
            start = end
        self._incoming.seek(start)
        return found

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def flush(self) -> None:
        """Write as much as the network takes now."""
        try:
            while self.unsent:
                del self.unsent[: self._inner.send(self.unsent)]
        except _WOULD_BLOCK:
            pass
