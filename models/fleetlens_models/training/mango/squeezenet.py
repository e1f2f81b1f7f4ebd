"""The paper's Models 1-8: SqueezeNet 1.1, with fire modules cut out or their kernels redivided."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from fleetlens_models.pictures import Picture
from fleetlens_models.runtime import ModelError

SIDE = 224
NUMBERS = range(1, 9)
# Each fire module's place in torchvision's `features`, its squeeze width and its output width.
_FIRES = (
    (3, 16, 128), (4, 16, 128), (6, 32, 256), (7, 32, 256),
    (9, 48, 384), (10, 48, 384), (11, 64, 512), (12, 64, 512),
)  # fmt: skip
_POOLED_BEFORE = (1, 3, 5)


class Fire(nn.Module):
    def __init__(self, inputs: int, squeezed: int, outputs: int, wide: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(inputs, squeezed, 1)
        self.expand1x1 = nn.Conv2d(squeezed, outputs - wide, 1)
        self.expand3x3 = nn.Conv2d(squeezed, wide, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.squeeze(maps).relu_()
        return torch.cat([self.expand1x1(maps).relu_(), self.expand3x3(maps).relu_()], 1)


class PaperModel(nn.Module):
    """Model `number` of the paper. Its layers bear torchvision's names, so that those weights fit."""

    def __init__(self, number: int, classes: int = 5) -> None:
        super().__init__()
        self.number = number
        dropped = range(6, 6 + (number - 1) % 4)
        self.features = nn.Sequential(nn.Conv2d(3, 64, 3, stride=2), nn.ReLU(inplace=True))
        width = 64
        for fire, (place, squeezed, outputs) in enumerate(_FIRES, start=1):
            if fire in _POOLED_BEFORE:
                self.features.add_module(str(place - 1), nn.MaxPool2d(3, 2, ceil_mode=True))
            if fire not in dropped:
                wide = outputs // (2 if number <= 4 else 4)
                self.features.add_module(str(place), Fire(width, squeezed, outputs, wide))
                width = outputs
        # SqueezeNet's last ReLU is left out: from scratch it can silence a class for good.
        self.classifier = nn.Sequential(nn.Dropout(0.5), nn.Conv2d(width, classes, 1))
        for layer in self.features.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)

    def forward(self, batch: Tensor) -> Tensor:
        scores: Tensor = self.classifier(self.features(batch))
        return scores.mean((2, 3))


def paper_view(photo: Picture, side: int) -> Picture:
    return cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)


def paper_batch(views: Sequence[Picture]) -> Tensor:
    """RGB, scaled as ImageNet's weights expect."""
    batch = torch.from_numpy(np.stack(views)).flip(3) / 255
    return ((batch - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])).permute(
        0, 3, 1, 2
    )


def load_squeezenet(model: PaperModel, path: Path) -> None:
    """Start from SqueezeNet 1.1 weights in torchvision's layout (.pth or .safetensors).

    A layer that the paper made narrower or wider takes the part of its weights that both shapes share.
    """
    try:
        given = (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror or 'no such file'}") from error
    except Exception as error:  # unpickling fails in many ways that share no narrower base
        raise ModelError(f"{path} is not a .pth or .safetensors file of weights") from error
    for name, expected in PaperModel(1).features.state_dict(prefix="features.").items():
        if not isinstance(given, dict) or getattr(given.get(name), "shape", None) != expected.shape:
            raise ModelError(f"{path} does not hold SqueezeNet 1.1 in torchvision's layout: see {name}")
    for name, ours in model.features.state_dict(prefix="features.").items():
        shared = tuple(slice(min(sizes)) for sizes in zip(ours.shape, given[name].shape, strict=True))
        ours[shared] = given[name][shared]
