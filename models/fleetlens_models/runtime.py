"""Loading and running a model file. The only onnxruntime code."""

import hashlib
import re
from binascii import a2b_base64
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from fleetlens_core.errors import FleetlensError

ModelTask = Literal["spiral", "mango", "locator", "belt"]
Floats = NDArray[np.float32]

CARD_KEY = "fleetlens_card"
SECOND_STAGE_KEY = "fleetlens_second_stage"  # a whole model of its own, so that both travel as one file
CARD_FORMAT = 1

# How that entry of the metadata begins, in protobuf's encoding. The group is its value's length.
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_SECOND_STAGE = re.compile(rb"(?s)\x72%s\x0a.%s\x12(%s)" % (_VARINT, SECOND_STAGE_KEY.encode(), _VARINT))


class ModelError(FleetlensError):
    """A file is not a model for the job asked of it."""


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """What a model file says about itself."""

    format: int = CARD_FORMAT
    task: ModelTask
    architecture: str
    labels: list[str]
    input: dict[str, Any]
    thresholds: dict[str, float] = {}
    training_data: list[str] = []  # each source with its credit and terms
    scores: dict[str, float | str] = {}


def shipped_path(task: ModelTask) -> Path:
    return Path(__file__).parent / "weights" / f"{task}.onnx"


class Stage:
    """One network and its card, run on one thread."""

    def __init__(self, path: Path, content: bytes) -> None:
        self._session = _open_session(path, content)
        self._input = self._session.get_inputs()[0].name
        self.card = _read_card(path, self._session.get_modelmeta().custom_metadata_map)

    def run(self, batch: NDArray[Any]) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, {self._input: batch})
        return outputs


class Model(Stage):
    """One ONNX file, checked against its card. It may carry a stronger network, for doubtful pictures."""

    def __init__(self, task: ModelTask | None, path: Path | None = None) -> None:
        """Open `path`, or the shipped model for `task`. With no `task`, any card will do."""
        if path is None:
            if task is None:
                raise ValueError("name a task or a path")
            path = shipped_path(task)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        self.path = path
        self.sha256 = hashlib.sha256(content).hexdigest()
        content, second = _split_stages(path, content)
        super().__init__(path, content)
        self.second_stage = Stage(path, second) if second else None
        if task not in (None, self.card.task):
            raise ModelError(f"{path} is a {self.card.task} model, and a {task} model is needed")
        self.name = f"{self.card.task}-{self.sha256[:4]}"


def _split_stages(path: Path, content: bytes) -> tuple[bytes, bytes]:
    """onnxruntime would keep two copies of the entry for good, which a unit has no room for."""
    if not (entry := _SECOND_STAGE.search(content)):
        return content, b""
    end = entry.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(entry[1]))
    damaged = ModelError(f"{path} is not a whole ONNX model")
    if end > len(content):
        raise damaged
    try:
        second = a2b_base64(memoryview(content)[entry.end() : end])
    except ValueError as error:
        raise damaged from error
    return content[: entry.start()] + content[end:], second


def _open_session(path: Path, content: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # These networks are too small to gain from threads, and spinning ones would heat an idle Pi.
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # it keeps each network's peak for good, and a unit holds several
    try:
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"{path} is not a whole ONNX model") from error
    # It keeps a copy of the file only to fall back on another provider, and there is none.
    session.disable_fallback()
    session._model_bytes = None
    return session


def _read_card(path: Path, metadata: dict[str, str]) -> Card:
    try:
        card = msgspec.json.decode(metadata.get(CARD_KEY, ""), type=Card)
    except msgspec.DecodeError as error:
        raise ModelError(f"{path} carries no readable Fleetlens model card") from error
    if card.format > CARD_FORMAT:
        raise ModelError(f"{path} was made by a newer Fleetlens; upgrade this one")
    return card
