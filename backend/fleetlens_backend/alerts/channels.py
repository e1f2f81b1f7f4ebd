"""Sending one message to one Apprise address, and speaking of addresses without their secrets."""

import hashlib
import logging
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from smtplib import SMTPServerDisconnected
from traceback import walk_tb
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fleetlens_backend.alerts.fitting import SMS_LETTERS, Message, is_one_sms, shortened
from fleetlens_core.errors import FleetlensError

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

ANSWER_SECONDS = 30.0  # receivers that start up for each call, or that act before they answer, take long

# Payloads and plain webhooks give no meaning to any character, and their host is no secret.
# Elsewhere the place of the host often holds a token.
_PLAIN = re.compile(r"(?:mailto|json|xml|form)s?://", re.I)
_HOST = re.compile(r"(?:mailto|json|xml|form|http)s?://(?:[^/?]*@)?([\w.-]+(?::\d+)?(?=[/?]|\Z))?", re.I)
_REDIRECT = re.compile(r"(?:error|status|code)\W{1,3}(30[12378])\b", re.I)
_sending = threading.local()  # the `_Report` of what this thread is sending


@dataclass(frozen=True)
class Outcome:
    """What became of one try."""

    error: str | None = None
    reached: frozenset[str] = frozenset()  # a mark for each of the address's recipients that has the message
    may_have_arrived: bool = False  # although it failed


@dataclass
class _Report:
    """What Apprise has let on about one try."""

    reached: frozenset[str]  # before it
    taken: set[str] = field(default_factory=set)
    complaint: str = "The service did not accept the message."
    unanswered: bool = False

    # Plugins ask these two about each recipient. Apprise's own would remember only within one call.
    def is_delivered(self, key: object, per_message: bool = False) -> bool:
        return _mark(repr(key), 12) in self.reached

    def mark_delivered(self, key: object, per_message: bool = False) -> None:
        if type(key) is not object:  # that stands for a piece of the message
            self.taken.add(_mark(repr(key), 12))

    def note(self, record: logging.LogRecord) -> None:
        self.unanswered |= _is_unanswered(sys.exception())
        if record.levelno < logging.WARNING:
            return
        if self.complaint.startswith("SMTP recipient") and record.msg.startswith("Sending email to"):
            self.mark_delivered(next(iter(record.args or [None])))  # the rest of its cc and bcc have it
        self.complaint = record.getMessage()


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
    plain = _HOST.match(url)
    # An @ further on may mean a password with a slash in it, whose start would pass for the host.
    host = f"{plain[1]}/" if plain and plain[1] and "@" not in url[plain.end() :].partition("?")[0] else ""
    return f"{scheme[0] if scheme else ''}{host}...{_mark(url, 4)}"


def warm_up() -> None:
    """Load Apprise now, and not while the first alert waits."""
    _service("json://localhost")


def send(url: str, message: Message, reached: frozenset[str] = frozenset()) -> Outcome:
    """Send and wait, leaving out the recipients that an earlier try has `reached`."""
    outcome = _try(url, message, reached, follow=False)
    if not (outcome.error and (redirect := _REDIRECT.search(outcome.error))):
        return outcome
    if redirect[1] in ("307", "308"):  # the others turn a post into a GET without the message
        return _try(url, message, outcome.reached, follow=True)
    return Outcome(redirected(int(redirect[1])), outcome.reached, may_have_arrived=redirect[1] != "301")


def redirected(status: int) -> str:
    return f"It answers {status}, a redirect. Give the address that it leads to, often the same with TLS."


def _try(url: str, message: Message, reached: frozenset[str], follow: bool) -> Outcome:
    from apprise import NotifyFormat, NotifyType
    from apprise.attachment.memory import AttachMemory

    # A new one each time: they are not safe to share, and a used one sleeps for seconds between messages.
    service = _service(url)
    if service is None:
        return Outcome("Apprise cannot use this address.")
    service.redirects = follow and "redirect=" not in url
    if "rto=" not in url:
        service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
    if url.lower().startswith("mailto") and "cto=" not in url:  # mail has the one timeout for everything
        service.socket_connect_timeout = ANSWER_SECONDS
    report = _sending.report = _Report(reached)
    vars(service).update(is_delivered=report.is_delivered, mark_delivered=report.mark_delivered)
    title, body = _fitted(message, service, str if _PLAIN.match(url) else _defused)
    picture = None
    if message.jpeg and service.attachment_support:
        picture = AttachMemory(content=message.jpeg, name="coil.jpg", mimetype="image/jpeg")
    try:
        if service.notify(
            body, title, notify_type=NotifyType.WARNING, body_format=NotifyFormat.TEXT, attach=picture
        ):
            return Outcome()
    except Exception as error:  # a fault in one of a hundred plugins must not stop the other channels
        report.complaint = f"Apprise failed with {type(error).__name__}."
    why = "It took the message and gave no answer." if report.unanswered else report.complaint
    return Outcome(_without_secrets(why, url), reached | report.taken, report.unanswered)


def _fitted(message: Message, service: "NotifyBase", safe: Callable[[str], str]) -> tuple[str, str]:
    """The title and the body: whole where the channel has room, and else the brief."""
    title, body, room = safe(message.title), safe(message.body), service.body_maxlen

    def size(text: str) -> int:
        return len(safe(text).encode() if service.maxlen_in_bytes else safe(text))

    has_title = service.title_maxlen > 0
    whole = body if has_title and not service.overflow_amalgamate_title else f"{title}\r\n{body}"
    fits = size(whole) <= room and (room > SMS_LETTERS or is_one_sms(whole))
    if 0 < service.body_max_line_count <= whole.count("\n"):
        fits = False
    if has_title:
        title = title[: service.title_maxlen]
    if fits or message.brief is None or service.overflow_mode in ("split", "attach"):
        return title, body
    if not has_title or service.overflow_amalgamate_title:
        title = ""
    return title, safe(shortened(message.brief, room, size))


def _mark(secret: str, length: int) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:length]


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
    if report := getattr(_sending, "report", None):
        report.note(record)
    return False


def _is_unanswered(error: BaseException | None) -> bool:
    """Whether the whole message had left when this happened. Plugins log while they handle it."""
    import requests

    if isinstance(error, requests.ReadTimeout):
        return "handshake" not in str(error.__context__ and error.__context__.__context__)
    if isinstance(error, requests.ConnectionError):
        return "RemoteDisconnected" in repr(error)
    # smtplib reports a late answer to the mail as it does a late greeting, so the place must tell.
    frames = (frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__ if error else None))
    return isinstance(error, SMTPServerDisconnected) and ("data", "getreply") in pairwise(frames)


@cache
def _asset() -> "AppriseAsset":
    from apprise import AppriseAsset

    logger = logging.getLogger("apprise")
    logger.setLevel(logging.DEBUG)  # some failures are told only at this level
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
