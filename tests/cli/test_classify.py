import json
import os
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest

from fleetlens_core.vocabulary import degrees_apart
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import encode_jpeg, read_picture, write_picture
from support.command import fleetlens
from support.programs import eventually
from support.videos import write_belt_video


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_an_unreadable_picture_is_named_and_the_rest_are_classified(tmp_path):
    write_picture(tmp_path / "a.JPG", paint_coil(1, 190))
    (tmp_path / "b.jpg").write_bytes(encode_jpeg(paint_coil(2, 0))[:2000])
    write_picture(tmp_path / "deeper" / "c é.png", paint_coil(3, 80))
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / "._a.JPG").write_text("macOS litter")
    result = fleetlens("classify", "spiral", tmp_path, tmp_path / "gone.jpg", "--json", check=False)
    down, right = lines(result)
    assert (down["file"], down["label"], right["label"]) == (str(tmp_path / "a.JPG"), "Down", "Right")
    assert degrees_apart(down["tip_degrees"], 190) < 15
    assert result.returncode == 1
    half_written, missing = result.stderr.splitlines()
    assert "b.jpg: not a whole" in half_written
    assert "gone.jpg: No such file" in missing


def test_many_pictures_keep_their_order(tmp_path):
    coils = [encode_jpeg(paint_coil(1, tip, 420)) for tip in (0, 90, 180)]
    for number in range(150):
        (tmp_path / f"{number:03}.jpg").write_bytes(coils[number % 3])
    labels = [line["label"] for line in lines(fleetlens("classify", "spiral", tmp_path, "--json"))]
    assert labels == ["Up", "Right", "Down"] * 50


def test_no_worker_outlives_a_killed_command(tmp_path):
    write_picture(tmp_path / "0.jpg", paint_coil(1, 0))
    for number in range(1, 3000):  # more answers than the pipe holds
        os.link(tmp_path / "0.jpg", tmp_path / f"{number}.jpg")
    command = [sys.executable, "-m", "fleetlens_cli", "classify", "spiral", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        workers = psutil.Process(process.pid).children()
        process.kill()
    eventually(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))


def test_a_coil_is_found_in_a_capture_that_is_no_crop(tmp_path):
    write_picture(tmp_path / "capture.jpg", paint_tray(1, [[180]])[0])
    assert lines(fleetlens("classify", "spiral", tmp_path, "--json"))[0]["label"] == "Down"


def test_a_mango_gets_words_and_a_blank_picture_is_unsure(tmp_path):
    write_picture(tmp_path / "1.png", paint_mango(1, "D"))
    write_picture(tmp_path / "2.png", np.full((200, 300, 3), 200, np.uint8))
    green, blank = fleetlens("classify", "mango", tmp_path).stdout.splitlines()
    assert "Immature: maturity immature" in green
    assert "Unsure" in blank


def test_a_phone_photo_is_shrunk_as_it_loads_and_keeps_its_answer(tmp_path):
    write_picture(tmp_path / "large.jpg", cv2.resize(paint_coil(1, 190, 448), (3000, 3000)))
    assert read_picture(tmp_path / "large.jpg", 720).shape == (750, 750, 3)
    assert lines(fleetlens("classify", "spiral", tmp_path, "--json"))[0]["label"] == "Down"


def test_locate_lists_each_coil_and_draws_them_but_never_over_the_original(tmp_path):
    scene, circles = paint_tray(1, [[0, 180, 270]])
    write_picture(tray := tmp_path / "tray.png", scene)
    found = lines(fleetlens("locate", tray, "--json", "--out", tmp_path / "drawn.png"))
    assert [coil["label"] for coil in found] == ["Up", "Down", "Left"]
    assert [coil["x"] for coil in found] == pytest.approx([circle.x for circle in circles], abs=20)
    assert (read_picture(tmp_path / "drawn.png") != scene).any()
    assert "would overwrite" in fleetlens("locate", tray, "--out", tray, check=False).stderr


def test_count_gives_a_line_for_each_fruit(tmp_path):
    belt = write_belt_video(tmp_path / "belt.mp4", seconds=6)
    fruit = lines(fleetlens("count", tmp_path / "belt.mp4", "--json"))
    assert len(belt.passed(6)) <= len(fruit) <= len(belt.passed(7))  # those in view at the end count too
    assert fruit[0].keys() >= {"file", "label", "confidence", "maturity", "appearance"}
