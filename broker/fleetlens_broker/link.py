"""One MQTT connection that keeps itself up. The only paho code.

Everything travels at QoS 0 on a clean session: receipts, not the broker, say what has arrived.
"""

import contextlib
import logging
import secrets
import selectors
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fleetlens_broker.address import BrokerAddress
from fleetlens_broker.buffering import BufferedSocket
from fleetlens_core.backoff import Backoff
from fleetlens_core.errors import FleetlensError

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.25
HANDSHAKE_SECONDS = 10.0
STEADY_SECONDS = 10.0  # a connection that lasts this long resets the backoff
MAX_UNSENT_BYTES = 32 * 2**20

_UNAVAILABLE = "it is unavailable for now"  # which is no fault of the account's
_UNANSWERED = "it hung up without an answer, as one does that wants a certain client certificate or id"


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False  # a replay from the broker's memory, so no sign of life


Fields = tuple[str, bytes, bool]  # of a Message


class _Client(Client):
    """paho, reading through a buffer and delivering into a list. It rests on paho 2.2's private methods."""

    wire: BufferedSocket
    inbox: list[Fields]

    def _create_socket(self) -> Any:
        self.wire = BufferedSocket(super()._create_socket())  # type: ignore[arg-type]
        self._sock_recv = self.wire.recv  # type: ignore[method-assign, assignment]
        return self.wire

    def _handle_on_message(self, message: MQTTMessage) -> None:
        # paho's own takes two locks and searches for topic callbacks, of which we have none.
        try:
            self.inbox.append((message.topic, bytes(message.payload), message.retain))
        except UnicodeDecodeError:
            return  # a topic that is not text names no unit

    def take_buffered(self, most: int) -> None:
        """Deliver the plain messages that follow the packet that paho has just finished."""
        if not self._in_packet["command"]:
            self.inbox += self.wire.take_publishes(most - len(self.inbox))


