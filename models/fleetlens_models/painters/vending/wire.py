"""A wire helix in perspective, shaded pixel by pixel and hidden by whatever is nearer."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import Canvas, between, clouds, stencil, tint
from fleetlens_models.runtime import Floats
from fleetlens_models.spiral.geometry import Circle

Metal = Literal["steel", "black", "gloss", "white"]  # gloss is black, and seen mostly by its glints

_BALL = 32
_STEP = 0.7  # pixels between samples: close enough to land on every pixel


@dataclass(frozen=True)
class Helix:
    """Lengths are in radii, and places along the wire in turns from the tip."""

    circle: Circle
    tip_degrees: float
    winding: int  # 1 where the wire leaves the tip clockwise, else -1
    pitch: float
    gauge: float  # half the wire's thickness
    turns: float
    distance: float  # of the camera
    vanishing: tuple[float, float]  # the pixel that later turns shrink toward
    hook: float = 0  # how far the tip is bent outward
    warp: tuple[float, float] = (0, 0)  # size and phase of the ring's departure from a circle

    def scale(self, along: Floats) -> Floats:
        return np.asarray(self.distance / (self.distance + along * self.pitch), np.float32)

    def points(self, along: Floats) -> tuple[Floats, Floats]:
        angle = float(np.radians(self.tip_degrees)) + self.winding * 2 * np.pi * along
        bend = self.hook * np.exp(-16 * along) + self.warp[0] * np.sin(11 * along + self.warp[1])
        radius, scale = self.circle.radius * (1 + bend), self.scale(along)
        far_x, far_y = self.vanishing
        x = far_x + (self.circle.x + radius * np.sin(angle) - far_x) * scale
        y = far_y + (self.circle.y - radius * np.cos(angle) - far_y) * scale
        return x.astype(np.float32), y.astype(np.float32)


@dataclass(frozen=True)
class Finish:
    """How the wire takes the light."""

    ball: Floats  # a ball of this metal in this light: wire looks as the ball does where it faces alike
    mirror: float  # how much it shows of the colours behind it
    patchiness: float
    dimming: float  # for each turn of depth
    contact_shade: float  # the depth over which it darkens before it meets a packet
    sparkle: float  # the chance that its cut end catches the light
    top_light: float  # how much brighter its upper arc is
    lit_turns: float = 0  # that lie in the lamp's full light, before any dimming
    shadows: float = 0  # how many fall on a turn, on average


def random_finish(rng: Generator, metal: Metal) -> Finish:
    y, x = np.mgrid[-1 : 1 : _BALL * 1j, -1 : 1 : _BALL * 1j]
    facing = np.sqrt(np.clip(1 - x**2 - y**2, 0.02, 1))
    lit = np.clip(facing + x * rng.normal(0, 0.35) - y * rng.normal(0.35, 0.35), 0, 1.4)
    if metal == "steel":
        room = np.exp(clouds(rng, _BALL, _BALL, int(rng.integers(3, 8))) * rng.uniform(0.1, 0.6))
        ball = between(rng, 0.11, 0.8) * room * (0.12 + lit) ** rng.uniform(0.3, 1.5)
    elif metal == "gloss":
        return _glossy(rng, x, y, lit)
    else:
        level = rng.uniform(0.06, 0.25) if metal == "black" else rng.uniform(0.55, 1)
        ball = level * (0.4 + 0.6 * lit)
    for _ in range(rng.integers(1, 4)):
        across, down = x - rng.normal(0, 0.3), y - rng.normal(-0.25, 0.35)
        lamp = np.exp(-((across / between(rng, 0.15, 0.9)) ** 2) - (down / between(rng, 0.12, 0.4)) ** 2)
        ball += lamp * (rng.uniform(0.1, 0.9) if metal == "steel" else between(rng, 0.01, 0.25))
    return Finish(
        ball=(ball[..., None] * tint(rng, 0.04)).astype(np.float32).reshape(-1, 3),
        mirror=rng.uniform(0.05, 0.9) if metal == "steel" else 0,
        patchiness=rng.uniform(0.05, 0.45) if metal == "steel" else rng.uniform(0, 0.12),
        dimming=between(rng, 0.2, 2.6)
        if metal == "steel" and rng.random() < 0.5
        else between(rng, 0.005, 0.3),
        contact_shade=between(rng, 0.02, 0.3) if rng.random() < 0.45 else 0.001,
        sparkle=0.45 if metal == "steel" else 0.12,
        top_light=rng.normal(0.15, 0.4) if metal == "steel" else rng.normal(0.1, 0.1),
    )


def _glossy(rng: Generator, x: np.ndarray, y: np.ndarray, lit: np.ndarray) -> Finish:
    """Strip lights draw thin lines along the wire, which come and go around the ring."""
    ball = between(rng, 0.015, 0.2) * (0.4 + 0.6 * lit)
    for _ in range(rng.integers(1, 4)):
        line = np.exp(-(((np.hypot(x, y) - rng.uniform(0, 0.75)) / between(rng, 0.12, 0.3)) ** 2))
        facing = np.cos(np.arctan2(y, x) - rng.uniform(0, 2 * np.pi))
        ball += line * np.exp(between(rng, 0.2, 3) * (facing - 1)) * between(rng, 0.15, 1.1)
    return Finish(
        ball=(ball[..., None] * tint(rng, 0.06)).astype(np.float32).reshape(-1, 3),
        mirror=rng.uniform(0, 0.3),
        patchiness=rng.uniform(0.03, 0.35),
        dimming=between(rng, 0.6, 14),
        contact_shade=0.001,
        sparkle=0.25,
        top_light=rng.normal(0.2, 0.4),
    )


def cast_shadow(canvas: Canvas, helix: Helix, light: tuple[float, float], dark: float, soft: float) -> None:
    """Darken the packet with the turns before it. The shadow meets the wire where that sinks in."""
    x, y, radius = helix.circle
    top, left = max(int(y - 1.6 * radius), 0), max(int(x - 1.6 * radius), 0)
    window = np.s_[top : max(int(y + 1.6 * radius), 0), left : max(int(x + 1.6 * radius), 0)]
    depth = canvas.depth[window]
    on_packet = depth < 2 * helix.pitch
    if not on_packet.any():
        return
    packet = float(depth[on_packet].mean())
    along = np.linspace(0, packet / helix.pitch, 48, dtype=np.float32)
    fall = np.outer((packet - along * helix.pitch) * radius, light)
    path = np.column_stack(helix.points(along)) + fall - (left, top)
    shadow = cv2.GaussianBlur(stencil(depth.shape, path, 2.2 * helix.gauge * radius), (0, 0), soft * radius)
    canvas.colour[window] *= (1 - dark * shadow * on_packet)[..., None]


def draw_wire(canvas: Canvas, rng: Generator, helix: Helix, finish: Finish) -> None:
    knots = np.exp(finish.patchiness * rng.standard_normal(32) + rng.normal(0, 0.25 * finish.patchiness))
    flecks = np.where(rng.random(509) < 0.03 * finish.patchiness, 2, 1) * rng.normal(
        1, 0.25 * finish.patchiness, 509
    )
    glint, dull = between(rng, 0.12, 1.2), rng.choice([0, 0, -0.5])
    cut = _Cut(
        roundness=rng.uniform(0.1, 1),
        glint=glint if rng.random() < finish.sparkle else dull,
        glint_across=rng.uniform(-0.5, 0.5),
    )
    glow = rng.uniform(0, 1.2) * (rng.random() < 0.55 * finish.sparkle)
    knots_per_turn = rng.uniform(4, 12)
    step = _STEP / (2 * np.pi * helix.circle.radius * (1 + abs(helix.hook)))
    along = np.arange(-0.015, helix.turns, step, dtype=np.float32)
    light = np.interp(along * knots_per_turn % 31, np.arange(32), knots)
    light *= np.interp(along * 150 % 508, np.arange(509), flecks) * (1 + glow * np.exp(-14 * along))
    faint = rng.uniform(0.05, 0.3) * np.exp(-0.3 * along)  # some light reaches even the later turns
    deep = np.maximum(along - finish.lit_turns, 0) if finish.lit_turns else along
    light *= faint + (1 - faint) * np.exp(-finish.dimming * deep**2 / (0.5 + np.abs(deep)))
    if finish.shadows:
        light *= _shadows(rng, along, finish.shadows)
    x, y = helix.points(along)
    light *= np.exp(finish.top_light * (helix.circle.y - y) / helix.circle.radius)
    ahead_x, ahead_y = np.gradient(x), np.gradient(y)
    length = np.hypot(ahead_x, ahead_y) + 1e-9
    half = helix.gauge * helix.circle.radius * helix.scale(along)
    samples = np.array([x, y, ahead_x / length, ahead_y / length, half, along, light], np.float32)
    samples = samples[:, _maybe_seen(canvas, samples, helix.pitch)]
    # Stretches shorter than a turn never cross themselves, so each can be laid in one go, far to near.
    for stretch in reversed(np.split(samples, np.searchsorted(samples[5], np.arange(0.8, 20, 0.8)), axis=1)):
        if stretch.size:
            _lay(canvas, stretch, helix, finish, cut)


def _shadows(rng: Generator, along: Floats, usual: float) -> Floats:
    """Trays and packets shade stretches of the wire. On a dark wall a glint then ends much as a tip does."""
    light = np.ones_like(along)
    for _ in range(rng.poisson(usual)):
        start, length, edge = rng.uniform(-0.1, 1), between(rng, 0.06, 0.6), between(rng, 0.004, 0.04)
        within = np.clip(np.minimum(along - start, start + length - along) / edge, 0, 1)
        light *= 1 - rng.uniform(0.5, 0.95) * within
    return light


@dataclass(frozen=True)
class _Cut:
    roundness: float
    glint: float
    glint_across: float


def _maybe_seen(canvas: Canvas, samples: Floats, pitch: float) -> np.ndarray:
    x, y, ahead_x, ahead_y, half, along, light = samples
    seen = np.zeros(len(x), bool)
    for side in (-half, half):
        column, row = (x - ahead_y * side).astype(np.intp), (y + ahead_x * side).astype(np.intp)
        inside = (column >= 0) & (column < canvas.width) & (row >= 0) & (row < canvas.height)
        seen |= inside & (canvas.depth.take(row * canvas.width + column, mode="clip") > along * pitch - 0.15)
    return np.asarray(seen & ((light > 0.03) | (along < 1.5)))


def _lay(canvas: Canvas, stretch: Floats, helix: Helix, finish: Finish, cut: _Cut) -> None:
    reach = float(stretch[4].max()) + 0.6
    offsets = np.arange(-reach, reach + _STEP / 2, _STEP, dtype=np.float32)[:, None]
    x, y, ahead_x, ahead_y = stretch[:4]
    columns = np.clip(np.rint(x - ahead_y * offsets), 0, canvas.width - 1)
    rows = np.clip(np.rint(y + ahead_x * offsets), 0, canvas.height - 1)
    pixel = (rows.astype(np.intp) * canvas.width + columns.astype(np.intp)).ravel()
    # Several samples land on each pixel; keep one.
    order, owner = np.arange(len(pixel)), np.empty(canvas.depth.size, np.intp)
    owner[pixel] = order
    kept = order[owner[pixel] == order]
    pixel = pixel[kept]
    x, y, ahead_x, ahead_y, half, along, light = stretch.take(kept % stretch.shape[1], axis=1)
    off_x, off_y = columns.take(kept) - x, rows.take(kept) - y
    aside = off_y * ahead_x - off_x * ahead_y
    across = np.clip(aside / half, -1, 1)
    bulge = np.sqrt(1 - across**2)
    from_tip = along * (2 * np.pi * helix.circle.radius) + off_x * ahead_x + off_y * ahead_y
    clearance = canvas.depth.take(pixel) - (along * helix.pitch - bulge * helix.gauge)
    cover = np.clip(half + 0.5 - np.abs(aside), 0, np.minimum(2 * half, 1))
    cover *= np.clip(from_tip + cut.roundness * half * bulge + 0.5, 0, 1) * np.clip(clearance * 60, 0, 1)

    middle = (_BALL - 1) / 2
    ball_x, ball_y = np.rint(middle * (1 - across * ahead_y)), np.rint(middle * (1 + across * ahead_x))
    light = light * np.clip(0.3 + clearance / finish.contact_shade, 0.3, 1)
    colour = finish.ball.take((ball_y * _BALL + ball_x).astype(np.intp), axis=0) * light[:, None]
    flat = canvas.colour.reshape(-1, 3)
    behind = flat.take(pixel, axis=0)
    colour += (0.7 * behind - 0.5 * colour) * (finish.mirror * (0.3 + 0.7 * across**2))[:, None]
    if cut.glint and stretch[5, 0] < 0.05:
        face = np.exp(-((from_tip / (1.1 * half)) ** 2) - 1.5 * (across - cut.glint_across) ** 2)[:, None]
        colour += cut.glint * face * (colour if cut.glint < 0 else 1)
    flat[pixel] = behind + (colour - behind) * cover[:, None]
    solid = cover > 0.5
    canvas.depth.put(pixel[solid], along[solid] * helix.pitch + 0.05)
    front = canvas.front_turn.reshape(-1)
    front[pixel] += (np.clip(1 - along / 1.6, 0, 1) - front[pixel]) * cover
