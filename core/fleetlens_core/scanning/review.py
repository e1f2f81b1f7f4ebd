"""What a scan shows, and what saving it would store."""

from typing import Literal

from msgspec import Struct

from fleetlens_core.scanning.layout import Tray, span_words
from fleetlens_core.vocabulary import CoilLabel, Side, coil_name

# Only the first four are stored. "repeated" is a coil that another of the photos shows as well.
State = Literal["fine", "risky", "fixed", "unsure", "in doubt", "repeated", "left out"]


class Ring(Struct, kw_only=True):
    """Something in a photo that looks like a coil."""

    photo: int
    find: int
    circle: tuple[float, float, float]  # x, y and radius in the photo's preview
    arrow: float | None  # where the preview shows the tip
    state: State = "left out"
    row: int | None = None  # in Review.rows
    slot: str | None = None
    side: Side = "right"
    label: CoilLabel
    tip_degrees: float | None
    confidence: float
    reason: str | None = None  # why it is Unsure
    turn: int | None = None  # where it is risky
    outdated: bool = False  # the server has a newer reading of it

    @property
    def name(self) -> str:
        return coil_name(self.slot, self.side) if self.slot else ""

    @property
    def is_stored(self) -> bool:
        return self.state in ("fine", "risky", "fixed", "unsure")


class SeenRow(Struct):
    photo: int
    number: int  # from 1, down its photo
    coils: Tray  # those that it seems to show
    sure: bool

    @property
    def guess(self) -> str:
        return span_words(self.coils) if self.coils else ""


class ShownPhoto(Struct):
    photo: int
    name: str
    size: tuple[int, int]  # of its preview
    at: float  # the time that its readings take
    is_old: bool


class Review(Struct, kw_only=True):
    scan: str
    machine: str
    photos: list[ShownPhoto]
    rings: list[Ring]  # in the order of the machine's list, with those in no slot last
    rows: list[SeenRow]
    trays: list[Tray]
    proposed: bool  # the trays are not yet the machine's list
    lettered: bool  # they are named A1, A2 and so on, and each can be made double
    unseen: list[str]  # coils of the trays that no photo shows
    notes: list[str]
    saved: Literal["no", "waiting", "yes"] = "no"  # "waiting" is for the backend's receipt

    @property
    def stored(self) -> list[Ring]:
        return [ring for ring in self.rings if ring.is_stored]

    @property
    def new_list(self) -> list[Tray] | None:
        """What saving makes the machine's list. A proposal that is partly in doubt is not kept."""
        return self.trays if self.proposed and all(row.sure for row in self.rows if row.coils) else None
