"""Two of the classic networks that the paper sets beside its own."""

from torch import Tensor, nn

from fleetlens_models.training.mango.network import Layer


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            Layer(inputs, outputs, nn.ReLU(inplace=True), 3, stride),
            Layer(outputs, outputs, nn.Identity(), 3),
        )
        self.shortcut = Layer(inputs, outputs, nn.Identity(), 1, stride) if stride > 1 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        total: Tensor = self.body(maps) + self.shortcut(maps)
        return total.relu_()


def resnet18(classes: int = 5) -> nn.Module:
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    return nn.Sequential(
        Layer(3, 64, nn.ReLU(inplace=True), 7, 2),
        nn.MaxPool2d(3, 2, 1),
        *map(_Residual, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, classes),
    )


def alexnet(classes: int = 5) -> nn.Module:
    """With a narrow head, as in the paper, whose AlexNet is an eighth of the original's size."""
    return nn.Sequential(
        *(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(384, 256, 3, padding=1), nn.ReLU(inplace=True)),
        *(nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2)),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout()),
        *(nn.Linear(1024, 2048), nn.ReLU(inplace=True), nn.Dropout()),
        *(nn.Linear(2048, 1024), nn.ReLU(inplace=True), nn.Linear(1024, classes)),
    )
