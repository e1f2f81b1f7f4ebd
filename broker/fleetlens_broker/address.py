"""Where a broker is, and how to sign in to it."""

import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from fleetlens_core.errors import FleetlensError

LOOPBACK = "127.0.0.1"
PLAIN_PORT, TLS_PORT = 1883, 8883

_PORTS = {"mqtt": PLAIN_PORT, "mqtts": TLS_PORT}


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    authority: str | None = field(default=None, repr=False)  # PEM; without it, the system's authorities
    client_id: str | None = None  # where a broker ties an account to one; otherwise new for each connection
    client_certificate: str | None = None  # the path of a PEM file, for a broker that asks for one
    client_key: str | None = None  # the path of its key, unless the same file holds it

    @classmethod
    def parse(cls, url: str, authority: str | None = None) -> Self:
        # The URL may hold a password, so the message never repeats it.
        problem = FleetlensError(
            "a broker address looks like mqtt://HOST:PORT or mqtts://USER:PASSWORD@HOST:PORT"
            " (percent-encode any / ? # in the password)"
        )
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            raise problem from None
        if (
            parts.scheme not in _PORTS
            or not parts.hostname
            or parts.path.strip("/")
            or parts.query
            or parts.fragment
        ):
            raise problem
        return cls(
            parts.hostname,
            port or _PORTS[parts.scheme],
            parts.scheme == "mqtts",
            unquote(parts.username) if parts.username else None,
            unquote(parts.password) if parts.password else None,
            authority,
        )

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authority)
        if self.authority:
            # Python 3.13 would refuse one made with OpenSSL's defaults, though the user vouches for it.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self.client_certificate:
            try:
                # With no password at all, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.client_certificate, self.client_key, password="")
            except OSError as error:
                files = " and ".join(filter(None, (self.client_certificate, self.client_key)))
                reason = "" if isinstance(error, ssl.SSLError) else f" ({error.strerror})"
                raise FleetlensError(
                    f"{files} must hold a PEM certificate and its key, with no passphrase{reason}"
                ) from None
        return context

    def without_account(self) -> Self:
        return type(self)(self.host, self.port, self.tls, authority=self.authority)

    def url(self) -> str:
        """The URL with its account, for a file that only its owner reads."""
        account = ":".join(quote(part, safe="") for part in (self.username, self.password) if part)
        return str(self).replace("//", f"//{account}@") if account else str(self)

    def __str__(self) -> str:
        """The URL without its account, safe to log."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def parse_brokers(
    urls: Sequence[str],
    authority_file: Path | None,
    client_id: str | None = None,
    certificate: Path | None = None,
    key: Path | None = None,
) -> list[BrokerAddress]:
    """Brokers as the command line names them."""
    authority = None
    if authority_file:
        try:
            authority = authority_file.read_text("ascii", "ignore")  # bundles name their issuers in comments
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=authority)
        except (ssl.SSLError, ValueError) as error:
            raise FleetlensError(f"{authority_file} is not a PEM certificate") from error
    if key and not certificate:
        raise FleetlensError("--broker-key needs --broker-certificate")
    brokers = [
        replace(
            BrokerAddress.parse(url, authority),
            client_id=client_id,
            client_certificate=str(certificate) if certificate else None,
            client_key=str(key) if key else None,
        )
        for url in urls
    ]
    for broker in brokers if certificate else ():
        if not broker.tls:
            raise FleetlensError(f"--broker-certificate needs an mqtts:// address, and {broker} is not one")
        broker.tls_context()
    return brokers
