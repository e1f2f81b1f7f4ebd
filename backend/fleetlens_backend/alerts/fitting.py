"""A message, and how it is shortened for a channel with little room."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

SMS_LETTERS = 160
SMS_WIDE_LETTERS = 70  # one letter outside GSM's alphabet makes every letter cost 16 bits

_GSM = re.compile(r"[\n\r -_a-~£¥èéùìòÇØøÅåΔΦΓΛΩΠΨΣΘΞÆæßÉ¤¡ÄÖÑÜ§¿äöñüà€]*")
_GSM_DOUBLE = re.compile(r"[\[\]\\^{|}~€]")


@dataclass(frozen=True)
class Brief:
    """The least that someone can act on, as one line."""

    name: str  # cut only when nothing else is left to drop
    items: tuple[str, ...]  # dropped from the end, all but the first
    links: tuple[str, ...] = ()  # the better first; a later one is shorter
    more: int = 0  # items that were never worded
    prefix: str = ""

    def wordings(self) -> Iterator[str]:
        """From the fullest to the barest, each with the whole name."""
        for link in self.links or ("",):
            for count in range(len(self.items), 0, -1):
                yield self._line(self.name, count, link)

    def cut_wordings(self) -> Iterator[str]:
        """With less and less of the name's middle, since machines differ at either end."""
        link = min(self.links, key=len, default="")
        for kept in range(len(self.name) // 2 - 1, 0, -1):
            yield self._line(f"{self.name[:kept]}..{self.name[-kept:]}", 1, link)

    def _line(self, name: str, count: int, link: str) -> str:
        rest = len(self.items) - count + self.more
        items = [*self.items[:count], *[f"+{rest} more"] * (rest > 0)]
        return f"{self.prefix}{name}: {'; '.join(items)} {link}".strip()


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    jpeg: bytes | None = None
    brief: Brief | None = None


def is_one_sms(text: str) -> bool:
    if _GSM.fullmatch(text):
        return len(text) + len(_GSM_DOUBLE.findall(text)) <= SMS_LETTERS
    return len(text.encode("utf-16-le")) <= 2 * SMS_WIDE_LETTERS


def shortened(brief: Brief, room: int, size: Callable[[str], int]) -> str:
    """The fullest wording that fits. Past any cutting, it is better sent too long than without its link."""
    whole = list(brief.wordings())
    choices = whole
    if room <= SMS_LETTERS:
        # A wide text that no single SMS holds travels in parts, so it is kept to the fewest.
        choices = [*filter(is_one_sms, whole), min(whole, key=len)]
    choices = [*choices, *brief.cut_wordings()]
    return next((text for text in choices if size(text) <= room), min(whole, key=len))
