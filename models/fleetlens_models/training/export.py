"""Writing a trained network as one ONNX file, with its card and its trainable weights."""

import base64
import copy
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from safetensors.torch import load_file, save_file

from fleetlens_models.runtime import CARD_KEY, SECOND_STAGE_KEY, Card, Model, ModelError

TOLERANCE = 2e-3

_SECOND = "second_stage."  # before the names of its trainable weights


@dataclass(frozen=True)
class SecondStage:
    """A larger network that travels inside another's files, at half precision to keep them small."""

    network: torch.nn.Module
    example: torch.Tensor
    card: Card


def export(
    network: torch.nn.Module,
    example: torch.Tensor,
    card: Card,
    out: Path,
    *,
    any_size: bool = False,
    second: SecondStage | None = None,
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
        weights = network.state_dict()
        if second:
            weights |= _pack(second, draft)
        _check_agreement(network, example, Model(card.task, draft))
        save_file({name: tensor.contiguous() for name, tensor in weights.items()}, trainable_path(out))
        trainable_path(out).chmod(draft.stat().st_mode)
        draft.replace(out)


def write_card(path: Path, card: Card) -> None:
    _write_entry(path, CARD_KEY, msgspec.json.encode(card))


def trainable_path(model: Path) -> Path:
    return model.with_suffix(".safetensors")


def load_trainable(network: torch.nn.Module, model: Path, *, second_stage: bool = False) -> None:
    """Fill `network` from the weights that lie beside an ONNX file."""
    weights = trainable_path(model)
    if not weights.is_file():
        raise ModelError(f"{weights} is missing: it holds the trainable weights of {model.name}")
    stored = load_file(weights).items()
    ours = {
        name.removeprefix(_SECOND): each for name, each in stored if name.startswith(_SECOND) == second_stage
    }
    try:
        network.load_state_dict(ours)
    except RuntimeError as error:
        raise ModelError(f"{weights} is for another network: go on from the shipped model instead") from error


def _write_entry(path: Path, key: str, text: bytes) -> None:
    model = onnx.load(path)
    entries = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, entries | {key: text.decode()})
    onnx.save(model, path)


def _pack(second: SecondStage, carrier: Path) -> dict[str, torch.Tensor]:
    """Put the second stage into the file `carrier`, and return its trainable weights."""
    network, draft = copy.deepcopy(second.network).eval(), carrier.with_suffix(".second")
    _trace(network, second.example, draft, any_size=False)
    _halve(draft)
    write_card(draft, second.card)
    _check_agreement(network, second.example, Model(second.card.task, draft), 10 * TOLERANCE)
    _write_entry(carrier, SECOND_STAGE_KEY, base64.b64encode(draft.read_bytes()))
    return {
        _SECOND + name: each.half() if each.ndim == 4 else each for name, each in network.state_dict().items()
    }


def _halve(path: Path) -> None:
    """Store the kernels in 16 bits. onnxruntime widens them once, as it loads the file."""
    model = onnx.load(path)
    for stored in model.graph.initializer:
        if len(stored.dims) == 4:
            name, halved = stored.name, onnx.numpy_helper.to_array(stored).astype(np.float16)
            stored.CopyFrom(onnx.numpy_helper.from_array(halved, f"{name}.half"))
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT)
            )
    onnx.save(model, path)


def _trace(network: torch.nn.Module, example: torch.Tensor, path: Path, any_size: bool) -> None:
    free = {0: "batch", 2: "height", 3: "width"} if any_size else {0: "batch"}
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is many times quicker, and records no source paths in the file.
        torch.onnx.export(
            network, (example,), path, input_names=["input"], dynamic_axes={"input": free}, dynamo=False
        )


def _check_agreement(
    network: torch.nn.Module, example: torch.Tensor, model: Model, tolerance: float = TOLERANCE
) -> None:
    with torch.no_grad():
        result = network(example)
    expected = result if isinstance(result, tuple) else (result,)
    for ours, theirs in zip(expected, model.run(example.contiguous().numpy()), strict=True):
        if not np.allclose(ours.numpy(), theirs, atol=tolerance, rtol=tolerance):
            raise ModelError("the ONNX file does not answer as the trained network does; nothing was written")
