"""What comes between a coil and its picture: light, glass, fingers, the lens and the sensor."""

import cv2
import numpy as np
from numpy.random import Generator

from fleetlens_models.painters.vending.canvas import Canvas, between, clouds, stencil, tint
from fleetlens_models.painters.vending.prints import Stock
from fleetlens_models.pictures import Picture, encode_jpeg


def develop(canvas: Canvas) -> Picture:
    """The picture that a perfect camera would take."""
    return np.clip(canvas.colour * 255, 0, 255).astype(np.uint8)


def light_unevenly(canvas: Canvas, rng: Generator, stock: Stock) -> None:
    """Anything from blown out to dim, with the haze and reflections of a glass door."""
    size = (canvas.width, canvas.height)
    exposure = between(rng, *((0.75, 1.35), (1.3, 2.6), (0.2, 0.7))[rng.choice(3, p=[0.62, 0.16, 0.22])])
    exposure = min(exposure, 0.75 / max(float(canvas.colour[::8, ::8].mean()), 0.01))  # as a camera would
    slope = np.linspace(0.5, -0.5, canvas.height, dtype=np.float32)[:, None] * rng.normal(0.3, 0.5)
    light = np.exp(slope + rng.uniform(0, 0.35) * clouds(rng, *size, 3)) * exposure
    canvas.colour *= cv2.merge([light * channel for channel in tint(rng, 0.05)])
    if rng.random() < 0.5:
        haze = np.exp(0.4 * clouds(rng, *size, 2)) * (between(rng, 0.03, 0.33) * min(exposure, 1.5))
        canvas.colour += cv2.merge([haze * channel for channel in tint(rng, 0.2)])
    if rng.random() < 0.15:
        room = cv2.resize(cv2.resize(stock.print(rng), (40, 40)), size)
        canvas.colour += room * np.float32(rng.uniform(0, 0.15) * exposure / 255)
    if rng.random() < 0.2:  # blinds, lamps and door frames, mirrored as streaks
        cells = (int(rng.integers(8, 40)), int(rng.integers(2, 5)))[:: rng.choice([-1, 1])]
        streaks = cv2.resize(rng.standard_normal(cells, np.float32), size, interpolation=cv2.INTER_CUBIC)
        canvas.colour += (np.maximum(streaks, 0) ** 2 * between(rng, 0.008, 0.06) * exposure)[..., None]


def photograph(canvas: Canvas, rng: Generator, softest: float) -> Picture:
    """Develop with a real camera's faults, blurring by at most `softest` pixels."""
    if rng.random() < 0.4:
        _even_out(canvas, rng)
    picture = develop(canvas)
    distant = rng.random() < 0.2
    if distant:  # it has fewer pixels, so each of the faults below is larger against the wire
        shrink = rng.uniform(0.5, 0.85) ** (softest / 1.5)
        picture = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    elif rng.random() < 0.45:
        picture = cv2.GaussianBlur(picture, (0, 0), between(rng, 0.35, softest))
    grain = rng.standard_normal(picture.shape[:2], np.float32) * between(rng, 0.5, 6)
    picture = cv2.add(picture, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.15:  # a phone smooths its noise away
        picture = cv2.medianBlur(picture, 3)
    if rng.random() < 0.45:
        sharpen = rng.uniform(0.3, 1.3)
        soft = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.7, 1.6))
        picture = cv2.addWeighted(picture, 1 + sharpen, soft, -sharpen, 0)
    if rng.random() < 0.4:
        packed = np.frombuffer(encode_jpeg(picture, int(rng.integers(45, 95))), np.uint8)
        picture = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return cv2.resize(picture, (canvas.width, canvas.height)) if distant else picture


def _even_out(canvas: Canvas, rng: Generator) -> None:
    """A phone lifts each dark region and holds back each bright one."""
    brightness = cv2.resize(canvas.colour, None, fx=0.125, fy=0.125, interpolation=cv2.INTER_AREA).max(axis=2)
    around = cv2.GaussianBlur(np.maximum(brightness, 0), (0, 0), between(rng, 1, 4))
    gain = (rng.uniform(0.45, 0.8) / (around + 0.03)) ** rng.uniform(0.25, 0.7)
    canvas.colour *= cv2.resize(gain, (canvas.width, canvas.height))[..., None]


def reach_in(canvas: Canvas, rng: Generator, spot: tuple[float, float], radius: float) -> None:
    """A hand, bare or gloved, whose fingers cover `spot`."""
    heading = rng.uniform(0, 2 * np.pi)
    ahead, aside = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
    skin = np.array([rng.uniform(0.5, 0.75), rng.uniform(0.7, 0.83), 1], np.float32) * rng.uniform(0.35, 1)
    skin = skin if rng.random() < 0.85 else rng.random(3, np.float32)
    width = rng.uniform(0.35, 0.6) * radius
    knuckle = np.array(spot) - ahead * radius * rng.uniform(0, 1)
    parts = [([knuckle - ahead * 4 * radius, knuckle - ahead * width], width * rng.uniform(2.5, 4))]
    for finger in (-2, -1, 1, 0)[rng.integers(4) :]:
        base = knuckle + aside * width * finger
        end = base + (ahead * rng.uniform(1.2, 1.8) + aside * finger * rng.uniform(0, 0.25)) * radius
        parts.append(([base - ahead * width, end], width))
    if rng.random() < 0.3:  # a fist or a palm
        parts = [([spot - ahead * rng.uniform(0, 2) * radius, np.array(spot)], rng.uniform(1, 2) * radius)]
    roundness, mottle = rng.uniform(0, 0.9), 1 + 0.05 * clouds(rng, canvas.width, canvas.height, 9)
    for path, thickness in parts:
        cover = cv2.GaussianBlur(stencil(mottle.shape, path, thickness), (0, 0), between(rng, 0.5, 2.5))
        shade = 1 - roundness * (1 - cv2.blur(cover, (int(width) + 1,) * 2))
        canvas.blend((shade * mottle)[..., None] * skin, cover)
        canvas.front_turn *= 1 - cover


def dazzle(canvas: Canvas, rng: Generator, spot: tuple[float, float], radius: float) -> None:
    """A reflection on the glass that burns out everything within `radius` of `spot`."""
    y, x = np.ogrid[: canvas.height, : canvas.width]
    turn = rng.uniform(0, np.pi)
    along = ((x - spot[0]) * np.cos(turn) + (y - spot[1]) * np.sin(turn)) / between(rng, 1, 3)
    across = (y - spot[1]) * np.cos(turn) - (x - spot[0]) * np.sin(turn)
    glare = np.exp(1 - np.minimum(np.hypot(along, across) / radius, 4) ** between(rng, 1.2, 6))
    canvas.colour += glare.astype(np.float32)[..., None]
    canvas.front_turn *= glare < 0.9


def smear(canvas: Canvas, rng: Generator, radius: float) -> None:
    """Lose focus, or shake, until no wire can be followed."""
    shaken = rng.random() < 0.35
    blurred = cv2.GaussianBlur(canvas.colour, (0, 0), radius * (0.03 if shaken else between(rng, 0.06, 0.2)))
    if shaken:
        half, turn = int(radius * rng.uniform(0.18, 0.35)), rng.uniform(0, np.pi)
        trail = stencil((2 * half + 1,) * 2, half + half * np.outer([-1, 1], [np.cos(turn), np.sin(turn)]), 1)
        blurred = cv2.filter2D(blurred, -1, trail / trail.sum())
    canvas.colour[:] = blurred
    canvas.front_turn[:] = 0
