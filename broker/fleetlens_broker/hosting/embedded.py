"""The broker that needs no set-up. It has no accounts, so it listens on loopback alone.

Run as `python -m fleetlens_broker.hosting.embedded PORT`.
"""

import asyncio
import logging
import sys
from contextlib import closing, suppress

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker

from fleetlens_broker.address import LOOPBACK

_LEVEL_3_1_1 = 4
# Each version's own CONNACK for "unsupported protocol version".
_REFUSALS = {3: ("MQTT 3.1", b"\x20\x02\x00\x01"), 5: ("MQTT 5", b"\x20\x03\x00\x84\x00")}


class _PacedReader(StreamReaderAdapter):  # type: ignore[misc]
    """Lets amqtt pass each message on before it reads the next packet.

    From Python 3.12 its reader never yields while bytes are waiting, so it meets a client's
    DISCONNECT first and discards what that client has just published, even at QoS 1.
    """

    def __init__(self, reader: asyncio.StreamReader, already_read: bytes) -> None:
        super().__init__(reader)
        self._already_read = already_read

    async def read(self, n: int = -1) -> bytes:
        if self._already_read:
            start, self._already_read = self._already_read[:n], self._already_read[n:]
            return start + await self.read(n - len(start)) if len(start) < n else start
        for _ in range(2):  # a packet is three reads or more, and its delivery four turns of the loop
            await asyncio.sleep(0)
        return bytes(await super().read(n))


async def _read_to_protocol_level(reader: asyncio.StreamReader) -> bytes:
    """The start of a CONNECT packet. amqtt would parse all of it first, and hang on that of MQTT 5."""
    opening = await reader.readexactly(2)
    while opening[-1] & 0x80 and len(opening) < 5:  # the packet's length goes on
        opening += await reader.readexactly(1)
    name_length = await reader.readexactly(2)
    return opening + name_length + await reader.readexactly(min(int.from_bytes(name_length), 6) + 1)


async def _refuse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, level: int) -> None:
    protocol, answer = _REFUSALS.get(level, ("another protocol", _REFUSALS[3][1]))
    print(
        f"The embedded broker refused a client that speaks {protocol}."
        " Use MQTT 3.1.1, or serve with --listen, whose broker speaks every version.",
        file=sys.stderr,
    )
    with suppress(OSError), closing(writer):
        writer.write(answer)
        writer.write_eof()
        await asyncio.wait_for(reader.read(2**16), 1)  # closing on unread bytes would cut the answer off


async def _serve(port: int) -> None:
    broker = Broker(
        {
            "listeners": {"default": {"type": "external", "bind": LOOPBACK}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()

    async def welcome(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            opening = await _read_to_protocol_level(reader)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()
            return
        if opening[-1] == _LEVEL_3_1_1:
            await broker.external_connected(
                _PacedReader(reader, opening), StreamWriterAdapter(writer), "default"
            )
        else:
            await _refuse(reader, writer, opening[-1])

    server = await asyncio.start_server(welcome, LOOPBACK, port)
    await server.serve_forever()  # it holds nothing worth saving, so SIGTERM may simply end it


if __name__ == "__main__":
    logging.disable(logging.ERROR)  # amqtt logs a traceback for each client that drops
    asyncio.run(_serve(int(sys.argv[1])))
