"""Sending one message to one Apprise address, and speaking of addresses without their secrets."""

import hashlib
import logging
import re
import threading
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fleetlens_core.errors import FleetlensError

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

# Payloads and plain webhooks give no meaning to any character, and their host is no secret.
# Elsewhere the place of the host often holds a token.
_PLAIN = re.compile(r"(?:mailto|json|xml|form)s?://(?:[^/?]*@)?([\w.-]+(?::\d+)?(?=[/?]|\Z))?", re.I)
_complaint = threading.local()  # Apprise's last warning in this thread


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    jpeg: bytes | None = None


def check_address(url: str) -> None:
    """Refuse an address that Apprise cannot use. The first call loads its plugins, which is slow."""
    if _service(url) is None:
        raise FleetlensError(
            f"The address {channel_name(url)} is not one that Apprise can use. Write it like "
            "mailtos://USER:PASSWORD@HOST?to=ADDRESS, ntfys://HOST/TOPIC or, for a webhook, jsons://HOST/PATH."
        )


def channel_name(url: str) -> str:
    """An address as it may be shown: its kind, and a mark that tells it from others of that kind."""
    scheme = re.match(r"[A-Za-z][A-Za-z0-9]{1,19}://", url)
    plain = _PLAIN.match(url)
    # An @ further on may mean a password with a slash in it, whose start would pass for the host.
    host = f"{plain[1]}/" if plain and plain[1] and "@" not in url[plain.end() :].partition("?")[0] else ""
    return f"{scheme[0] if scheme else ''}{host}...{hashlib.sha256(url.encode()).hexdigest()[:4]}"


def warm_up() -> None:
    """Load Apprise now, and not while the first alert waits."""
    _service("json://localhost")


def send(url: str, message: Message) -> str | None:
    """Send and wait. Returns why it failed, or None."""
    from apprise import NotifyFormat, NotifyType
    from apprise.attachment.memory import AttachMemory

    # A new one each time: they are not safe to share, and a used one sleeps for seconds between messages.
    service = _service(url)
    if service is None:
        return "Apprise cannot use this address."
    title, body = message.title, message.body
    if not _PLAIN.match(url):
        title, body = _defused(title), _defused(body)
    picture = None
    if message.jpeg and service.attachment_support:
        picture = AttachMemory(content=message.jpeg, name="coil.jpg", mimetype="image/jpeg")
    _complaint.text = "The service did not accept the message."
    try:
        if service.notify(
            body, title, notify_type=NotifyType.WARNING, body_format=NotifyFormat.TEXT, attach=picture
        ):
            return None
    except Exception as error:  # a fault in one of a hundred plugins must not stop the other channels
        return f"Apprise failed with {type(error).__name__}."
    return _without_secrets(_complaint.text, url)


def _defused(text: str) -> str:
    """Break the mentions and links that chat services find even in plain text."""
    text = re.sub(r"@(?=\w)", "@\u200b", text).replace("](", "] (")
    return text.replace("<", "\u2039").replace(">", "\u203a")


def _without_secrets(text: str, url: str) -> str:
    name, pieces = channel_name(url), re.findall(r"[^:/?&=@#,]{3,}", url)
    for piece in sorted({*pieces, *map(unquote, pieces)}, key=len, reverse=True):
        if piece not in name:
            text = text.replace(piece, "...")
    return " ".join(text.replace("\0", "").split())[:200]


def _intercept(record: logging.LogRecord) -> bool:
    """Apprise's log is its only account of a failure, but it can quote an address, so none gets out."""
    _complaint.text = record.getMessage()
    return False


@cache
def _asset() -> "AppriseAsset":
    from apprise import AppriseAsset

    logger = logging.getLogger("apprise")
    logger.setLevel(logging.WARNING)
    logger.addFilter(_intercept)
    # Without the blanks, chat services would fetch Apprise's icons from the internet.
    return AppriseAsset(
        app_id="Fleetlens", app_desc="Fleetlens", app_url="", image_url_mask="", image_url_logo=""
    )


def _service(url: str) -> "NotifyBase | None":
    from apprise import Apprise

    try:
        return Apprise.instantiate(url, asset=_asset())
    except ValueError:  # from urllib, such as for an unclosed bracket
        return None
