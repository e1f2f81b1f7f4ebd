"""What a mango model looks at: class activation maps, and every layer's feature maps."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from fleetlens_core.vocabulary import GRADE_WORDS, GRADES, MATURITIES
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.mango.views import as_batch, shrunk, view_of
from fleetlens_models.pictures import Picture, write_picture
from fleetlens_models.runtime import Model
from fleetlens_models.training.export import load_trainable
from fleetlens_models.training.heatmap import overlay
from fleetlens_models.training.mango.network import Block, MangoNetwork
from fleetlens_models.training.mango.sheets import captioned, tiled
from fleetlens_models.training.mango.squeezenet import Fire, PaperModel, paper_batch, paper_view

_PANEL, _TILE, _COLUMNS = 320, 36, 32
Maps = list[tuple[str, Tensor]]


def explain(model: Path, picture: Picture, out: Path) -> list[Path]:
    """Write `out`-cam.png and `out`-maps.png, for a grader or for one of the paper's models."""
    recipe = Model("mango", model).card.input
    if "paper_model" in recipe:
        panels, layers = _explain_paper(model, recipe["paper_model"], paper_view(picture, recipe["side"]))
    else:
        panels, layers = _explain_grader(model, shrunk(picture, 1400))
    paths = [out.with_name(f"{out.name}-{kind}.png") for kind in ("cam", "maps")]
    write_picture(paths[0], tiled(panels, len(panels)))
    write_picture(paths[1], np.vstack([_layer_sheet(name, maps) for name, maps in layers]))
    return paths


def blank_share(maps: Tensor) -> float:
    """The share of a layer's maps that never rise above a hundredth of its strongest."""
    peaks = maps.abs().amax((1, 2))
    return float((peaks <= 0.01 * peaks.max()).float().mean())


def _explain_grader(model: Path, photo: Picture) -> tuple[list[Picture], Maps]:
    grader, network = MangoGrader(model), MangoNetwork().eval()
    load_trainable(network, model)
    answer, view = grader.grade(photo), view_of(photo, grader.find(photo))
    layers: Maps = []
    maps = torch.from_numpy(as_batch([view]))
    for number, layer in enumerate(network.features):
        # A block's output is linear and never blank, so its hidden maps are the ones to see.
        shown = layer.filter(layer.widen(maps)).relu() if isinstance(layer, Block) else layer(maps).relu()
        layers.append(
            (f"Block {number}" if isinstance(layer, Block) else "Head" if number else "Stem", shown[0])
        )
        maps = layer(maps)
    logits = network.judge(maps)
    reasons = {
        f"Maturity: {answer.maturity}": logits.maturity[0, MATURITIES.index(answer.maturity)]
        - logits.maturity.mean(),
        f"Blemishes (appearance: {answer.appearance})": logits.appearance[0, 2] - logits.appearance[0, 0],
    }
    panels = [_panel(view, f"{GRADE_WORDS[answer.label]}, {answer.confidence:.0%}")]
    for caption, score in reasons.items():
        # Summed over the cells, a map's slopes are its weight in the verdict, as in the paper's equation 6.
        weights = torch.autograd.grad(score, maps, retain_graph=True)[0].sum((2, 3), keepdim=True)
        panels.append(_panel(view, caption, (weights * maps).sum(1)[0]))
    return panels, layers


def _explain_paper(model: Path, number: int, view: Picture) -> tuple[list[Picture], Maps]:
    network = PaperModel(number).eval()
    load_trainable(network, model)
    outputs = list(_outputs(list(network.features), paper_batch([view])))
    fires = [
        maps[0] for layer, maps in zip(network.features, outputs, strict=True) if isinstance(layer, Fire)
    ]
    layers = [("Convolution 1", outputs[1][0]), *((f"Fire {n}", maps) for n, maps in enumerate(fires, 1))]
    cams = network.classifier(outputs[-1])[0]
    best = int(cams.mean((1, 2)).argmax())
    caption = f"{GRADES[best]}: {GRADE_WORDS[GRADES[best]]}"
    return [_panel(view, caption), _panel(view, "Class activation", cams[best] - cams[best].min())], layers


def _outputs(layers: Sequence[torch.nn.Module], maps: Tensor) -> Iterator[Tensor]:
    for layer in layers:
        yield (maps := layer(maps))


def _panel(view: Picture, caption: str, heat: Tensor | None = None) -> Picture:
    view = cv2.resize(view, (_PANEL, _PANEL), interpolation=cv2.INTER_CUBIC)
    return captioned(view if heat is None else overlay(view, heat.detach().numpy()), caption)


def _layer_sheet(name: str, maps: Tensor) -> Picture:
    maps = maps.detach()
    levels = maps / maps.amax((1, 2), keepdim=True).clamp(min=0.05 * float(maps.max()) + 1e-9)
    tiles = [
        cv2.applyColorMap(
            cv2.resize(level, (_TILE, _TILE), interpolation=cv2.INTER_AREA), cv2.COLORMAP_VIRIDIS
        )
        for level in (255 * levels).byte().contiguous().numpy()
    ]
    return captioned(tiled(tiles, _COLUMNS), f"{name}: {len(tiles)} maps, {blank_share(maps):.0%} blank")
