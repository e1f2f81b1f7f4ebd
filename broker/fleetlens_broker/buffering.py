"""A socket that spares paho its system calls.

Left alone, paho reads each packet in three calls or more and writes each in one. With small
messages that is a large part of the backend's time.
"""

import io
import socket
import ssl

_READ_BYTES = 256 * 1024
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
