"""Turning pictures into batches of strips, never the same twice, and scoring the network on them."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from fleetlens_models.pictures import Picture
from fleetlens_models.spiral.geometry import Circle
from fleetlens_models.spiral.strip import BINS, Form, standardise
from fleetlens_models.training.spiral.scenes import MIDDLE, Scenes

_GREY = np.array([0.114, 0.587, 0.299])
_GAMMAS = [
    (255 * np.linspace(0, 1, 256) ** power).round().astype(np.uint8) for power in (0.7, 0.85, 1.2, 1.4)
]
_TIP_SPREAD = 4.5  # degrees
BIN_DEGREES = (torch.arange(BINS) + 0.5) * (360 / BINS)


@dataclass(frozen=True)
class Batch:
    chosen: torch.Tensor  # which scenes
    strips: torch.Tensor
    tips: torch.Tensor  # degrees, as the strips show them
    verdicts: torch.Tensor
    wires: torch.Tensor  # the fourth channel, where the pictures have one


def draw_batch(
    rng: Generator, form: Form, scenes: Scenes, count: int, circle: Circle = MIDDLE, *, recolour: bool = True
) -> Batch:
    """Some scenes, each turned, mirrored, cropped sloppily and recoloured."""
    chosen = rng.integers(len(scenes.tips), size=count)
    views, mixes = _views(rng, count, circle), colour_mixes(rng, count)
    strips = np.empty((count, 3, *form.ring.shape[:2]), np.float32)
    wires = np.zeros((count, *form.ring.shape[:2]), np.uint8)
    for row, (index, gamma) in enumerate(
        zip(chosen, rng.integers(2 * len(_GAMMAS), size=count), strict=True)
    ):
        strip = _sample(scenes.pictures[index], cv2.transform(form.ring, views[row]))
        if strip.shape[2] == 4:
            wires[row], strip = strip[..., 3], cv2.cvtColor(strip, cv2.COLOR_BGRA2BGR)
        strip = cv2.transform(strip, mixes[row]) if recolour else strip
        strips[row], _ = standardise(cv2.LUT(strip, _GAMMAS[gamma]) if gamma < len(_GAMMAS) else strip)
    return Batch(
        chosen=torch.from_numpy(chosen),
        strips=torch.from_numpy(strips).contiguous(memory_format=torch.channels_last),
        tips=torch.from_numpy(_as_seen(scenes.tips[chosen], views)).float(),
        verdicts=torch.from_numpy(scenes.verdicts[chosen]),
        wires=torch.from_numpy(wires),
    )


def _sample(picture: Picture, places: cv2.typing.MatLike) -> Picture:
    x, y = cv2.split(places)
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _as_seen(tips: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Each tip's angle about its own coil's centre, in a view."""
    ways = np.column_stack([np.sin(np.radians(tips)), -np.cos(np.radians(tips))])
    right, down = np.linalg.solve(views[..., :2], ways[..., None])[..., 0].T
    return np.asarray(np.degrees(np.arctan2(right, -down)) % 360)


def _views(rng: Generator, count: int, circle: Circle) -> np.ndarray:
    """Affine maps from the ring to the picture."""
    turns, mirrors = rng.uniform(0, 2 * np.pi, count), rng.choice([-1, 1], count)
    cos, sin = np.cos(turns), np.sin(turns)
    turned = np.array([[cos * mirrors, -sin], [sin * mirrors, cos]]).transpose(2, 0, 1)
    sloppiness = rng.choice([0.5, 1, 2], (count, 1, 1), p=[0.3, 0.42, 0.28])
    zoom = np.exp((rng.normal(0, 0.05, (count, 1, 1)) * sloppiness).clip(-0.22, 0.18))
    slant = np.eye(2) + rng.normal(0, 0.03, (count, 2, 2)) * sloppiness * [[1, 0.4], [0.4, 1]]
    aside = np.abs(rng.normal(0, 0.07, (count, 1, 1))) * (rng.random((count, 1, 1)) < 0.25)
    slant += aside * [[1, 0], [0, -1]]  # a machine photographed from one side has oval coils
    shift = (rng.normal(0, 0.05, (count, 2, 1)) * sloppiness).clip(-0.22, 0.22)
    centre = np.array([[circle.x], [circle.y]]) + circle.radius * shift
    return np.concatenate([circle.radius * zoom * slant @ turned, centre], axis=2)


def colour_mixes(rng: Generator, count: int) -> np.ndarray:
    swapped = np.eye(3)[rng.permuted(np.tile(np.arange(3), (count, 1)), axis=1)]
    channels = np.where(rng.random((count, 1, 1)) < 0.4, swapped, np.eye(3))
    saturation = rng.uniform(0.6, 1.3, (count, 1, 1)) * (rng.random((count, 1, 1)) > 0.25)
    cast = np.exp(rng.normal(0, 0.05, (count, 3, 1)) * (saturation > 0) + rng.normal(0, 0.15, (count, 1, 1)))
    return np.asarray(cast * (saturation * channels + (1 - saturation) * (_GREY @ channels)[:, None]))


def degrees_off(tips: torch.Tensor) -> torch.Tensor:
    """How far each direction lies from each tip."""
    return ((BIN_DEGREES - tips[:, None] + 180) % 360 - 180).abs()


def answer_loss(tips: torch.Tensor, verdicts: torch.Tensor, batch: Batch) -> torch.Tensor:
    """For exactly known tips. Where there is no answer, every direction should be as likely."""
    readable = batch.verdicts == 0
    wanted = (-0.5 * (degrees_off(batch.tips) / _TIP_SPREAD) ** 2 * readable[:, None]).softmax(1)
    misses = functional.cross_entropy(tips, wanted, reduction="none") * torch.where(readable, 1, 0.1)
    return misses.mean() + functional.cross_entropy(verdicts, batch.verdicts)
