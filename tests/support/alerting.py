"""Reporting faults through real ingest, and seeing who is told of them."""

import asyncio
import email
import email.policy
import json
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from fleetlens_backend.alerts.channels import Outcome
from fleetlens_backend.alerts.digests import backlogs, next_digests
from fleetlens_backend.alerts.handover import hand_over, handovers
from fleetlens_backend.alerts.notices import record
from fleetlens_backend.alerts.queueing import queue
from fleetlens_backend.alerts.recipients import Directory
from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.alerts.worker import Alerter, find_due, find_reminders
from fleetlens_backend.ingest.intake import Intake
from support.programs import free_port


def coil(machine="VM-1", slot="B4", label="Down", **fields):
    return {"kind": "spiral", "machine": machine, "slot": slot, "label": label} | fields


def mango(label="A", line="Line 1", **fields):
    return {"kind": "mango", "line": line, "label": label} | fields


def payload(readings, run=None):
    rows = [{"seq": n, "at": time.time(), "confidence": 0.98} | each for n, each in enumerate(readings, 1)]
    return json.dumps({"run": run or secrets.token_hex(8), "readings": rows}).encode()


def report(database, *readings, unit="unit-1", run=None):
    taken = Intake(database, clock=time.time).take({unit: [payload(readings, run)]})
    assert taken.counts["stored"] == len(readings), taken.receipts


def told(database, after=0.0, **settings):
    """Each recipient and message that a round of alerting `after` seconds from now would send."""
    now, settings, sent = time.time() + after, AlertSettings(**{"wait": 0} | settings), []
    with database.write() as connection:
        if found := handovers(connection):
            hand_over(connection, found, now)
        for find in (find_reminders, find_due):
            queue(connection, find(connection, settings, now), now)
        directory = Directory(connection)
        for address in map(directory.by_id.get, sorted(backlogs(connection, now))):
            if not address.is_quiet(now):
                digests = next_digests(connection, address, 1000, settings.public_url, now)
                record(connection, address.id, [(digest, Outcome()) for digest in digests], now)
                sent += [(address.recipient, digest.message) for digest in digests if digest.message]
    return sent


@contextmanager
def alerting(database, *notify, **settings):
    """A running alerter."""
    alerter, stop = Alerter(database, AlertSettings(notify, **{"wait": 0} | settings)), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(alerter.run, stop)
        try:
            yield alerter
        finally:
            stop.set()
            alerter.wake()
            running.result()


class Mailbox:
    """A loopback SMTP server."""

    def __init__(self):
        port = free_port()
        self.url = f"mailto://127.0.0.1:{port}?from=fleet@example.com&to=route@example.com"
        self.refusing, self.refused, self.mails = False, 0, []
        self.unknown, self.delay = set(), 0
        self._server = Controller(
            self, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=30
        )

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        if address in self.unknown:
            self.refused += 1
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        if self.refusing:
            self.refused += 1
            return "451 Try again later"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        await asyncio.sleep(self.delay)
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()
