import hashlib
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from fleetlens_core.messages.transfer import CHUNK_BYTES, FileRef
from fleetlens_device.updates import models
from fleetlens_models.runtime import shipped_path
from support.programs import eventually
from support.units import coil, running


def shipped(task="spiral"):
    return shipped_path(task).read_bytes()


def edition(note, task="spiral", spoil=False):
    """The shipped model under another hash."""
    model = onnx.load_from_string(shipped(task))
    model.doc_string = note + " " * 3 * CHUNK_BYTES
    for weights in model.graph.initializer if spoil else ():
        if len(weights.dims) > 1:
            values = onnx.numpy_helper.to_array(weights)
            weights.CopyFrom(onnx.numpy_helper.from_array(np.zeros_like(values), weights.name))
    return model.SerializeToString()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def runs(backend, model_sha256):
    return backend.heartbeat(lambda beat: beat.model.sha256 == model_sha256)


def settle(backend):
    """Let the unit have several chances to act on its orders."""
    first = backend.heartbeat().beat
    return backend.heartbeat(lambda beat: beat.beat > first + 5)


@pytest.fixture
def rig(rig_for):
    return rig_for("handheld", picture=coil(180))


def test_a_published_model_is_swapped_in_kept_over_a_restart_and_rolled_back_with_no_fetch(rig, backend):
    first, second = backend.offer(edition("first")), backend.offer(edition("second"))
    with running(rig):
        for model in (first, second):
            backend.order(model=model)
            runs(backend, model.sha256)
    backend.fetches.clear()
    rig.unit.offline.set()
    with running(rig):
        rig.press("scan", bottom="OFFLINE   1 held")
        rig.unit.offline.clear()
        assert eventually(lambda: backend.readings)[0].model == f"spiral-{second.sha256[:4]}"
        backend.order(model=first)
        runs(backend, first.sha256)
        backend.order(model=None)
        runs(backend, sha256(shipped()))
    assert not backend.fetches


def test_a_download_resumes_after_a_cut_and_a_restart(rig, backend):
    backend.model, backend.serves_up_to = backend.offer(edition("new")), CHUNK_BYTES
    with running(rig):
        eventually(lambda: any(part.offset == 2 * CHUNK_BYTES for part in backend.fetches))
    backend.serves_up_to = None
    with running(rig):
        runs(backend, backend.model.sha256)
    assert [part.offset for part in backend.fetches].count(0) == 1


def test_a_part_spoilt_on_the_units_own_disk_is_fetched_again(rig, backend):
    backend.model = backend.offer(edition("new"))
    folder = rig.settings.state_folder / "downloads"
    folder.mkdir(parents=True)
    (folder / f"{backend.model.sha256}.part").write_bytes(bytes(1000))
    with running(rig):
        runs(backend, backend.model.sha256)


def served_as(backend, claimed, served):
    backend.files[sha256(claimed)] = served
    return FileRef(sha256(claimed), len(claimed))


@pytest.mark.parametrize(
    ("publish", "why"),
    [
        (lambda backend: backend.offer(shipped()[:50_000]), "it is not a whole ONNX model"),
        (
            lambda backend: backend.offer(shipped("mango")),
            "it is a mango model, and a spiral model is needed",
        ),
        (lambda backend: backend.offer(edition("blank", spoil=True)), "it failed the self-test"),
        (
            lambda backend: served_as(backend, edition("a"), edition("b")),
            "it does not match its SHA-256 hash",
        ),
        (lambda backend: served_as(backend, edition("a"), edition("a")[:70_000]), "it ends after 70000 of"),
    ],
    ids=["truncated", "wrong task", "useless", "corrupted on the way", "cut short on the way"],
)
def test_a_bad_model_is_refused_with_its_reason_and_the_old_one_works_on(rig, backend, publish, why):
    backend.model = publish(backend)
    with running(rig):
        state = backend.heartbeat(lambda beat: beat.model.refused).model
        backend.fetches.clear()
        rig.buttons.press("scan")
        assert eventually(lambda: backend.readings)[0].label == "Down"
        assert settle(backend).model == state and not backend.fetches
    assert (state.sha256, state.refused) == (sha256(shipped()), backend.model.sha256)
    assert state.refusal.startswith(why)


def test_a_model_that_rots_on_the_card_gives_way_to_the_last_good_one(rig, backend):
    first, second = backend.offer(edition("first")), backend.offer(edition("second"))
    with running(rig):
        for model in (first, second):
            backend.order(model=model)
            runs(backend, model.sha256)
    (rig.settings.state_folder / "models" / f"{second.sha256}.onnx").write_bytes(b"rot")
    backend.deaf = {"fetch"}
    with running(rig):
        assert "damaged" in runs(backend, first.sha256).warnings[0]
        backend.deaf = set()
        backend.heartbeat(lambda beat: beat.model.sha256 == second.sha256 and not beat.warnings)


def test_a_kill_in_mid_swap_leaves_the_old_model_says_so_and_is_tried_again(
    rig, backend, mosquitto, monkeypatch
):
    backend.model = backend.offer(edition("new"))
    dies_in_the_self_test = """
import os, sys, threading
from fleetlens_device.kinds import handheld
from support.units import Rig, coil
handheld.try_classifier = lambda classifier: os.kill(os.getpid(), 9)
Rig(sys.argv[1], sys.argv[2], "handheld", picture=coil(0)).run(threading.Event())
"""
    command = [sys.executable, "-c", dies_in_the_self_test, rig.settings.state, mosquitto.url]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], timeout=100).returncode == -signal.SIGKILL
    assert not eventually(lambda: backend.farewells)[0].clean, "the broker sends the will"
    with running(rig):
        state = backend.heartbeat(lambda beat: beat.model.refused).model
        assert state.sha256 == sha256(shipped()) and "stopped while swapping" in state.refusal
        now = models.uptime
        monkeypatch.setattr(models, "uptime", lambda: now() + models.SECOND_TRY_SECONDS)
        assert runs(backend, backend.model.sha256).model.refused is None


def test_a_line_swaps_only_between_lots(rig_for, backend):
    backend.lot, backend.model = "L-1", backend.offer(edition("new", "mango"))
    rig = rig_for("line", picture=np.full((120, 160, 3), 70, np.uint8))
    with running(rig):
        eventually(lambda: list(rig.settings.state_folder.glob("models/*.onnx")))
        assert settle(backend).model.sha256 == sha256(shipped("mango"))
        rig.unit.offline.set()
        eventually(lambda: backend.farewells)
        backend.lot = "L-2"  # it opens unseen, so some of its fruit have had the old model
        rig.unit.offline.clear()
        rig.shows("L-2.*")
        assert settle(backend).model.sha256 == sha256(shipped("mango"))
        backend.order(lot="L-3")
        runs(backend, backend.model.sha256)


def test_settings_that_cannot_be_read_are_refused_aloud(rig, backend):
    backend.settings = backend.offer(b'{"risky": ["Sideways"]}')
    with running(rig):
        beat = backend.heartbeat(lambda beat: beat.warnings)
    assert "Sideways" in beat.warnings[0] and beat.settings is None
