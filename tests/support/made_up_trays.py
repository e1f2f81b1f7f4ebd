"""Made-up cabinets, and the rings that a locator might find in a phone's photo of one."""

import math
from dataclasses import dataclass

import numpy as np

from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.trays.matching import Part, Place, match_trays
from fleetlens_models.spiral.trays.rows import find_rows, find_view

WIDTH, HEIGHT, FOCAL = 3000, 4000, 2900
# A slot's coils: each one's side, its middle in columns from the slot's left, and its radius.
NARROW, WIDE = [("right", 0.5, 0.45)], [("right", 1.0, 0.65)]
DOUBLE = [("left", 0.52, 0.45), ("right", 1.48, 0.45)]


@dataclass
class Cabinet:
    columns: int
    trays: list  # each a list of coils: side, x, y and radius, in columns

    def __post_init__(self):
        self.sides = [[coil[0] for coil in tray] for tray in self.trays]


def cabinet(rng, kinds=None, columns=None):
    columns = columns or int(rng.choice([6, 8, 10, 10]))
    kinds = kinds or rng.choice(
        ["narrow", "wide", "double", "mixed"], rng.integers(4, 8), p=[0.4, 0.25, 0.25, 0.1]
    )
    trays, floor = [], 0.0
    for kind in kinds:
        floor += rng.uniform(2.1, 2.9)
        coils, x = [], 0
        while x < columns:
            slot = {"narrow": NARROW, "wide": WIDE, "double": DOUBLE}.get(kind)
            slot = slot or [NARROW, WIDE, DOUBLE][rng.integers(3) if x + 1 < columns else 0]
            coils += [(side, x + middle, floor - radius, radius) for side, middle, radius in slot]
            x += 1 if slot is NARROW else 2
        trays.append(coils)
    return Cabinet(columns, trays)


def photograph(rng, machine, shown=None, *, missed=0.0, strays=0, tilt=1.0, zoom=1.0, aside=0.0, without=()):
    """Rings, and the true place of each or None. The photo is aimed at the trays `shown`."""
    shown = shown or range(len(machine.trays))
    top, bottom = machine.trays[shown[0]][0][2] - 2.0, machine.trays[shown[-1]][0][2] + 1.2
    whole = len(shown) == len(machine.trays)
    height = HEIGHT if whole else round(WIDTH * (bottom - top) / (machine.columns * 1.25))
    distance = FOCAL * max(machine.columns * 1.25 / WIDTH, (bottom - top) / height) / zoom
    distance *= rng.uniform(1.15, 1.5) if whole else 1
    yaw, pitch, roll = np.radians(rng.uniform(-1, 1, 3) * (28, 20, 18)) * tilt
    turn = _turn(roll, 0, 1) @ _turn(pitch, 1, 2) @ _turn(yaw, 0, 2)
    aim = (machine.columns * (0.5 + aside), (top + bottom) / 2)

    rings = [
        (Place(number, position), x, y, radius)
        for number, tray in enumerate(machine.trays)
        for position, (_, x, y, radius) in enumerate(tray)
        if rng.random() >= missed and (number, position) not in without
    ]
    for _ in range(strays):
        _, x, y, radius = machine.trays[rng.integers(len(machine.trays))][0]
        reflection = (-x - rng.uniform(0.2, 0.8), y)
        logo = (rng.uniform(0, machine.columns), y - rng.uniform(0.8, 1.4))
        button = (machine.columns + rng.uniform(1.5, 4), rng.uniform(top, bottom))
        rings.append((None, *[reflection, logo, button][rng.integers(3)], radius * rng.uniform(0.8, 1.1)))
    circles, truth = [], []
    for place, x, y, radius in rings:
        x, y = np.array([x, y]) - aim + rng.normal(0, 0.1 * radius, 2)
        right, down, away = turn @ (x, y, 0)
        scale = FOCAL / (distance + away)
        size = radius * scale * math.sqrt(turn[2, 2]) * rng.lognormal(0, 0.07)
        circle = Circle(WIDTH / 2 + right * scale, height / 2 + down * scale, size)
        inside = min(circle.x, circle.y, WIDTH - circle.x, height - circle.y) > 0.6 * size
        if inside and all(
            math.dist(circle[:2], other[:2]) > 0.7 * (size + other.radius) for other in circles
        ):
            circles.append(circle)
            truth.append(place)
    looks = np.array(
        [np.random.default_rng(place or (99, n)).normal(size=48) for n, place in enumerate(truth)]
    )
    looks = looks.reshape(-1, 48) + rng.normal(0, 0.4, (len(truth), 48))
    rows = find_rows(circles, find_view(circles, WIDTH, height))
    return Part(rows, looks / np.linalg.norm(looks, axis=1, keepdims=True), {}), truth


def outcome(machine, *photos):
    """Counts of coils surely placed right, of rings surely placed wrong, and of coils shown."""
    right = wrong = 0
    for matches, (_, truth) in zip(
        match_trays([part for part, _ in photos], machine.sides), photos, strict=True
    ):
        for find, place in (item for match in matches if match.sure for item in match.places.items()):
            right += truth[find] == place
            wrong += truth[find] != place
    return np.array([right, wrong, sum(place is not None for _, truth in photos for place in truth)])


def _turn(angle, first, second):
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[first, second], matrix[second, first] = -math.sin(angle), math.sin(angle)
    return matrix
