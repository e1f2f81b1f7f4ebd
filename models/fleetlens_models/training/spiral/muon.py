"""Training a small convolutional network with Muon.

It reaches a given loss here in about two thirds of the steps that AdamW takes.
"""

from collections.abc import Callable

import torch

from fleetlens_models.progress import with_progress

_WARM_UP = 50
_FEWEST_FILTERS = 16  # narrower layers are heads, which Muon does not suit


def optimise_with_muon(
    network: torch.nn.Module, loss_at: Callable[[int], torch.Tensor], steps: int, rate: float, title: str
) -> None:
    """Minimise `loss_at(step)`, holding the rate and then letting it fall to nothing."""
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    kernels: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for weights in filter(lambda weights: weights.requires_grad, network.parameters()):
        (kernels if weights.ndim == 4 and len(weights) >= _FEWEST_FILTERS else others).append(weights)
    # Muon takes only matrices, so it is given flat views that share the kernels' memory.
    matrices = [_flat(kernel.detach()) for kernel in kernels]
    optimisers: tuple[torch.optim.Optimizer, ...] = (
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    )
    for step in with_progress(range(steps), title):
        gradients = torch.autograd.grad(loss_at(step), [*kernels, *others])
        for tensor, gradient in zip([*matrices, *others], gradients, strict=True):
            tensor.grad = gradient if tensor.shape == gradient.shape else _flat(gradient)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(
                (step + 1) / _WARM_UP, 1, (steps - step) / (0.7 * steps)
            )
            optimiser.step()
    network.eval()


def _flat(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)
