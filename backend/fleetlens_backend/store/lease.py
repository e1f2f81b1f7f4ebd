"""The right to serve a database, which one backend holds at a time."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from filelock import Timeout

from fleetlens_backend.store.database import LEASE_KEY, Database
from fleetlens_core.errors import FleetlensError

# PostgreSQL takes the lease from a holder that has not renewed it for this long: frozen, or cut off.
LEASE_SECONDS = 5.0


class AlreadyServing(FleetlensError):  # noqa: N818
    """Another process holds the lease."""


class LeaseLost(FleetlensError):  # noqa: N818
    """Another backend has taken over, so this one must stop acting."""


class Lease:
    def __init__(self, renew: Callable[[], object] = lambda: None) -> None:
        self.holder = secrets.token_hex(8)
        self.renew = renew  # raises DatabaseUnavailable once the lease is gone


@contextmanager
def serving(database: Database, *, expiring: bool = False) -> Iterator[Lease]:
    """Hold the lease, or raise AlreadyServing. Whoever asks for `expiring` must renew it every second."""
    refusal = AlreadyServing(f"a Fleetlens server is already running on {database}: stop it first")
    with ExitStack() as stack:
        if database.is_sqlite:
            try:
                # The short wait outlasts anyone who holds it only to answer `is_served`.
                stack.enter_context(database.lock_file("serve").acquire(0.5))
            except Timeout:
                raise refusal from None
            yield Lease()
            return
        with database.explained():
            connection = database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            stack.callback(connection.close)
            stack.callback(connection.invalidate)  # the lock ends with the session
            if not connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({LEASE_KEY})").scalar():
                raise refusal
            if expiring:
                connection.exec_driver_sql(f"SET idle_session_timeout = {LEASE_SECONDS * 1000:.0f}")
        session = connection.connection.cursor()  # unlike `connection`, it never reconnects

        def renew() -> None:
            with database.explained():
                session.execute("SELECT 1")

        yield Lease(renew)
