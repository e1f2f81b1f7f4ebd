"""Pictures to LCD to Mosquitto to database to alert to tally, through the commands that users run."""

import json
from collections import Counter
from pathlib import Path

import pytest

from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import find_pictures, read_picture, write_picture
from support.command import Running, exported, fleetlens
from support.programs import eventually

SHARED = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture
def pictures(tmp_path):
    """A folder with one Down coil and a folder of six mangoes: from the public sets if here, or painted."""
    if SHARED.is_dir():
        coil = read_picture(next(find_pictures([SHARED / "spiral/study/Down"])))
        sets = ("maturity/immature", "appearance/third")
        fruit = [
            read_picture(path)
            for name in sets
            for path in list(find_pictures([SHARED / "mango" / name]))[::60]
        ]
    else:
        coil, fruit = paint_coil(1, 200), [paint_mango(seed, grade) for seed, grade in enumerate("DDDCCC")]
    write_picture(tmp_path / "coils" / "0.png", coil)
    for number, picture in enumerate(fruit):
        write_picture(tmp_path / "fruit" / f"{number}.png", picture)


def run_unit(folder, name, camera, *place):
    """Enrol a unit, show it a folder of pictures, and return what its LCD drew."""
    fleetlens("unit", "add", name, *place, "--data", "data", cwd=folder)
    file = folder / f"{name}.toml"
    file.write_text(f'{file.read_text()}camera = "{camera}"\nlcd = "terminal"\n')
    return fleetlens("unit", "run", file, timeout=90).stdout


@pytest.mark.usefixtures("pictures")
def test_a_down_coil_alerts_once_and_mangoes_are_tallied(tmp_path, mosquitto, webhook):
    data = ["--data", tmp_path / "data"]
    alerts = ["--notify", webhook.url, "--alert-wait", 0]
    with Running("serve", *data, "--broker", mosquitto.url, *alerts, "--no-dashboard") as server:
        mounted_lcd = run_unit(tmp_path, "pi-1", "coils", "--machine", "VM-014")
        eventually(lambda: webhook.posts)
        line_lcd = run_unit(tmp_path, "pi-2", "fruit", "--line", "Line 1")
        assert server.interrupt() == 0

    assert "RISK" in mounted_lcd
    assert "A1" in mounted_lcd
    (post,) = webhook.posts
    assert "VM-014" in post["title"]
    assert "Turn it" in post["message"]
    assert [(row["machine"], row["slot"], row["state"]) for row in exported("incidents", *data)] == [
        ("VM-014", "A1", "open")
    ]

    coil, *fruit = exported("readings", *data)
    assert (coil["unit"], coil["label"]) == ("pi-1", "Down")
    classified = fleetlens("classify", "mango", tmp_path / "fruit", "--json").stdout.splitlines()
    grades = [json.loads(line)["label"] for line in classified]
    assert [row["label"] for row in fruit] == grades
    assert sum(grade == intended for grade, intended in zip(grades, "DDDCCC", strict=True)) >= 4
    (tally,) = exported("lots", *data)
    assert {grade: int(tally[grade]) for grade in "CD"} == {grade: Counter(grades)[grade] for grade in "CD"}
    assert "6" in line_lcd
