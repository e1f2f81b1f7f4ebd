"""From a wrong answer in the field to a better model on every unit, with every part real."""

import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import cv2
import msgspec
import numpy as np
import onnx
import pytest
from sqlalchemy import select

from fleetlens_backend.alerts.settings import AlertSettings
from fleetlens_backend.learning import review, rollout
from fleetlens_backend.service.backend import Backend
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.store.tables.fleet import machines
from fleetlens_backend.store.tables.learning import model_files
from fleetlens_backend.units.health import list_units
from fleetlens_core.vocabulary import PLACEMENTS, middle_of, placement_at
from fleetlens_device.emulated.camera import SceneCamera
from fleetlens_device.kinds.calibration import MountedCoil
from fleetlens_device.settings import UnitSettings
from fleetlens_device.unit import Unit
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.runtime import Model, shipped_path
from fleetlens_models.spiral.classifier import CoilClassifier
from support.command import fleetlens
from support.programs import eventually
from support.units import running

PATIENCE = 90

# The self-test runs in the middle of a swap, so a kill there finds it half done.
KILLED_WHILE_SWAPPING = """
import os, sys, threading, msgspec, numpy
from fleetlens_device.emulated.camera import SceneCamera
from fleetlens_device.kinds import mounted
from fleetlens_device.settings import UnitSettings
from fleetlens_device.unit import Unit

mounted.try_classifier = lambda classifier: os.kill(os.getpid(), 9)
camera = SceneCamera(lambda seconds: numpy.full((64, 64, 3), 128, numpy.uint8))
Unit(msgspec.json.decode(sys.stdin.read(), type=UnitSettings), camera=camera).run(threading.Event())
"""


class Machine:
    """A cabinet of painted coils, and the mounted unit that watches it."""

    def __init__(self, name, seed, broker_url, folder, *, rows=2, kickers=False):
        self.name, self.seed, self.kickers = name, seed, kickers
        self.slots = [f"{row}{column}" for row in "ABCD"[:rows] for column in "1234"]
        random = np.random.default_rng(seed)
        middles = [
            random.permutation([middle_of(placement) for placement in PLACEMENTS]) for _ in range(rows)
        ]
        circles = self.paint(np.array(middles) + random.uniform(-20, 20, (rows, 4)))
        settings = UnitSettings(
            unit=name,
            kind="mounted",
            machine=name,
            brokers=[broker_url],
            state=str(folder / name),
            lcd="none",
            frames_per_second=4,
            fault_seconds=PATIENCE,
            still_seconds=0.2,
            agreeing_frames=1,
            confirm_minutes=1440,
            sample_share=1,
        )
        coils = list(map(MountedCoil, self.slots, circles))
        self.unit = Unit(settings, camera=SceneCamera(lambda _: self.picture, fps=10), coils=coils)

    def paint(self, tips):
        bare_ends = (tips + 180 * self.kickers) % 360
        picture, circles = paint_tray(self.seed, bare_ends.tolist(), (900, 320 * len(tips)))
        if self.kickers:
            for circle, tip in zip(circles, tips.flat, strict=True):
                add_kicker(picture, circle, tip)
        self.picture, self.tips = picture, tips
        self.truth = dict(zip(self.slots, map(placement_at, tips.flat), strict=True))
        return circles

    def still_works(self, database):
        """Whether the server learns of it when every coil makes half a turn."""
        self.paint(self.tips + 180)
        return eventually(lambda: self.rightly_placed(database) >= 0.75 * len(self.slots), PATIENCE)

    def state(self, database):
        return next(iter(list_units(database, name=self.name)), None)

    def runs(self, database, model):
        return eventually(lambda: (state := self.state(database)) and state.model == model, PATIENCE)

    def rightly_placed(self, database):
        """How many of its coils the server has right."""
        query = select(coils.c.slot, coils.c.label).join(machines).where(machines.c.name == self.name)
        with database.read() as connection:
            return sum(self.truth[slot] == label for slot, label in connection.execute(query))


def add_kicker(picture, circle, tip):
    """A make of coil that ends in a yellow plastic kicker, with a bare wire end showing opposite.

    Our painter teaches that the bare end is the tip, so the better a model learns, the surer its mistake.
    """
    x, y, radius = map(round, circle)
    for colour, width in (((20, 20, 20), 0.28), ((40, 220, 250), 0.17)):
        cv2.ellipse(
            picture, (x, y), (radius, radius), tip - 90, -14, 14, colour, round(width * radius), cv2.LINE_AA
        )


@pytest.fixture
def server(tmp_path, mosquitto):
    """The database of a running backend."""
    database = Database.in_folder(tmp_path / "data")
    with running(Backend(database, [mosquitto.address], AlertSettings())):
        yield database
    database.close()


