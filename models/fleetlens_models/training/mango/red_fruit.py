"""The public photos of red and blushed fruit, which have a box around each and no grade."""

from collections.abc import Mapping
from pathlib import Path

from fleetlens_models.painters.layers import cut_out_of_box
from fleetlens_models.pictures import read_picture
from fleetlens_models.training.dataset import DatasetError, rows_of
from fleetlens_models.training.mango import specimens
from fleetlens_models.training.mango.specimens import Specimen

CREDIT = 'Red fruit: the Roboflow set "Mango desease" of jorges-workspace-bdvwl; CC BY 4.0'

_COLUMNS = ("file", "left", "top", "width", "height")

Box = tuple[int, ...]


def split_boxes(folder: Path) -> tuple[dict[Path, Box], dict[Path, Box]]:
    """The photos to learn from, and the first third, kept for scoring. A fruit's shots follow one another."""
    rows = rows_of(folder / "boxes.csv", dict.fromkeys(_COLUMNS, ()), _COLUMNS)
    boxes = [(folder / file, tuple(map(int, box))) for _, file, *box in rows]
    return dict(boxes[len(boxes) // 3 :]), dict(boxes[: len(boxes) // 3])


def red_specimens(boxes: Mapping[Path, Box]) -> list[Specimen]:
    fruit = []
    for path, box in boxes.items():
        cutout = cut_out_of_box(read_picture(path), box)
        if cutout is None:
            raise DatasetError(f"{path}: no fruit stands out within its box")
        fruit.append(specimens.unlabelled(cutout.layer))
    return fruit
