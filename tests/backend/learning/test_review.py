import pytest

from fleetlens_backend.learning import review
from fleetlens_backend.learning.pictures import picture_bytes, pictures_of_coil, pictures_of_incident
from fleetlens_backend.store.tables.coils import incidents
from fleetlens_core.errors import FleetlensError
from fleetlens_models.training.dataset import read_examples
from support.responder import Field, jpeg


@pytest.fixture
def field(database):
    return Field(database)


def queued(database, task="spiral"):
    return [picture.id for picture in review.queue(database, task)]


def test_the_queue_has_the_marked_then_the_sample_and_the_unsure_by_turns(field, database):
    for label, reason in [("Down", "risk")] * 2 + [("Up", "sample")] * 2 + [("Unsure", "unsure")] * 3:
        field.picture("u1", label, reason)
    field.picture("belt", "A", "sample", line="L")
    review.mark_wrong(database, 1)
    assert (queued(database), queued(database, "mango")) == ([1, 4, 7, 3, 6, 5], [8])
    review.give_verdict(database, 1, " up ", "North route")
    assert (queued(database), review.waiting(database, "spiral")) == ([4, 7, 3, 6, 5], 5)


def test_field_accuracy_comes_from_the_sample_alone(field, database):
    field.picture("u1", "Up", "sample")
    field.picture("u1", "Unsure", "unsure", sample=True)
    field.picture("u1", "Left", "sample", side="left")
    field.picture("u1", "Down", "risk")
    field.picture("u1", "Up", "sample")
    field.picture("u1", "Up", "sample", model="spiral-0002")
    for picture_id, label in {1: "Up", 2: "Down", 3: "Right", 4: "Up", 6: "Left"}.items():
        review.give_verdict(database, picture_id, label)
    first, second = review.field_accuracy(database)
    assert (first.model, first.right, first.reviewed, first.waiting) == ("spiral-0001", 2, 3, 1)
    assert first.interval == pytest.approx((0.208, 0.939), abs=0.001)
    assert (second.model, second.share) == ("spiral-0002", 0)


def test_a_verdict_must_fit_its_picture(field, database):
    field.picture("u1")
    with pytest.raises(FleetlensError, match="'A' is no label for picture 1: use Up, Right"):
        review.give_verdict(database, 1, "A")
    with pytest.raises(FleetlensError, match="there is no picture"):
        review.give_verdict(database, 10**30, "Up")


def test_an_export_is_grouped_by_coil_and_follows_a_changed_verdict(field, database, tmp_path):
    for machine, slot in [("../..", "A1"), ("../..", "A1"), ("VM/2", "A 2")]:
        field.picture("u1", machine=machine, slot=slot)
    field.picture("u1")
    for verdicts in ({1: "Up", 2: "Down", 3: "Unsure"}, {1: "Left"}):
        for picture_id, label in verdicts.items():
            review.give_verdict(database, picture_id, label)
        review.write_class_folders(database, review.reviewed(database, "spiral"), tmp_path / "out")
    examples = read_examples(tmp_path / "out")
    assert [(e.label, e.group) for e in examples] == [("Down", "A1"), ("Left", "A1"), ("Unsure", "VM_2_A_2")]
    assert examples[0].path.read_bytes() == jpeg()


def test_an_incident_shows_the_pictures_that_opened_and_resolved_it(field, database):
    field.picture("u1", "Down", content=jpeg(shade=10))
    field.picture("u1", "Left", "fixed", side="left")
    with database.write() as connection:
        opened = {"coil_id": 1, "state": "open", "label": "Down", "opened_at": 0, "raised_at": 0}
        connection.execute(incidents.insert().values(**opened, opened_run_id=1, opened_seq=1))
    before, after = pictures_of_incident(database, 1)
    assert (picture_bytes(database, before.id), before.place, after) == (jpeg(shade=10), "VM-1 A1", None)
    assert [(p.place, p.label, p.seen_label) for p in pictures_of_coil(database, 2)] == [
        ("VM-1 A1 left", "Left", "Right")
    ]


def test_marking_wrong_reopens_a_confirmation_and_keeps_a_correction(field, database, tmp_path):
    for verdict in ("Down", "Up"):
        field.picture("u1", "Down")
        review.give_verdict(database, field.seq, verdict)
    review.write_class_folders(database, review.reviewed(database, "spiral"), tmp_path / "out")
    for picture_id in (1, 2):
        review.mark_wrong(database, picture_id)
    review.write_class_folders(database, review.reviewed(database, "spiral"), tmp_path / "out")
    assert queued(database) == [1]
    assert [example.label for example in read_examples(tmp_path / "out")] == ["Up"]
