"""The optimisation loop that our own models share."""

from collections.abc import Callable
from typing import Any

import torch

from fleetlens_models.progress import with_progress


def optimise(
    network: torch.nn.Module,
    loss_at: Callable[[int], torch.Tensor],
    steps: int,
    rate: float,
    *,
    weight_decay: float = 0.02,
    title: str = "Training",
) -> None:
    """Minimise `loss_at(step)` with AdamW, warming up and then cooling down.

    The caller puts the network in the mode that it wants; it is left in evaluation mode.
    """
    trainable = [weights for weights in network.parameters() if weights.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weights for weights in trainable if weights.ndim > 1]},
        {"params": [weights for weights in trainable if weights.ndim <= 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=max(steps, 20), pct_start=0.1)
    for step in with_progress(range(steps), title):
        optimiser.zero_grad()
        torch.autograd.backward(loss_at(step))
        torch.nn.utils.clip_grad_norm_(trainable, 5.0)
        optimiser.step()
        schedule.step()
    network.eval()


def fast_precision() -> torch.autocast:
    """Run in bfloat16 where the processor has it natively; elsewhere it would be slower."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
