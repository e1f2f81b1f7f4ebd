"""The fast coil network: it scores every direction of a polar strip with the same weights."""

import numpy as np
import torch
from torch import nn

from fleetlens_models.spiral.strip import BINS, COARSE, VERDICTS, Form

_WIDTH = 64
_DILATIONS = (1, 2, 5, 12)  # together they see the whole ring


def layer(
    before: int,
    after: int,
    size: int | tuple[int, int],
    stride: int | tuple[int, int] = 1,
    padding: int | tuple[int, int] = 0,
) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def split_scores(scores: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each direction scores itself for the tip, and has a say in the verdict."""
    tips, verdicts = torch.split(scores.float(), [1, len(VERDICTS)], dim=1)
    return tips.flatten(1), verdicts.mean((2, 3))


class AroundTheRing(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.reach = dilation
        self.mix = nn.Conv2d(width, width, (1, 3), dilation=(1, dilation), bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, ring: torch.Tensor) -> torch.Tensor:
        return torch.relu(ring + self.norm(self.mix(self._wrapped(ring))))

    def _wrapped(self, ring: torch.Tensor) -> torch.Tensor:
        """The ring with its ends repeated, by whichever way is quicker where it will run."""
        if torch.onnx.is_in_onnx_export():
            picks = np.arange(-self.reach, BINS + self.reach) % BINS
            return ring @ torch.from_numpy(np.eye(BINS, dtype=np.float32)[:, picks])
        columns = ring.permute(0, 2, 3, 1)
        joined = torch.cat([columns[:, :, -self.reach :], columns, columns[:, :, : self.reach]], dim=2)
        return joined.permute(0, 3, 1, 2)


class StripNetwork(nn.Module):
    """Strips in; out, the chance that the tip lies in each direction, then the chance of each verdict."""

    architecture: str
    form: Form
    wire: nn.Module  # gives the features from which training also traces the wire
    traced_width: int  # their channels
    traced_rows: int  # of the strip, to each of their rows
    traced_columns: slice  # of the strip, on which theirs lie

    def forward(self, strips: torch.Tensor) -> torch.Tensor:
        tips, verdicts = self.logits(self.wire(strips))
        return torch.cat([tips.softmax(1), verdicts.softmax(1)], dim=1)

    def logits(self, wire: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores of the directions and of the verdicts, from the features that `wire` gives."""
        raise NotImplementedError


class RingNetwork(StripNetwork):
    architecture, form = "polar-ring-1", COARSE
    traced_width, traced_rows, traced_columns = 32, 4, slice(7, -8, 4)

    def __init__(self) -> None:
        super().__init__()
        rows_only = (1, 0)  # the strip's own overlap stands in for padding at its ends
        self.wire = nn.Sequential(
            layer(3, 16, 4, 2, rows_only), layer(16, 32, 3, 2, rows_only), layer(32, 32, 3, 1, rows_only)
        )
        self.column = nn.Sequential(
            layer(32, 32, (4, 2), (2, 1), rows_only), layer(32, _WIDTH, (COARSE.rows // 8, 1))
        )
        self.ring = nn.Sequential(*(AroundTheRing(_WIDTH, dilation) for dilation in _DILATIONS))
        self.head = nn.Conv2d(_WIDTH, 1 + len(VERDICTS), 1)

    def logits(self, wire: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return split_scores(self.head(self.ring(self.column(wire))))
