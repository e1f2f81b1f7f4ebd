"""The demo's own promises. test_stories.py drives its dashboard."""

import random

import pytest

from fleetlens_cli.demo.fleet import LINES, build_machines, tip_in
from fleetlens_core.vocabulary import placement_at
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.coils import paint_tray
from fleetlens_models.spiral.classifier import CoilClassifier
from support.command import Running, exported, fleetlens
from support.programs import eventually


def test_a_live_unit_raises_an_alert_that_reaches_nobody_outside(tmp_path, webhook):
    outside = {"FLEETLENS_NOTIFY": webhook.url, "FLEETLENS_DATABASE": f"sqlite:///{tmp_path}/real.db"}
    with Running("demo", "--port", 0, "--data", tmp_path / "demo", env=outside) as demo:
        machine = demo.wait_for(r"A vend leaves (\S+)")[1]
        demo.wait_for(f"Alert: {machine}")
        demo.wait_for("the handheld's LCD reads: .*RISK")

        demo.wait_for("The operator approves VM-121")
        slipped = demo.wait_for(r"VM-121 has stayed quiet. Now (\S+) slips")
        demo.wait_for(f"Alert: VM-121.*: {slipped[1]} is at risk")
        assert demo.output.count("Alert: VM-121") == 2  # its first day, and the one coil

        def live_units():
            return {
                row["unit"]
                for row in exported("readings", "--data", tmp_path / "demo", "--since", "10m")
                if row["run"] != "history"
            }

        eventually(lambda: live_units() >= {"vm-101", "handheld-north", "line-1", "line-2"})
        assert demo.interrupt() == 0
        assert "Traceback" not in demo.output
    assert not webhook.attempts
    assert not (tmp_path / "real.db").exists()


def test_a_folder_with_anything_in_it_is_left_alone(tmp_path):
    (tmp_path / "fleetlens.db").write_text("a real fleet")
    result = fleetlens("demo", "--data", tmp_path, check=False, timeout=60)
    assert "is not empty" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["fleetlens.db"]


def test_its_painted_coils_mostly_get_their_intended_labels():
    rng, classifier, right = random.Random(7), CoilClassifier(), []
    for machine in filter(lambda machine: machine.mounted, build_machines(rng)):
        machine.tips |= {slot: tip_in("Down", rng) for slot in ("A2", "B4")}
        answers = classifier.classify_at(*paint_tray(machine.seed, machine.trays()))
        right += [
            answer.label == placement_at(tip)
            for answer, tip in zip(answers, machine.tips.values(), strict=True)
        ]
    assert sum(right) >= 0.9 * len(right)


@pytest.mark.parametrize(
    ("seed", "line"), list(enumerate(LINES)), ids=lambda value: getattr(value, "name", value)
)
def test_its_painted_fruit_mostly_get_their_intended_grades(seed, line):
    belt, counter = PaintedBelt(seed, line.per_second, mix=line.mix), BeltCounter(MangoGrader())
    fruit = [one for frame in range(300) for one in counter.feed(belt.frame(frame / 10), frame / 10)]
    intended = belt.passed(30)
    assert len(intended) - 3 <= len(fruit) <= len(intended)
    assert sum(one.answer.label == grade for one, grade in zip(fruit, intended, strict=False)) >= 0.75 * len(
        fruit
    )
