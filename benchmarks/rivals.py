"""The papers' networks as someone would run them without Fleetlens."""

from pathlib import Path

import torch

from fleetlens_core.vocabulary import Task
from fleetlens_models.runtime import Card
from fleetlens_models.spiral import paper_view
from fleetlens_models.training.export import export
from fleetlens_models.training.mango import squeezenet
from fleetlens_models.training.spiral.paper_network import PaperNetwork

# Takes a model and a folder. The coil paper's network wants grey, which a JPEG gives more quickly.
SCRIPT = """
import pathlib, sys
import cv2, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
_, channels, side, _ = session.get_inputs()[0].shape
for path in sorted(pathlib.Path(sys.argv[2]).glob("*.jpg")):
    picture = cv2.imread(str(path), cv2.IMREAD_COLOR if channels == 3 else cv2.IMREAD_GRAYSCALE)
    batch = cv2.dnn.blobFromImage(picture, 1 / 58, (side, side), (115, 115, 115), swapRB=channels == 3)
    print(path, session.run(None, {"input": batch})[0].argmax())
"""


def export_paper_network(task: Task, folder: Path) -> Path:
    """Untrained, which makes no difference to its speed."""
    if task == "spiral":
        network, example = PaperNetwork(), torch.zeros(1, 1, paper_view.SIDE, paper_view.SIDE)
    else:
        network, example = squeezenet.PaperModel(4), torch.zeros(1, 3, squeezenet.SIDE, squeezenet.SIDE)
    card = Card(task=task, architecture="The paper's, for timing", labels=[], input={})
    export(network, example, card, path := folder / f"paper-{task}.onnx")
    return path
