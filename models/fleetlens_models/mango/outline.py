"""A fruit's edge, traced along rays from its middle: its size, and how far it moved while exposed."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fleetlens_models.mango.views import Oval
from fleetlens_models.pictures import Picture

Reals = NDArray[np.float64]

_ANGLES = np.linspace(0, 2 * math.pi, 64, endpoint=False)
_STEP = 0.0125
_REACHES = np.arange(0.7, 1.3, _STEP)  # as shares of the finder's oval
_NEARNESS = np.exp(-(((_REACHES[1:-1] - 1) / 0.2) ** 2))
# A mango's edge is a smooth wave around its oval. A stalk, a shadow or a neighbour is not.
_WAVES = np.stack([wave(n * _ANGLES) for n in range(5) for wave in (np.cos, np.sin)][::-1], 1)
_FIRMNESS = np.diag(np.repeat([4, 1, 0.1, 0.1, 0.01], 2))
_CROSSING = np.arange(-14, 15)  # samples to either side of the edge
_STRAY = 0.03  # an edge this far from the wave has half a say


class Outline(NamedTuple):
    """In pixels."""

    length: float
    width: float
    smear: float


def trace_outline(picture: Picture, oval: Oval, heading: complex) -> Outline:
    """The outline of the fruit near `oval`, which moves along the unit vector `heading`."""
    rim = oval.along * np.cos(_ANGLES) + 1j * oval.across * np.sin(_ANGLES)
    turn = complex(math.cos(oval.turn), math.sin(oval.turn))
    spots = (complex(oval.x, oval.y) + np.outer(rim * turn, _REACHES)).astype(np.complex64)
    places = spots.view(np.float32).reshape(*spots.shape, 2)
    rays = cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    colours = cv2.blur(rays.astype(np.float32), (1, 3))  # across neighbouring rays, against noise
    slopes = np.linalg.norm(colours[:, 2:] - colours[:, :-2], axis=2) / 2
    edge = _smooth(_REACHES[1:-1][(slopes * _NEARNESS).argmax(1)])
    points = rim * edge
    normals = (np.cos(_ANGLES) / oval.along + 1j * np.sin(_ANGLES) / oval.across) * turn
    normals /= np.abs(normals)
    spacing = _STEP * (rim * turn * normals.conj()).real
    smear = _smear(colours, edge, spacing, (normals * heading.conjugate()).real) if heading else 0.0
    return Outline(float(np.ptp(points.real)), float(np.ptp(points.imag)), smear)


def _smooth(reaches: Reals) -> Reals:
    edge = np.full_like(reaches, np.median(reaches))
    for _ in range(3):
        weighted = _WAVES.T / (1 + ((reaches - edge) / _STRAY) ** 2)
        edge = 1 + _WAVES @ np.linalg.solve(weighted @ _WAVES + _FIRMNESS, weighted @ (reaches - 1))
    return edge


def _smear(colours: Picture, edge: Reals, spacing: Reals, facing: Reals) -> float:
    """Motion softens the front and the back of a fruit. A soft lens does that to its sides too."""
    at = np.round((edge - _REACHES[0]) / _STEP).astype(int)[:, None]
    crossings = colours[np.arange(len(edge))[:, None], np.clip(at + _CROSSING, 0, len(_REACHES) - 1)]
    order = np.argsort(facing)
    front, back, sides = order[-8:], order[:8], np.argsort(np.abs(facing))[:12]
    soft = [_softness(crossings[rays]) * spacing[rays].mean() for rays in (front, back, sides)]
    # A shadow or a neighbour spoils one end, but seldom both.
    return math.sqrt(max(min(soft[:2]) ** 2 - soft[2] ** 2, 0))


def _softness(crossings: Picture) -> float:
    """Over how many samples these rays turn from the fruit's colour to the belt's."""
    contrast = crossings[:, -4:].mean(1) - crossings[:, :4].mean(1)
    change = np.einsum("rsc,rc->s", crossings, contrast)  # pooled, since high gain makes each ray noisy
    return float(np.ptp(change) / (np.max(change[4:] - change[:-4]) / 4 + 1e-3))
