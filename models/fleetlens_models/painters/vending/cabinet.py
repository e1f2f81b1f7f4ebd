"""Trays of coils and packets, in machines of every sort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import FAR, Canvas, between, clouds, tint
from fleetlens_models.painters.vending.fittings import (
    Kicker,
    draw_dividers,
    draw_kicker,
    draw_rail,
    draw_rod,
    random_kicker,
)
from fleetlens_models.painters.vending.packets import Kind, draw_packet
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.painters.vending.wire import Finish, Helix, Metal, cast_shadow, draw_wire, random_finish
from fleetlens_models.spiral.geometry import Circle


@dataclass(frozen=True)
class Machine:
    """What all the slots in one picture share. Lengths are in coil radii."""

    finish: Finish
    gauge: float
    pitch: float
    distance: float
    vanishing: tuple[float, float]
    spacing: float  # between neighbouring coils
    kinds: tuple[Kind | None, ...]  # what a slot may hold
    wall: float  # brightness of the cabinet
    twins: bool = False  # coils are in pairs, wound opposite ways, and each pair holds one bag
    dividers: bool = False  # their front edges stand before the later turns
    snug: bool = False  # the dividers are so close that the front turn passes behind them too
    lip: float = 0  # how much the trays' fronts are raised
    kicker: Kicker | None = None
    tidy: bool = False  # tips stand clear, and neither stray edges nor bright packets hide the wire


@dataclass(frozen=True)
class Slot:
    circle: Circle
    tip_degrees: float | None  # None leaves the coil out


def random_machine(rng: Generator, middle: Circle) -> Machine:
    """Any machine, from a camera at arm's length or across the room."""
    metals: tuple[Metal, ...] = ("steel", "black", "gloss", "white")
    loads: tuple[tuple[Kind | None, ...], ...] = (
        ("bag",),
        ("bar",),
        ("box",),
        ("drink",),
        ("bar", "box", None, None),
    )
    kinds = loads[rng.choice(5, p=[0.44, 0.16, 0.13, 0.16, 0.11])]
    twins = kinds == ("bag",) and rng.random() < 0.45
    close = rng.random() < (0.5 if "box" in kinds else 0.12)
    distance = between(rng, 3.5, 9) if close else between(rng, 9, 40)
    askew = rng.normal((0, -0.04), 0.19).clip(-0.48, 0.48) * distance * middle.radius
    metal = metals[rng.choice(4, p=[0.48, 0.14, 0.31, 0.07])]
    dark_walls = rng.random() < (0.35 if metal == "black" else 0.68)
    finish = random_finish(rng, metal)
    return Machine(
        finish=replace(
            finish,
            ball=finish.ball * tint(rng, 0.2 if rng.random() < 0.1 else 0),
            lit_turns=rng.uniform(0.5, 1.1) * (rng.random() < 0.5),
            shadows=1.3 * (rng.random() < (0.6 if metal == "gloss" else 0.3)),
        ),
        gauge=between(rng, 0.028, 0.072),
        pitch=between(rng, 0.9, 2) if kinds == ("drink",) else between(rng, 0.38, 1.4),
        distance=distance,
        vanishing=(middle.x + float(askew[0]), middle.y + float(askew[1])),
        spacing=rng.uniform(2.9, 4) if kinds == ("bag",) and not twins else between(rng, 2.08, 2.8),
        kinds=kinds,
        wall=between(rng, 0.02, 0.12) if dark_walls else between(rng, 0.14, 0.6),
        twins=twins,
        dividers=rng.random() < 0.55,
        snug=rng.random() < (0.7 if twins else 0.35),
        lip=rng.uniform(0.05, 0.4) if rng.random() < 0.25 else 0,
        kicker=random_kicker(rng) if rng.random() < 0.25 else None,
    )


def draw_cabinet(
    canvas: Canvas, rng: Generator, stock: Stock, machine: Machine, trays: Sequence[Sequence[Slot]]
) -> None:
    """Paint trays from the lowest up. The tips change nothing but the wire and its shadow."""
    wall = machine.wall * np.exp(0.25 * clouds(rng, canvas.width, canvas.height, 3))
    canvas.colour[:] = wall[..., None] * tint(rng, 0.06)
    light = (rng.normal(0, 0.22), rng.normal(0.25, 0.2))
    dark, soft = rng.uniform(0, 0.8), between(rng, 0.008, 0.06)
    for tray in reversed(trays):
        helices = [_helix(rng, machine, slot) for slot in tray]
        if machine.twins:
            winding = helices[0].winding
            helices = [replace(helix, winding=winding * (-1) ** n) for n, helix in enumerate(helices)]
        _draw_floor(canvas, rng, machine, helices)
        if not machine.tidy:
            _roughen(canvas, rng)
            _draw_clutter(canvas, rng, tray[0].circle.radius, len(tray))
        _draw_goods(canvas, rng, stock, machine, helices)
        fitted = [helix for slot, helix in zip(tray, helices, strict=True) if slot.tip_degrees is not None]
        for helix in fitted:
            cast_shadow(canvas, helix, light, dark, soft)
        for helix in fitted:
            draw_wire(canvas, rng, helix, machine.finish)
            if machine.kicker:
                draw_kicker(canvas, rng, helix, machine.kicker)
        if not machine.tidy and rng.random() < 0.15:
            draw_rod(canvas, rng, tray[0].circle)
        draw_rail(canvas, rng, [slot.circle for slot in tray], machine.spacing, machine.wall, machine.lip)


