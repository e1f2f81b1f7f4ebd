"""The shipped grader: MobileNetV3-small's first seven blocks without their gates, and a small head."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

PUBLIC_WEIGHTS = "timm/mobilenetv3_small_100.lamb_in1k"
FEATURES = 128


class Shape(NamedTuple):
    """One inverted residual block, under the name that it has in the public weights."""

    name: str
    inputs: int
    hidden: int
    outputs: int
    kernel: int
    stride: int


SHAPES = (
    Shape("blocks.0.0", 16, 16, 16, 3, 2),
    Shape("blocks.1.0", 16, 72, 24, 3, 2),
    Shape("blocks.1.1", 24, 88, 24, 3, 1),
    Shape("blocks.2.0", 24, 96, 40, 5, 2),
    Shape("blocks.2.1", 40, 240, 40, 5, 1),
    Shape("blocks.2.2", 40, 240, 40, 5, 1),
    Shape("blocks.3.0", 40, 120, 48, 5, 1),
)


class _FixedFilter(torch.autograd.Function):
    """A depthwise convolution whose kernel is not learnt. PyTorch's own backward pass is 20 times slower."""

    @staticmethod
    def forward(context: Any, maps: Tensor, kernel: Tensor, stride: int) -> Tensor:
        context.kernel, context.stride, context.shape = kernel.to(maps.dtype), stride, maps.shape
        return functional.conv2d(maps, context.kernel, None, stride, kernel.shape[2] // 2, 1, len(kernel))

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None, None]:
        slope, kernel, stride = slopes[0], context.kernel, context.stride
        if stride > 1:
            slope = torch.empty(context.shape, dtype=slope.dtype, memory_format=torch.channels_last).zero_()
            slope[..., ::stride, ::stride] = slopes[0]
        return (
            functional.conv2d(slope, kernel.flip(2, 3), None, 1, kernel.shape[2] // 2, 1, len(kernel)),
            None,
            None,
        )


class Layer(nn.Module):
    """A convolution, its batch norm and its activation."""

    def __init__(
        self, inputs: int, outputs: int, after: nn.Module, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.conv.requires_grad_(groups == 1)
        self.norm = nn.BatchNorm2d(outputs)
        self.after = after

    def forward(self, maps: Tensor) -> Tensor:
        if self.training and self.conv.groups > 1:
            maps = _FixedFilter.apply(maps, self.conv.weight, self.conv.stride[0])  # type: ignore[no-untyped-call]
        else:
            maps = self.conv(maps)
        result: Tensor = self.after(self.norm(maps))
        return result

    def take(self, weights: Mapping[str, Tensor], conv: str, norm: str) -> None:
        self.conv.load_state_dict({"weight": weights[f"{conv}.weight"]})
        self.norm.load_state_dict({name: weights[f"{norm}.{name}"] for name in self.norm.state_dict()})


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        _, inputs, hidden, outputs, kernel, stride = self.shape = shape
        after = nn.Hardswish() if kernel == 5 else nn.ReLU(inplace=True)
        self.widen = Layer(inputs, hidden, after) if hidden > inputs else nn.Identity()
        self.filter = Layer(hidden, hidden, after, kernel, stride, hidden)
        self.narrow = Layer(hidden, outputs, nn.Identity())

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.narrow(self.filter(self.widen(maps)))
        return maps + result if result.shape == maps.shape else result

    def take(self, weights: Mapping[str, Tensor], maps: Tensor) -> None:
        """Load this block. A gate costs a quarter of the time, so its mean over `maps` stands in for it."""
        name = self.shape.name
        if isinstance(self.widen, Layer):
            self.widen.take(weights, f"{name}.conv_pw", f"{name}.bn1")
            self.filter.take(weights, f"{name}.conv_dw", f"{name}.bn2")
            self.narrow.take(weights, f"{name}.conv_pwl", f"{name}.bn3")
        else:
            self.filter.take(weights, f"{name}.conv_dw", f"{name}.bn1")
            self.narrow.take(weights, f"{name}.conv_pw", f"{name}.bn2")
        if f"{name}.se.conv_reduce.weight" in weights:
            gate = self.filter(self.widen(maps)).mean((2, 3), keepdim=True)
            for layer, after in (("conv_reduce", functional.relu), ("conv_expand", functional.hardsigmoid)):
                kernel, bias = (weights[f"{name}.se.{layer}.{part}"] for part in ("weight", "bias"))
                gate = after(functional.conv2d(gate, kernel, bias))
            self.narrow.conv.weight.mul_(gate.mean(0))


class Logits(NamedTuple):
    fruit: Tensor
    maturity: Tensor
    appearance: Tensor
    cells: Tensor  # two coarse maps: where the fruit is, and where it is blemished


class MangoNetwork(nn.Module):
    """Views in; opinions (see `mango.grader`) and a coarse map of the fruit out."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            Layer(3, 16, nn.Hardswish(), 3, 2),
            *map(Block, SHAPES),
            Layer(SHAPES[-1].outputs, FEATURES, nn.ReLU(inplace=True)),
        )
        self.cells = nn.Conv2d(FEATURES, 2, 1)
        self.verdict = nn.Linear(2 * FEATURES, 6)
        nn.init.zeros_(self.verdict.weight)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        fruit, maturity, appearance, cells = self.judge(self.features(views))
        opinions = torch.cat([fruit.sigmoid(), maturity.softmax(1), appearance.softmax(1)], 1)
        return opinions, cells[:, :1].sigmoid()

    def judge(self, maps: Tensor) -> Logits:
        # The mean measures how much skin is blemished, and the maximum how badly.
        scores = self.verdict(torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 4], 1)).float()
        fruit, maturity, worse, worst = scores.split([1, 3, 1, 1], 1)
        # The appearances lie in order: each is told only from its neighbour.
        appearance = torch.cat([-worse, 0 * worse, worst], 1)
        return Logits(fruit, maturity, appearance, self.cells(maps).float())

    @torch.no_grad()
    def take(self, weights: Mapping[str, Tensor], views: Tensor) -> None:
        """Start from the public weights. `views` are typical inputs."""
        self.eval()
        stem, *blocks, _ = self.features
        assert isinstance(stem, Layer)
        stem.take({**weights, "bgr.weight": weights["conv_stem.weight"].flip(1)}, "bgr", "bn1")
        maps = stem(views)
        for block in blocks:
            assert isinstance(block, Block)
            block.take(weights, maps)
            maps = block(maps)
