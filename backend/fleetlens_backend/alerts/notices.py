"""An address's queue of notices: sending its digests, and recording what became of them."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, func

from fleetlens_backend.alerts import channels
from fleetlens_backend.alerts.channels import Outcome
from fleetlens_backend.alerts.delivery import Senders, retries
from fleetlens_backend.alerts.digests import Digest, backlogs, next_digests
from fleetlens_backend.alerts.recipients import LOG, Address, Directory
from fleetlens_backend.store.bulk import Rows
from fleetlens_backend.store.tables.alerts import addresses, notices

# A crash repeats whatever was being sent, so an address gets one message at a time unless it is swamped.
SWAMPED, AT_ONCE_WHEN_SWAMPED = 100, 16
AT_ONCE_IN_LOG = 200
RATE_BESIDE_INGEST = 135  # messages a second to one address, while ingest needs the processor
REPEAT_SECONDS = (10, 600)  # before each repeat of a message that may have arrived; then there is no other

log = logging.getLogger(__name__)

_ENDED = Rows(notices, "id state ended_at")


class NoticeQueue:
    def __init__(self, address: Address, backlog: int, public_url: str | None) -> None:
        self.key, self.name = address.id, f"{address.recipient} at {address.channel}"
        self._address, self._public_url = address, public_url
        swamped = backlog > SWAMPED
        self._at_once = AT_ONCE_IN_LOG if address is LOG else AT_ONCE_WHEN_SWAMPED if swamped else 1
        # Ending a turn now and then lets the worker see a changed address or a grown backlog.
        self._turn_ends = time.monotonic() + (30 if swamped else 0.25)
        self._has_sent = False

    def send_some(self, senders: Senders, failing: bool) -> Outcome | None:
        if self._has_sent and time.monotonic() > self._turn_ends:
            return None
        self._has_sent = True
        with senders.read() as connection:
            most = 1 if failing else self._at_once
            digests = next_digests(connection, self._address, most, self._public_url, time.time())
        if not digests:
            return None
        with senders.giving_way(0 if self._address is LOG else len(digests) / RATE_BESIDE_INGEST):
            outcomes = list(zip(digests, self._send(senders, digests), strict=True))
            senders.record(lambda connection: record(connection, self._address.id, outcomes, time.time()))
        if failing and not any(digest.message for digest in digests):
            return None
        return next((outcome for _, outcome in outcomes if outcome.error), Outcome())

    def _send(self, senders: Senders, digests: list[Digest]) -> list[Outcome]:
        if self._address is LOG:
            for message in filter(None, (digest.message for digest in digests)):
                log.warning("Alert: %s. %s", message.title, message.body.replace("\n", " | "))
            return [Outcome()] * len(digests)
        url, submit = self._address.url, senders.process.submit
        answers = [
            each.message and submit(channels.send, url, each.message, each.reached) for each in digests
        ]
        return [answer.result() if answer else Outcome() for answer in answers]


def notice_queues(connection: Connection, public_url: str | None, now: float) -> list[NoticeQueue]:
    """One for each address that has something ready and may be disturbed."""
    if not (waiting := backlogs(connection, now)):
        return []
    by_id = Directory(connection).by_id
    return [
        NoticeQueue(by_id[address_id], count, public_url)
        for address_id, count in waiting.items()
        if not by_id[address_id].is_quiet(now)
    ]


def record(
    connection: Connection, address_id: int, outcomes: Sequence[tuple[Digest, Outcome]], now: float
) -> None:
    """Note each digest as sent, or as failed."""
    ended = [(each, "withdrawn", now) for digest, _ in outcomes for each in digest.outdated]
    ended += [(each.id, "sent", now) for digest, got in outcomes if not got.error for each in digest.told]
    failed = [(each, got) for digest, got in outcomes if got.error for each in digest.told]
    if failed:
        one_notice = notices.update().where(notices.c.id == bindparam("notice"))
        connection.execute(one_notice, [_after_failure(each, got, now) for each, got in failed])
    last_tries = (each for each, got in failed if got.may_have_arrived and each.doubts >= len(REPEAT_SECONDS))
    _ENDED.update(connection, ended + [(each.id, "unconfirmed", now) for each in last_tries])
    if errors := [got.error for digest, got in outcomes if digest.message]:
        record_health(connection, addresses, address_id, next(filter(None, errors), None), now)


def record_health(connection: Connection, table: Table, row_id: int, error: str | None, now: float) -> None:
    """Note whether an address, or a receiver of events, is failing."""
    its = table.update().where(table.c.id == row_id)
    if error:
        connection.execute(its.values(error=error, failing_since=func.coalesce(table.c.failing_since, now)))
    else:
        connection.execute(its.where(table.c.error.is_not(None)).values(error=None, failing_since=None))


def _after_failure(notice: Row[Any], outcome: Outcome, now: float) -> dict[str, object]:
    wait = 0.0  # where nobody was reached, the whole address waits instead
    if outcome.may_have_arrived:
        wait = REPEAT_SECONDS[min(notice.doubts, len(REPEAT_SECONDS) - 1)]
    elif outcome.reached:
        wait = retries().wait_after(notice.attempts)
    return {
        "notice": notice.id,
        "attempts": notice.attempts + 1,
        "doubts": notice.doubts + outcome.may_have_arrived,
        "reached": " ".join(sorted({*notice.reached.split(), *outcome.reached})),
        "not_before": now + wait if wait else None,
    }
