"""The README's commands, run as they are written. CI itself runs those that begin with make or pip."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.pictures import write_picture
from support.command import FLEETLENS, Running
from support.programs import eventually, free_port, program
from support.scan_photos import cabinet, photo
from support.videos import write_belt_video

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
COMMANDS = [command for block in BLOCKS for command in re.split(r"\n(?=\S)", block.strip())]


def starting(*beginnings):
    found = [command for command in COMMANDS if command.startswith(beginnings)]
    assert found
    return found


def shell(command, folder, typed=None, **variables):
    env = os.environ | {"PATH": f"{Path(FLEETLENS).parent}:{os.environ['PATH']}"} | variables
    return subprocess.run(
        ["bash", "-ec", command], cwd=folder, env=env, input=typed, capture_output=True, text=True, check=True
    ).stdout


def test_every_command_is_one_that_is_run_here_or_by_ci():
    known = (
        "make ",
        "pip install",
        "fleetlens serve",
        "mosquitto_pub",
        "fleetlens export",
        "fleetlens scan",
        "fleetlens machine approve",
        "fleetlens classify",
        "fleetlens locate",
        "fleetlens count",
    )
    assert starting(*known) == COMMANDS


def test_a_photo_is_scanned_and_approved_and_the_mosquitto_pub_line_raises_an_alert(tmp_path, webhook):
    program("mosquitto_pub")
    (serve,), (publish,), (export,) = (
        starting("fleetlens serve"),
        starting("mosquitto_pub"),
        starting("fleetlens export"),
    )
    port = str(free_port())
    env = {
        "FLEETLENS_DATA": str(tmp_path),
        "FLEETLENS_BROKER_PORT": port,
        "FLEETLENS_PORT": "0",
        "FLEETLENS_NOTIFY": webhook.url,
    }
    with Running(*serve.partition("#")[0].split()[1:], env=env):
        shell(publish.replace("1883", port), tmp_path)
        (post,) = eventually(lambda: webhook.posts)
        assert "VM-014" in post["title"]
        assert "VM-014,B4,right,open" in shell(export, tmp_path, **env)

        (tmp_path / "photo.jpg").write_bytes(photo(cabinet(B3=180)))
        (scan,), (approve,) = starting("fleetlens scan"), starting("fleetlens machine approve")
        shell(scan, tmp_path, "y\n", **env)
        assert "VM-1,B3,right,open" in shell(export, tmp_path, **env)
        assert "resolved: 1" in shell(approve, tmp_path, **env)


def test_the_picture_commands_answer(tmp_path):
    write_picture(tmp_path / "coil.jpg", paint_coil(1, 180))
    write_picture(tmp_path / "mangoes" / "1.jpg", paint_mango(1, "D"))
    write_picture(tmp_path / "cabinet.jpg", paint_tray(1, [[0, 180, 0]])[0])
    write_belt_video(tmp_path / "belt.mp4", seconds=3)
    answers = [
        shell(command, tmp_path)
        for command in starting("fleetlens classify", "fleetlens locate", "fleetlens count")
    ]
    for answer, expected in zip(answers, ["Down", "Immature", "Down", "maturity"], strict=True):
        assert expected in answer


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