def _draw_goods(canvas: Canvas, rng: Generator, stock: Stock, machine: Machine, helices: list[Helix]) -> None:
    step = 2 if machine.twins else 1
    for first, own in zip(range(0, len(helices), step), rng.spawn(len(helices)), strict=False):
        helix, *twin = helices[first : first + step]
        if machine.dividers and not machine.snug:
            sides = np.array([-0.5, len(twin) + 0.5]) * machine.spacing + own.normal(0, 0.1)
            draw_dividers(canvas, own, helix, sides.tolist(), machine.wall)
        if kind := machine.kinds[own.integers(len(machine.kinds))]:
            brightness = 0.55 if machine.tidy else between(own, 0.45, 1.25)
            stiff = not machine.tidy and own.random() < (0.55 if kind == "box" else 0.85)
            draw_packet(canvas, own, stock, helix, kind, brightness, *twin, stiff=stiff)
        if machine.dividers and machine.snug:
            left, right = own.uniform(0.85, 1.15, 2)
            draw_dividers(canvas, own, helix, [-left, len(twin) * machine.spacing + right], machine.wall)


def _helix(rng: Generator, machine: Machine, slot: Slot) -> Helix:
    sag = rng.normal(0, 0.02, 2) * machine.distance * slot.circle.radius
    hook = rng.uniform(-0.25, 0.1) if rng.random() < 0.1 else rng.normal(0, 0.015)
    helix = Helix(
        circle=slot.circle,
        tip_degrees=slot.tip_degrees or 0,
        winding=1 if rng.random() < 0.5 else -1,
        pitch=machine.pitch,
        gauge=machine.gauge,
        turns=rng.uniform(5, 11) if None in machine.kinds else rng.uniform(2.5, 6),
        distance=machine.distance,
        vanishing=(machine.vanishing[0] + float(sag[0]), machine.vanishing[1] + float(sag[1])),
        hook=hook,
        warp=(rng.uniform(0, 0.035), rng.uniform(0, 7)),
    )
    if not machine.tidy:
        return helix
    # As if seen from close by and nearly head on, so that the tip stands clear of the next turn.
    x, y, _ = slot.circle
    nearly_ahead = (x + 0.1 * (machine.vanishing[0] - x), y + 0.1 * (machine.vanishing[1] - y))
    return replace(helix, distance=6, vanishing=nearly_ahead, hook=0.06, warp=(0, 0))


def _draw_floor(canvas: Canvas, rng: Generator, machine: Machine, helices: Sequence[Helix]) -> None:
    floor, divider = machine.wall * between(rng, 0.4, 1.6), machine.wall * between(rng, 0.4, 2)
    edge, rise = machine.wall * between(rng, 1, 2.5) + rng.uniform(0, 0.1), rng.uniform(-0.5, 0.5)
    far, shrink = np.array(machine.vanishing), machine.distance / (machine.distance + 8)
    for helix in helices:
        x, y, radius = helix.circle
        left, right = x - machine.spacing * radius / 2, x + machine.spacing * radius / 2
        bottom, top = y + 1.08 * radius, y + rise * radius
        for start, end, shade in (
            ((left, bottom), (right, bottom), floor),
            ((left, top), (left, bottom), divider),
            ((right, top), (right, bottom), divider),
        ):
            near = np.array([start, end])
            canvas.fill([*near, *(far + (near[::-1] - far) * shrink)], shade)
        for side in (left, right):
            canvas.box(side - 0.015 * radius, top, side + 0.015 * radius, bottom, edge)


def _roughen(canvas: Canvas, rng: Generator) -> None:
    """Dust and textured paint, on whatever is still bare."""
    if rng.random() < 0.3:
        grain = rng.standard_normal(canvas.depth.shape, np.float32) * rng.uniform(0.05, 0.25)
        patches = (clouds(rng, canvas.width, canvas.height, 4) > 0) & (canvas.depth == FAR)
        canvas.colour *= np.exp(grain * patches)[..., None]


def _draw_clutter(canvas: Canvas, rng: Generator, radius: float, slots: int) -> None:
    """Brackets, screws and bright edges."""
    for _ in range(rng.poisson(1.5 * slots)):
        start = rng.random(2) * (canvas.width, canvas.height)
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.06)
        end = start + between(rng, 0.04, 1.8) * radius * np.array([np.cos(angle), np.sin(angle)])
        shade, thickness = [between(rng, 0.08, 0.8)] * 3, max(round(between(rng, 0.01, 0.08) * radius), 1)
        cv2.line(canvas.colour, start.astype(int).tolist(), end.astype(int).tolist(), shade, thickness)
