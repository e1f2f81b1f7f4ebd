import cv2
import numpy as np
import pytest

from fleetlens_dashboard.web.labels import label_text, qr_code
from fleetlens_device.kinds.aim import read_qr
from fleetlens_device.kinds.round import machine_on_label

PUBLIC = "https://fleet.example.com/vending/"


def held_up(text):
    """A handheld's frame, with the label a third of its height."""
    dark = np.array(list(qr_code(text).matrix_iter(scale=8)), np.uint8)
    frame = np.full((720, 1280, 3), 120, np.uint8)
    frame[200:480, 500:780] = cv2.resize(230 - 200 * dark, (280, 280), interpolation=cv2.INTER_AREA)[
        ..., None
    ]
    return cv2.GaussianBlur(frame, (3, 3), 0)


@pytest.mark.parametrize("public_url", [None, PUBLIC])
@pytest.mark.parametrize("name", ["VM-014", "007", "Gare #2 & café+1", "東京 3"])
def test_a_handheld_reads_both_kinds_of_label(name, public_url):
    assert machine_on_label(read_qr(held_up(label_text(name, public_url))))[0] == name


def test_a_label_opens_the_machines_scan_page():
    assert label_text("Gare #2", PUBLIC) == "https://fleet.example.com/vending/scan?machine=Gare+%232"
