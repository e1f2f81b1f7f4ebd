"""The words of the trade: placements, grades and turns."""

from collections.abc import Iterable
from typing import Final, Literal, get_args

Task = Literal["spiral", "mango"]
UnitKind = Literal["handheld", "mounted", "line"]
Side = Literal["left", "right"]
Placement = Literal["Up", "Right", "Down", "Left"]
Grade = Literal["A", "B", "C", "D", "E"]
Maturity = Literal["immature", "partial", "mature"]
Appearance = Literal["first", "second", "third"]
CoilLabel = Literal[Placement, "Unsure"]
MangoLabel = Literal[Grade, "Unsure"]

UNSURE: Final = "Unsure"
NO_TURN = "No turn needed"
PLACEMENTS: tuple[Placement, ...] = get_args(Placement)  # clockwise from 12 o'clock
GRADES: tuple[Grade, ...] = get_args(Grade)
MATURITIES: tuple[Maturity, ...] = get_args(Maturity)
APPEARANCES: tuple[Appearance, ...] = get_args(Appearance)
DEFAULT_RISKY: frozenset[Placement] = frozenset({"Down"})

GRADE_WORDS: dict[str, str] = {
    "A": "First class",
    "B": "Second class",
    "C": "Third class",
    "D": "Immature",
    "E": "Partly mature",
    UNSURE: "Unsure",
}

_MIRRORED: dict[CoilLabel, CoilLabel] = {"Left": "Right", "Right": "Left"}


def placement_at(tip_degrees: float) -> Placement:
    """The placement, as seen, of a tip that lies this far clockwise from 12 o'clock."""
    return PLACEMENTS[int((tip_degrees + 45) // 90) % 4]


def middle_of(placement: Placement) -> int:
    """The angle in the middle of a placement, as seen."""
    return 90 * PLACEMENTS.index(placement)


def degrees_apart(first: float, second: float) -> float:
    """The smaller angle between two directions."""
    return abs((first - second + 180) % 360 - 180)


def label_for_side(label: CoilLabel, side: Side) -> CoilLabel:
    """Swap Left and Right for a left coil. The swap is its own inverse."""
    return _MIRRORED.get(label, label) if side == "left" else label


def turn_words(
    turn: int, unit: str = " degrees", ways: tuple[str, str] = ("clockwise", "counter-clockwise")
) -> str:
    """Such as "140 degrees clockwise"."""
    return f"{abs(turn)}{unit} {ways[turn < 0]}"


def seen_angle(label: str | None, side: str, tip_degrees: float | None = None) -> float | None:
    """Where the eye would see a tip. With no angle it is the middle of the placement, not mirrored."""
    if tip_degrees is not None or label not in PLACEMENTS:
        return tip_degrees
    seen = label_for_side(label, "left" if side == "left" else "right")
    return next(middle_of(placement) for placement in PLACEMENTS if placement == seen)


def grade_of(maturity: Maturity, appearance: Appearance) -> Grade:
    """A heavy blemish outweighs everything; after that, unripeness outweighs a light one."""
    if appearance == "third":
        return "C"
    if maturity != "mature":
        return "D" if maturity == "immature" else "E"
    return "A" if appearance == "first" else "B"


def coil_name(slot: str, side: str) -> str:
    """What people call a coil. Most slots have only the right one, so that side goes unsaid."""
    return f"{slot} left" if side == "left" else slot


def counted(count: int, thing: str) -> str:
    """Such as "1 coil" or "1,200 coils"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def some_of(things: Iterable[object], most: int = 8) -> str:
    """Such as "A1, A2 and 5 more"."""
    words = list(map(str, things))
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
