"""Addresses as options give them, and keeping each part's port for it."""

import contextlib
import errno
import os
import socket
import sys
from urllib.parse import urlsplit

from fleetlens_core.errors import FleetlensError

_reserved: dict[str, socket.socket] = {}  # by option


def split_address(text: str, option: str) -> tuple[str, int | None]:
    """HOST or HOST:PORT. An IPv6 address needs brackets only beside a port."""
    bare_ipv6 = text.count(":") > 1 and "[" not in text and "/" not in text
    with contextlib.suppress(ValueError):
        parts = urlsplit(f"//[{text}]" if bare_ipv6 else f"//{text.strip()}")
        if parts.hostname and not parts.path:
            return parts.hostname, parts.port
    raise FleetlensError(f"{option}: {text!r} is not HOST or HOST:PORT")


def reachable(host: str) -> str:
    """An address at which this machine reaches a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def reserve_port(host: str, port: int, option: str) -> int:
    """Make sure that a part can listen there, now and after a restart. Port 0 asks for any free one."""
    for other, holder in _reserved.items():
        if other != option and holder.getsockname()[:2] == (host, port):
            raise FleetlensError(f"{other} and {option} both name port {port}; change one")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as trial:
            address = trial.getsockname()
        if sys.platform == "linux":
            # It hands out no port that is bound, and lets a server bind one on which nobody listens.
            holder = socket.socket(family)
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(address)
            if earlier := _reserved.get(option):
                earlier.close()
            _reserved[option] = holder
    except OverflowError:
        raise FleetlensError(f"{option}: {port} is not a port number") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise FleetlensError(f"port {port} is in use; choose another with {option}") from None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host name"
        raise FleetlensError(f"cannot listen on {host} port {port}: {reason}") from None
    return int(address[1])
