"""Writing a trained network as one ONNX file, with its card and its trainable weights."""

import copy
import tempfile
import warnings
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from safetensors.torch import load_file, save_file

from fleetlens_models.runtime import CARD_KEY, Card, Model, ModelError

TOLERANCE = 2e-3


def export(
    network: torch.nn.Module, example: torch.Tensor, card: Card, out: Path, *, any_size: bool = False
) -> None:
    """Write `out` and its .safetensors, once ONNX and PyTorch agree on the `example` batch.

    The batch size stays free. With `any_size`, so do the last two axes.
    """
    network = copy.deepcopy(network).eval()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        draft = Path(folder) / out.name
        _trace(network, example, draft, any_size)
        write_card(draft, card)
        _check_agreement(network, example, Model(card.task, draft))
        weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
        save_file(weights, trainable_path(out))
        trainable_path(out).chmod(draft.stat().st_mode)
        draft.replace(out)


def write_card(path: Path, card: Card) -> None:
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {CARD_KEY: msgspec.json.encode(card).decode()})
    onnx.save(model, path)


def trainable_path(model: Path) -> Path:
    return model.with_suffix(".safetensors")


def load_trainable(network: torch.nn.Module, model: Path) -> None:
    """Fill `network` from the weights that lie beside an ONNX file."""
    weights = trainable_path(model)
    if not weights.is_file():
        raise ModelError(f"{weights} is missing: it holds the trainable weights of {model.name}")
    network.load_state_dict(load_file(weights))


def _trace(network: torch.nn.Module, example: torch.Tensor, path: Path, any_size: bool) -> None:
    free = {0: "batch", 2: "height", 3: "width"} if any_size else {0: "batch"}
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is many times quicker, and records no source paths in the file.
        torch.onnx.export(
            network, (example,), path, input_names=["input"], dynamic_axes={"input": free}, dynamo=False
        )


def _check_agreement(network: torch.nn.Module, example: torch.Tensor, model: Model) -> None:
    with torch.no_grad():
        result = network(example)
    expected = result if isinstance(result, tuple) else (result,)
    for ours, theirs in zip(expected, model.run(example.contiguous().numpy()), strict=True):
        if not np.allclose(ours.numpy(), theirs, atol=TOLERANCE, rtol=TOLERANCE):
            raise ModelError("the ONNX file does not answer as the trained network does; nothing was written")