def test_corrections_from_one_machine_put_every_unit_right(server, mosquitto, tmp_path):
    def command(*words):
        return fleetlens(
            *words, cwd=tmp_path, env={"FLEETLENS_DATA": str(tmp_path / "data"), "OMP_NUM_THREADS": "1"}
        )

    lobby = Machine("lobby", 1, mosquitto.url, tmp_path, rows=4, kickers=True)
    gym = Machine("gym", 2, mosquitto.url, tmp_path, rows=4, kickers=True)
    shipped = Model("spiral").name
    with ExitStack() as field:
        for machine in (lobby, gym):
            field.enter_context(running(machine.unit))
        eventually(lambda: review.waiting(server, "spiral") >= 32, PATIENCE)
        assert max(lobby.rightly_placed(server), gym.rightly_placed(server)) <= 8
        print(f"Right of 16 before: lobby {lobby.rightly_placed(server)}, gym {gym.rightly_placed(server)}")
        gym.unit.offline.set()

        for picture in review.queue(server, "spiral", 100):
            if picture.unit == "lobby":
                review.give_verdict(server, picture.id, lobby.truth[picture.place.split()[1]], "North route")
        assert review.field_accuracy(server)[0].share <= 0.5

        command("export", "pictures", "corrected")
        training = command("model", "train", "corrected", "--out", "better.onnx", "--steps", 150)
        print(training.stderr.strip(), training.stdout, sep="\n")
        old, new = map(float, re.search(r"All .*?([\d.]+)% .*?([\d.]+)%", training.stdout).groups())
        assert new >= max(old, 66)
        better = Model("spiral", tmp_path / "better.onnx").name

        command("model", "publish", "better.onnx")
        lobby.runs(server, better)
        eventually(lambda: lobby.rightly_placed(server) >= 14, PATIENCE)
        assert (gym.state(server).model, gym.state(server).wanted_model) == (shipped, better)
        gym.unit.offline.clear()
        gym.runs(server, better)
        eventually(lambda: gym.rightly_placed(server) >= 14, PATIENCE)  # none of its pictures was trained on
        print(f"Right of 16 after: lobby {lobby.rightly_placed(server)}, gym {gym.rightly_placed(server)}")

        rollout.roll_back(server, "spiral")
        assert lobby.runs(server, shipped) and gym.runs(server, shipped)

    classifier = CoilClassifier(tmp_path / "better.onnx")
    ordinary = [classifier.classify(paint_coil(n, n % 4 * 90)).label == PLACEMENTS[n % 4] for n in range(20)]
    assert sum(ordinary) >= 18


def blanked():
    """A whole file with a good card, whose weights are all zero."""
    model = onnx.load(shipped_path("spiral"))
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT:
            weights.raw_data = bytes(len(weights.raw_data))
    return model.SerializeToString()


def renamed():
    """The shipped model under another hash."""
    model = onnx.load(shipped_path("spiral"))
    model.doc_string = "a later version"
    return model.SerializeToString()


def refusal_of(machine, database, name):
    def refusal():
        state = machine.state(database)
        return state and state.wanted_model == name and state.refusal

    return eventually(refusal, PATIENCE)


def test_a_bad_model_leaves_the_unit_on_its_old_one_and_the_server_says_why(server, mosquitto, tmp_path):
    lobby = Machine("lobby", 1, mosquitto.url, tmp_path)
    shipped = Model("spiral")
    bad = {
        "not a whole ONNX model": shipped.path.read_bytes()[:100_000],
        "failed the self-test": blanked(),
        "is a mango model": shipped_path("mango").read_bytes(),
    }
    for number, (reason, content) in enumerate(bad.items()):
        rollout.publish(server, content, "spiral", f"spiral-bad{number}")
        with running(lobby.unit):
            assert reason in refusal_of(lobby, server, f"spiral-bad{number}")
            state = lobby.state(server)
            assert (state.health, state.model, state.up_to_date) == ("degraded", shipped.name, False)
    assert "is a mango model" in fleetlens("model", "status", "--data", tmp_path / "data").stdout

    rollout.publish(server, renamed(), "spiral", "spiral-rotten")
    with server.write() as connection:
        connection.execute(
            model_files.update().filter_by(name="spiral-rotten").values(content=renamed()[::-1])
        )
    with running(lobby.unit):
        assert "SHA-256" in refusal_of(lobby, server, "spiral-rotten")
        assert lobby.still_works(server)
        assert lobby.state(server).model == shipped.name


def test_a_kill_in_mid_swap_leaves_the_unit_on_its_old_model_and_the_server_says_why(
    server, mosquitto, tmp_path
):
    rollout.publish(server, renamed(), "spiral", "spiral-next")
    lobby = Machine("lobby", 1, mosquitto.url, tmp_path)
    script = [sys.executable, "-c", KILLED_WHILE_SWAPPING]
    settings = msgspec.json.encode(lobby.unit.settings)
    assert subprocess.run(script, input=settings, timeout=PATIENCE).returncode == -signal.SIGKILL
    with running(lobby.unit):
        assert "stopped while swapping" in refusal_of(lobby, server, "spiral-next")
        assert lobby.still_works(server)
        assert lobby.state(server).model == Model("spiral").name
