"""What users stored with 0.1.0 opens whole. Each later format adds a sample and a file like this one."""

import shutil
from pathlib import Path

import pytest

from fleetlens_backend.access.accounts import sign_in
from fleetlens_backend.alerts.technicians import list_technicians
from fleetlens_backend.learning.pictures import picture_bytes
from fleetlens_backend.learning.review import reviewed
from fleetlens_backend.store.database import Database
from fleetlens_backend.vending.rules import Rule, list_rules
from fleetlens_broker.hosting.folder import BrokerFolder
from fleetlens_device.kinds.calibration import Calibration
from fleetlens_device.outbox import Outbox
from fleetlens_device.settings import load_settings
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.painters.fruit import paint_mango
from fleetlens_models.spiral.classifier import CoilClassifier
from support.command import exported, fleetlens
from support.intake import Sender, coil

SAMPLES = Path(__file__).parent / "samples" / "0.1.0"


def unpacked(name, folder):
    shutil.unpack_archive(SAMPLES / name, folder)
    return folder


def columns(what, names, options):
    return [" ".join(row[name] or "-" for name in names.split()) for row in exported(what, *options)]


@pytest.mark.parametrize("form", ["data folder", "backup", "backup into postgres"])
def test_the_records_open_whole(form, tmp_path, request):
    url = request.getfixturevalue("postgres").new_database() if "postgres" in form else None
    options = ["--data", tmp_path, *(["--database", url] if url else [])]
    if form == "data folder":
        unpacked("data.zip", tmp_path)
    else:
        fleetlens("restore", SAMPLES / "backup.zip", *options)

    assert columns("incidents", "id machine slot side state label resolution acknowledged_by", options) == [
        "1 VM-1 A1 right open Down - -",
        "2 VM-1 010 right resolved Down fixed -",
        "3 VM-1 A2 left resolved Down fine as it is -",
        "4 VM-2 B1 right acknowledged Left - South route",
        "5 VM-2 B2 right resolved Down pusher fitted -",
    ]
    assert columns("lots", "lot grower cultivar opened_at total A B C D E Unsure", options) == [
        "L-2 - Keitt 2023-11-15 06:16:00+08:00 3 1 0 0 1 1 0",
        "L-1 Hill farm Carabao 2023-11-15 06:14:00+08:00 6 2 1 1 1 0 1",
    ]
    assert columns("machines", "machine site route model slot product", options)[::5] == [
        "VM-1 Station North Snack 010 Nuts",
        "VM-2 École South Combo B2 Mints",
    ]
    with Database(url) if url else Database.in_folder(tmp_path) as database:
        assert list_rules(database) == [Rule("Combo", "", ("Down", "Left"))]
        assert sign_in(database, "operator", "sample password")
        [technician] = list_technicians(database)
        assert (technician.routes, technician.quiet_hours) == (("North",), "22:00-06:30")
        [picture] = reviewed(database, "spiral")
        assert (picture.place, picture.verdict) == ("VM-1 010", "Down")
        assert picture_bytes(database, picture.id).startswith(b"\xff\xd8")
        assert Sender(database)(coil(1), unit="vm-1")["stored"] == [[1, 1]]
    assert len(exported("readings", *options)) == 16  # the repeat was known for one
    assert BrokerFolder(tmp_path).accounts.units() == ["vm-1"]
    assert (tmp_path / "fleetlens.toml").read_text() == "alert-wait = 20\n"


def test_an_outbox_still_holds_its_unsent_readings(tmp_path):
    with Outbox(unpacked("unit-state.zip", tmp_path)) as outbox:
        spiral, mango = outbox.oldest(10).readings
    assert (spiral.seq, spiral.slot, spiral.label, spiral.tip_degrees) == (1, "A1", "Down", 176)
    assert (mango.seq, mango.line, mango.lot, mango.label) == (2, "Line 1", "L-2", "B")
    assert (round(spiral.at), spiral.time_unsure) == (1_700_000_040, False)


def test_a_calibration_still_names_its_coils(tmp_path):
    calibration = Calibration.load(unpacked("unit-state.zip", tmp_path))
    assert [(each.slot, each.side, round(each.circle.x)) for each in calibration.coils] == [
        ("A1", "right", 243),
        ("A2", "left", 640),
        ("A2", "right", 1037),
    ]


def test_a_unit_file_still_reaches_its_broker():
    settings = load_settings(SAMPLES / "vm-1.toml")
    [broker] = settings.addresses()
    assert (settings.kind, settings.machine) == ("mounted", "VM-1")
    assert (str(broker), broker.username) == ("mqtts://127.0.0.1:18883", "vm-1")
    assert broker.authority.startswith("-----BEGIN CERTIFICATE-----")


def test_retrained_models_still_answer_and_keep_their_cards():
    classifier, grader = CoilClassifier(SAMPLES / "spiral.onnx"), MangoGrader(SAMPLES / "mango.onnx")
    assert [classifier.classify(paint_coil(1, tip)).label for tip in (0, 180)] == ["Up", "Down"]
    assert grader.grade(paint_mango(1, "A")).label == "A"
    assert classifier.model.card.training_data[-1] == "Fine-tuned on 4 of its owner's pictures."
    assert grader.model.card.training_data[-1] == "Fine-tuned from mango-3096 on 5 pictures"
