"""Posting events to a receiver, signed as Standard Webhooks asks."""

import base64
import binascii
import hmac
import secrets
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from fleetlens_backend.alerts.channels import ANSWER_SECONDS, Outcome, channel_name, redirected
from fleetlens_core.errors import FleetlensError

CONNECT_SECONDS = 10.0
BATCH_SECONDS = 1.0  # then its progress is recorded, which bounds what a crash repeats
SECRET_PREFIX, SECRET_BYTES = "whsec_", 24


def check_receiver(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise FleetlensError(f"--events {channel_name(url)} must look like https://HOST/PATH.")


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(SECRET_BYTES)).decode()


def key_of(secret: str) -> bytes:
    try:
        if key := base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True):
            return key
    except (binascii.Error, ValueError):
        pass
    raise FleetlensError(f"--events-secret must be {SECRET_PREFIX} and then base64.")


def signed_headers(secret: str, event_id: str, body: bytes, now: float) -> dict[str, str]:
    stamp = str(int(now))
    signature = hmac.digest(key_of(secret), f"{event_id}.{stamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "user-agent": "Fleetlens",
        "webhook-id": event_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def post_events(url: str, secret: str, bodies: Sequence[tuple[str, bytes]]) -> Outcome:
    """Post in order until one fails or time is up. `reached` holds the ids of those that were taken."""
    import requests

    taken: set[str] = set()
    error, ends = None, time.monotonic() + BATCH_SECONDS
    with requests.Session() as session:
        for event_id, body in bodies:
            headers = signed_headers(secret, event_id, body, time.time())
            try:
                answer = session.post(
                    url,
                    body,
                    headers=headers,
                    timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
                    allow_redirects=False,
                )
            except requests.RequestException as failure:  # its text would quote the address
                error = f"It could not be reached, or gave no answer ({type(failure).__name__})."
                break
            if not 200 <= (status := answer.status_code) < 300:
                error = redirected(status) if answer.is_redirect else f"It answers {status}."
                break
            taken.add(event_id)
            if time.monotonic() > ends:
                break
    return Outcome(error, frozenset(taken))
