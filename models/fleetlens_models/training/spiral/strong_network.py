"""The second stage: the first half of an ImageNet ResNet-18 on a finer strip, and a head around the ring.

Features learnt from photographs carry over from painted coils to real ones far better than our own do.
"""

import torch
from torch import nn

from fleetlens_models.spiral.strip import FINE, VERDICTS
from fleetlens_models.training.spiral.network import AroundTheRing, StripNetwork, layer, split_scores

PUBLIC_WEIGHTS = "timm/resnet18.a1_in1k"
CREDIT = f"The second stage starts from {PUBLIC_WEIGHTS} (R. Wightman, Apache 2.0), trained on ImageNet."

_CELL = 8  # strip pixels, each way, to one of the backbone's features, and so to a direction
_WIDTH = 128
_DILATIONS = (1, 2, 5, 12, 1)  # together they see the whole ring


class _Block(nn.Module):
    """ResNet's basic block, with the names that its public weights have."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        self.downsample = layer(before, after, 1, stride)[:2] if stride > 1 else nn.Identity()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return torch.relu_(change.add_(self.downsample(features)))


class _Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The first layer's edge and colour filters stay as they are, which saves a third of training's time.
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False).requires_grad_(False)
        self.bn1 = nn.BatchNorm2d(64).requires_grad_(False)
        self.layer1 = nn.Sequential(_Block(64, 64), _Block(64, 64))
        self.layer2 = nn.Sequential(_Block(64, _WIDTH), _Block(_WIDTH, _WIDTH))

    def forward(self, strips: torch.Tensor) -> torch.Tensor:
        edges = torch.max_pool2d(self.bn1.eval()(self.conv1(strips)), 3, 2, 1).relu_()
        features: torch.Tensor = self.layer2(self.layer1(edges))
        return features[..., FINE.overlap // _CELL : -FINE.overlap // _CELL]


class StrongNetwork(StripNetwork):
    architecture, form = "polar-resnet-1", FINE
    traced_width, traced_rows = _WIDTH, _CELL
    traced_columns = slice(FINE.overlap + _CELL // 2, -FINE.overlap, _CELL)

    def __init__(self) -> None:
        super().__init__()
        self.wire = _Backbone()
        self.column = layer(_WIDTH, _WIDTH, (FINE.rows // _CELL, 1))
        self.any_row = layer(_WIDTH, _WIDTH, 1)
        self.ring = nn.Sequential(*(AroundTheRing(_WIDTH, dilation) for dilation in _DILATIONS))
        self.head = nn.Conv2d(_WIDTH, 1 + len(VERDICTS), 1)

    def take(self, public: dict[str, torch.Tensor]) -> None:
        """Start from the public weights, which expect red first."""
        ours = {name: public[name] for name in self.wire.state_dict()}
        self.wire.load_state_dict(ours | {"conv1.weight": public["conv1.weight"].flip(1)})

    def logits(self, wire: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        # The wire wanders across the rows of a sloppy crop, so one path ignores which row it is in.
        columns = self.column(wire) + self.any_row(wire).amax(2, keepdim=True)
        return split_scores(self.head(self.ring(columns)))
