"""The grade that a fruit counts as, which a unit and the server must agree on."""

from fleetlens_core.vocabulary import UNSURE, Appearance, MangoLabel, Maturity, grade_of

_MATURITY_OF: dict[str, Maturity] = {"A": "mature", "B": "mature", "D": "immature", "E": "partial"}


def aspects_of(
    label: MangoLabel, maturity: Maturity | None, appearance: Appearance | None
) -> tuple[Maturity, Appearance] | None:
    """What a fruit is graded from, or None if its label must stand. Most labels imply the maturity."""
    maturity = maturity or _MATURITY_OF.get(label)
    return (maturity, appearance) if maturity and appearance and label != UNSURE else None


def graded(
    label: MangoLabel, maturity: Maturity | None, appearance: Appearance | None, *, any_maturity: bool = False
) -> MangoLabel:
    """With `any_maturity` the cultivar is packed green or ripe alike, so only its appearance counts."""
    if (aspects := aspects_of(label, maturity, appearance)) is None:
        return label
    return grade_of("mature" if any_maturity else aspects[0], aspects[1])
