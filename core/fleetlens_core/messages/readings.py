"""Readings and receipts: the messages that any device may send and expect."""

from typing import Annotated

from msgspec import Meta, Struct, field

from fleetlens_core.names import MAX_NAME_LENGTH
from fleetlens_core.vocabulary import Appearance, CoilLabel, MangoLabel, Maturity, Side

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
RunId = Annotated[str, Meta(pattern=r"\A[\x20-\x7e]{1,64}\Z")]
Seq = Annotated[int, Meta(ge=1, le=2**53)]
Time = Annotated[float, Meta(ge=0, le=32_503_680_000)]  # up to the year 3000: milliseconds are refused
Share = Annotated[float, Meta(ge=0, le=1)]
Degrees = Annotated[float, Meta(ge=0, le=360)]
Millimetres = Annotated[float, Meta(gt=0, le=1000)]


class _Reading(Struct, tag_field="kind", omit_defaults=True, kw_only=True, gc=False):
    seq: Seq
    at: Time
    confidence: Share
    model: Name | None = None
    time_unsure: bool = False


class SpiralReading(_Reading, tag="spiral", kw_only=True):
    label: CoilLabel
    machine: Name | None = None
    slot: Name | None = None
    side: Side = "right"
    tip_degrees: Degrees | None = None
    by: Name | None = None  # the person who scanned it with a phone

    def __post_init__(self) -> None:
        if (self.machine is None) != (self.slot is None):
            raise ValueError("machine and slot: give both or neither")


class MangoReading(_Reading, tag="mango", kw_only=True):
    label: MangoLabel
    line: Name
    lot: Name | None = None
    maturity: Maturity | None = None
    appearance: Appearance | None = None
    length_mm: Millimetres | None = None
    width_mm: Millimetres | None = None


Reading = SpiralReading | MangoReading


class Batch(Struct, gc=False):
    """One `readings` message. An empty one still gets a receipt, and so tells the time."""

    # A RunId. Its pattern would take as long as a reading, so `decode_readings` checks the letters.
    run: Annotated[str, Meta(min_length=1, max_length=64)]
    readings: list[Reading]


class Rejection(Struct, gc=False):
    seq: int | None  # None where the reading had no usable one
    reason: str


class Receipt(Struct, kw_only=True, omit_defaults=True, gc=False):
    run: str | None  # None where the message was too broken to show one
    now: float
    # msgspec sees no default in a lambda, so these two are sent even when empty.
    stored: list[tuple[int, int]] = field(default_factory=lambda: [])  # noqa: PIE807
    rejected: list[Rejection] = field(default_factory=lambda: [])  # noqa: PIE807
    error: str | None = None
    pictures: list[int] = []  # readings that resolved an incident, whose pictures are wanted
