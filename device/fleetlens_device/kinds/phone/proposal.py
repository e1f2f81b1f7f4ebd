"""The trays to match a scan against: the machine's own, or a proposal for a person to confirm."""

from collections.abc import Sequence
from itertools import islice
from string import ascii_uppercase
from typing import NamedTuple

from fleetlens_core.scanning.layout import Layout, Tray
from fleetlens_core.vocabulary import some_of
from fleetlens_models.spiral.trays.matching import Part, match_trays, propose_trays

_EXPLAINED = 0.8  # of the coils in view, for the slots that units have reported to serve as a list


class Trays(NamedTuple):
    trays: list[Tray]
    proposed: bool
    doubt: str | None = None  # why no row can be sure until a person says so


def choose_trays(layout: Layout, parts: Sequence[Part]) -> Trays:
    if layout.trays and layout.listed:
        return Trays(layout.trays, proposed=False)
    lengths = propose_trays(parts)[: len(ascii_uppercase)]
    if layout.trays and _placed(layout.trays, parts) >= _EXPLAINED * _placed(_lettered(lengths), parts):
        return Trays(layout.trays, proposed=False)
    if layout.trays is None and (layout.listed or len(layout.coils) >= _EXPLAINED * sum(lengths) > 0):
        return _dealt(layout, lengths)
    trays = _lettered(lengths)
    if missing := layout.missing_from(trays):
        doubt = f"{layout.machine} has slots that are not among those proposed: {some_of(missing)}."
        return Trays(trays, True, f"{doubt} Name the slots.")
    return Trays(trays, True)


def paired(tray: Tray, letter: str, double: bool) -> Tray:
    """A proposed tray again, with two coils to each slot or with one."""
    if double:
        return [(f"{letter}{n + 1}", side) for n in range((len(tray) + 1) // 2) for side in ("left", "right")]
    return [(f"{letter}{n + 1}", "right") for n in range(len(tray))]


def _lettered(lengths: Sequence[int]) -> list[Tray]:
    return [
        [(f"{letter}{n + 1}", "right") for n in range(length)]
        for letter, length in zip(ascii_uppercase, lengths, strict=False)
    ]


def _dealt(layout: Layout, lengths: Sequence[int]) -> Trays:
    """A list that does not say where its trays end, cut where the photos show them to."""
    coils = iter((coil.slot, coil.side) for coil in layout.coils)
    trays = [tray for length in lengths if (tray := list(islice(coils, length)))]
    while tray := list(islice(coils, max(lengths, default=10))):
        trays.append(tray)
    if sum(lengths) == len(layout.coils) and all(tray[-1][1] == "right" for tray in trays):
        return Trays(trays, True)
    return Trays(
        trays,
        True,
        f"The list of {layout.machine} has {len(layout.coils)} coils and does not say where its trays end,"
        f" and the photos seem to show {sum(lengths)}. Photograph the whole machine, or name the slots.",
    )


def _placed(trays: Sequence[Tray], parts: Sequence[Part]) -> int:
    matches = match_trays(parts, [[side for _, side in tray] for tray in trays])
    return sum(len(match.places) for theirs in matches for match in theirs)
