"""The broker that needs no set-up. It has no accounts, so it listens on loopback alone.

Run as `python -m fleetlens_broker.hosting.embedded PORT`.
"""

import asyncio
import logging
import sys

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker

from fleetlens_broker.address import LOOPBACK


class _PacedReader(StreamReaderAdapter):  # type: ignore[misc]
    """Lets amqtt pass each message on before it reads the next packet.

    From Python 3.12 its reader never yields while bytes are waiting, so it meets a client's
    DISCONNECT first and discards what that client has just published, even at QoS 1.
    """

    async def read(self, n: int = -1) -> bytes:
        for _ in range(2):  # a packet is three reads or more, and its delivery four turns of the loop
            await asyncio.sleep(0)
        return bytes(await super().read(n))


async def _serve(port: int) -> None:
    broker = Broker(
        {
            "listeners": {"default": {"type": "external", "bind": LOOPBACK}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()

    async def welcome(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await broker.external_connected(_PacedReader(reader), StreamWriterAdapter(writer), "default")

    server = await asyncio.start_server(welcome, LOOPBACK, port)
    await server.serve_forever()  # it holds nothing worth saving, so SIGTERM may simply end it


if __name__ == "__main__":
    logging.disable(logging.ERROR)  # amqtt logs a traceback for each client that drops
    asyncio.run(_serve(int(sys.argv[1])))
