"""Grad-CAM for coil models: which part of the picture gave the answer."""

from pathlib import Path

import cv2
import numpy as np
import torch

from fleetlens_models.pictures import Picture, write_picture
from fleetlens_models.runtime import Floats, Model
from fleetlens_models.spiral import paper_view
from fleetlens_models.spiral.classifier import CoilClassifier
from fleetlens_models.spiral.drawing import draw_coils
from fleetlens_models.spiral.geometry import REACH, Circle
from fleetlens_models.spiral.strip import standardise
from fleetlens_models.training.export import load_trainable
from fleetlens_models.training.heatmap import overlay
from fleetlens_models.training.spiral.build import load_stages
from fleetlens_models.training.spiral.paper_network import PaperNetwork

_SIDE = 420


def explain(model: Path, picture: Picture, out: Path) -> list[Path]:
    """Write the overlay to the stem `out`."""
    classifier = CoilClassifier(model)
    answer = classifier.classify(picture)
    if classifier.model.card.architecture == paper_view.ARCHITECTURE:
        picture = paper_view.paper_crop(picture)
        heat = _paper_heat(classifier, picture)
    else:
        heat = ring_heat(model, picture)
    shown = overlay(cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), heat)
    path = out.with_name(f"{out.name}.png")
    write_picture(path, draw_coils(shown, [Circle(_SIDE / 2, _SIDE / 2, _SIDE / 2 / REACH)], [answer]))
    return [path]


def _paper_heat(classifier: CoilClassifier, crop: Picture) -> Floats:
    network, recipe = PaperNetwork().eval(), classifier.model.card.input
    load_trainable(network, classifier.model.path)
    batch = paper_view.normalise(paper_view.shrink(crop), recipe["mean"], recipe["deviation"])
    features = network.features(torch.from_numpy(batch))
    (gradients,) = torch.autograd.grad(network.head(features).max(), features)
    return _weigh(features, gradients.mean((2, 3), keepdim=True))


def ring_heat(model: Path, crop: Picture) -> Floats:
    """The last stage's evidence for the likeliest direction, wrapped back from the strip onto a square."""
    network, _ = load_stages(Model("spiral", model))[-1]
    form = network.form
    features = network.wire(torch.from_numpy(standardise(form.unwrap(crop))[0]))
    (gradients,) = torch.autograd.grad(network.logits(features)[0].max(), features)
    # The answer is a place, so gradients stay where they are: Grad-CAM's average would blur that away.
    heat = _weigh(features, gradients)

    y, x = np.mgrid[-REACH : REACH : _SIDE * 1j, -REACH : REACH : _SIDE * 1j].astype(np.float32)
    turns = (np.arange(form.ring.shape[1])[network.traced_columns] - form.overlap + 0.5) / form.columns
    columns = np.interp(np.arctan2(x, -y) / (2 * np.pi) % 1, turns, np.arange(len(turns))).astype(np.float32)
    heights = np.linspace(0, len(heat) - 1, form.rows)
    rows = np.interp(np.hypot(x, y), form.radii, heights, left=-2, right=-2).astype(np.float32)
    return np.asarray(cv2.remap(heat, columns, rows, cv2.INTER_LINEAR), np.float32)


def _weigh(features: torch.Tensor, weights: torch.Tensor) -> Floats:
    return (features * weights).sum(1)[0].relu().detach().numpy()
