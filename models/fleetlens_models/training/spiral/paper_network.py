"""The 10-layer residual network of Cao and others (2023), table 1."""

import torch
from torch import nn

from fleetlens_core.vocabulary import PLACEMENTS


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = 1 if before == after else 2
        self.body = nn.Sequential(
            *_convolution(before, after, 3, stride), nn.ReLU(), *_convolution(after, after, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else nn.Sequential(*_convolution(before, after, 1, 2))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(features) + self.shortcut(features))


class PaperNetwork(nn.Module):
    """A standardised 160x160 grey picture in, a logit for each placement out."""

    def __init__(self) -> None:
        super().__init__()
        # The table gives the first block a stride of 2, which its own output sizes rule out.
        self.features = nn.Sequential(
            *_convolution(1, 16, 5, 2),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
            _Block(16, 16),
            _Block(16, 32),
            _Block(32, 64),
            _Block(64, 128),
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, len(PLACEMENTS)))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.features(pictures))
        return logits


def _convolution(before: int, after: int, size: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)]