class Link:
    """Connects, reconnects and moves between brokers, all inside `poll`.

    One thread owns a link; others may only call `wake` and read `ready` and `error`.
    """

    def __init__(
        self,
        brokers: Sequence[BrokerAddress],
        subscriptions: Sequence[str],
        *,
        will: Callable[[str], Message] | None = None,
        keepalive: int = 30,
        longest_retry: float = 30.0,
    ) -> None:
        """`will` makes the last will for each new connection, given that connection's name."""
        self.ready = False  # connected and subscribed
        self.connection = ""  # random for each connection
        self.error: str | None = None  # why it is not ready
        self.refused = False  # the broker turned our account down, or we its certificate
        self._brokers = list(brokers)
        self._subscriptions = list(subscriptions)
        self._will = will
        self._keepalive = keepalive
        self._backoff = Backoff(FIRST_RETRY_SECONDS, longest_retry, jitter=(0.5, 1))
        self._client: _Client | None = None
        self._descriptor = -1
        self._rejection: str | None = None
        self._failures = 0
        self._retry_at = self._opened_at = 0.0
        self._selector = selectors.DefaultSelector()
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._selector.register(self._alarm, selectors.EVENT_READ)

    @property
    def broker(self) -> BrokerAddress:
        """The broker in use, or the next to be tried."""
        return self._brokers[0]

    def poll(self, timeout: float, **limits: int) -> list[Message]:
        """Send what is waiting, and return the messages that have come. Waits up to `timeout` for one.

        It may return early with none, as when the link comes up or `wake` is called.
        """
        return list(map(Message._make, self.poll_fields(timeout, **limits)))

    def poll_fields(self, timeout: float, *, most: int = 10_000, most_bytes: int = 8 * 2**20) -> list[Fields]:
        """The same as plain tuples, which are quicker to make and to unpack."""
        if self._client is None and time.monotonic() >= self._retry_at:
            self._connect()
        self.flush()
        if (client := self._client) is None:
            self._wait(min(timeout, self._retry_at - time.monotonic()))
            return []
        if client.wire.drained:
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if client.wire.unsent else 0)
            self._selector.modify(self._descriptor, events)
            self._wait(min(timeout, 1.0))  # keepalives are due on time whatever the caller asks
        self._read(client, most, most_bytes)
        messages, client.inbox = client.inbox, []
        return messages

    def publish(self, topic: str, payload: bytes) -> bool:
        """Queue a message for the next `poll` or `flush`. False if the link cannot take it."""
        if self._client is None or not self.ready or len(self._client.wire.unsent) > MAX_UNSENT_BYTES:
            return False
        return not self._client.publish(topic, payload).rc

    def flush(self) -> None:
        if self._client is not None:
            self._client.loop_write()  # paho holds back what was sent from a callback
            try:
                self._client.wire.flush()
            except OSError as error:
                self._lose(self._client, f"the connection broke ({error.strerror or error})")

    def wake(self) -> None:
        """Make a waiting `poll` return."""
        with contextlib.suppress(OSError):
            self._bell.send(b"!")

    def close(self) -> None:
        """Leave in good order, so that the broker discards the will."""
        if (client := self._client) is not None:
            client.disconnect()
        self._client, self.ready = None, False
        self._selector.close()
        self._alarm.close()
        self._bell.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self) -> None:
        broker = self.broker
        self.connection = secrets.token_hex(8)
        self._opened_at = time.monotonic()
        self._rejection = None
        client_id = broker.client_id or f"fl{self.connection}"
        client = _Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.inbox = []
        client.on_socket_close = self._on_socket_close
        client.username_pw_set(broker.username, broker.password)
        if self._will:
            will = self._will(self.connection)
            client.will_set(will.topic, will.payload)
        try:
            if broker.tls:
                client.tls_set_context(broker.tls_context())
            client.connect(broker.host, broker.port, self._keepalive)
        except ssl.SSLCertVerificationError as error:
            self._drop(f"its certificate is not trusted ({error.verify_message})", refused=True)
        except FleetlensError as error:
            self._drop(str(error), refused=True)
        except (OSError, ValueError) as error:
            self._drop(f"cannot connect ({getattr(error, 'strerror', None) or error})")
        else:
            self._client = client
            self._descriptor = client.wire.fileno()
            self._selector.register(self._descriptor, selectors.EVENT_READ)

    def _wait(self, timeout: float) -> None:
        for key, _ in self._selector.select(max(timeout, 0)):
            if key.fileobj is self._alarm:
                self._alarm.recv(4096)

    def _read(self, client: _Client, most: int, most_bytes: int) -> None:
        wire, inbox, read = client.wire, client.inbox, client.loop_read
        most_bytes += wire.received
        while not (failed := read()):
            client.take_buffered(most)
            if wire.drained or len(inbox) >= most or wire.received > most_bytes:
                break
        if self._rejection:
            self._drop(self._rejection, refused=self._rejection != _UNAVAILABLE)
        elif failed or client.loop_misc() or client.socket() is None:
            self._lose(client, "the connection was lost")
        elif not self.ready and time.monotonic() > self._opened_at + HANDSHAKE_SECONDS:
            self._drop("it does not answer as an MQTT broker")

    def _lose(self, client: _Client, reason: str) -> None:
        self._drop(_UNANSWERED if self.broker.tls and not client.wire.received else reason)

    def _drop(self, reason: str, *, refused: bool = False) -> None:
        if self._client is not None:
            self._selector.unregister(self._descriptor)
            self._client.wire.close()
        error = f"{self.broker}: {reason}"
        if error != self.error:
            log.warning("Broker %s", error)
        # Clones evict each other as fast as they connect, so only a lasting connection earns a quick retry.
        steady = self.ready and time.monotonic() > self._opened_at + STEADY_SECONDS
        self._failures = 0 if steady else self._failures + 1
        self._retry_at = time.monotonic() + self._backoff.wait_after(self._failures // len(self._brokers))
        self._client, self.ready, self.error, self.refused = None, False, error, refused
        self._brokers.append(self._brokers.pop(0))

    def _on_connect(
        self, client: Client, _data: object, _flags: object, reason: ReasonCode, _props: object
    ) -> None:
        if reason == "Server unavailable":
            self._rejection = _UNAVAILABLE
        elif reason == "Client identifier not valid":
            self._rejection = "it refused the client id"
        elif reason.is_failure:
            self._rejection = f"it refused the account ({reason})"
        elif self._subscriptions:
            client.subscribe([(name, 0) for name in self._subscriptions])
        else:
            self._come_up()

    def _on_subscribe(
        self, _client: Client, _data: object, _mid: int, reasons: list[ReasonCode], _props: object
    ) -> None:
        if any(reason.is_failure for reason in reasons):
            self._rejection = "it refused the subscription"
        else:
            self._come_up()

    def _come_up(self) -> None:
        if self.error:
            log.info("Broker %s: connected", self.broker)
        self.ready, self.error, self.refused = True, None, False

    def _on_socket_close(self, _client: Client, _data: object, wire: Any) -> None:
        # paho closes as soon as it has written DISCONNECT, which is still in our buffer.
        with contextlib.suppress(OSError):
            wire.flush()
