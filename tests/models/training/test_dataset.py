from pathlib import Path

import pytest

from fleetlens_models.training.dataset import DatasetError, Example, folds_by_group, read_examples, task_of


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def groups_in(folder):
    return {example.path.relative_to(folder).as_posix(): example.group for example in read_examples(folder)}


def test_class_folders_may_have_any_case_and_strays_are_ignored(tmp_path, caplog):
    make(tmp_path, "DOWN/1.JPG", "up/2.png", "up/Thumbs.db", "up/._2.png", "notes.txt", "Dwon/3.jpg")
    assert [(e.path.name, e.label) for e in read_examples(tmp_path)] == [("1.JPG", "Down"), ("2.png", "Up")]
    assert "Dwon" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["Down/A/1.jpg", "Up/a/2.jpg", "Up/B/3.jpg"],
        ["lobby/Down/1.jpg", "lobby/Up/2.jpg", "gym/Up/3.jpg"],
        ["Down/VM-1_B4__1.jpg", "Up/VM-1_B4__2.jpg", "Up/VM-1_B5__3.jpg"],
    ],
)
def test_a_subfolder_or_an_exported_name_is_a_group_across_classes(tmp_path, names):
    first, second, third = map(groups_in(make(tmp_path, *names)).get, names)
    assert first == second != third
    assert task_of(read_examples(tmp_path)) == "spiral"


def test_numbered_shots_of_a_named_subject_are_a_group(tmp_path):
    subjects = ("crisps", "nuts", "gum")
    make(
        tmp_path, *(f"{side}/{name}_{n}.jpg" for side in ("Up", "Down") for name in subjects for n in (1, 2))
    )
    assert set(groups_in(tmp_path).values()) == set(subjects)


def test_a_cameras_consecutive_shots_stay_together(tmp_path):
    groups = groups_in(make(tmp_path, *(f"a/IMG_{n}.jpg" for n in range(1, 51))))
    assert len(set(groups.values())) == 10
    assert groups["a/IMG_6.jpg"] == groups["a/IMG_10.jpg"] != groups["a/IMG_11.jpg"]


@pytest.mark.parametrize(
    "content",
    [
        "file,label,group,tip_degrees\nx/é.jpg,Down,one,176.5\n".encode(),
        "My coils;;\r\n\r\nFile;LABEL;Group;Tip degrees\r\n;;;\r\nx\\é.jpg; down ;One;176,5\r\n".encode(
            "cp1252"
        ),
        "label\tfile\ttip_degrees\tgroup\nDOWN\tx/é.jpg\t176.5°\tone".encode("utf-16"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content):
    (make(tmp_path, "x/é.jpg") / "Labels.CSV").write_bytes(content)
    assert read_examples(tmp_path) == [Example(tmp_path / "x/é.jpg", "Down", "one", 176.5)]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("file,label\n1.jpg,Sideways", "row 2: 'Sideways' is not a label"),
        ("file,label\n\n2.jpg,Up", "row 3: there is no picture '2.jpg'"),
        ("file,label\n1.jpg,Up\n1.jpg,Down", "both Up and Down"),
        ("file,label,tip_degrees\n1.jpg,Up,noon", "'noon' is not an angle"),
        ("file,label,tip_degrees\n1.jpg,Up,3,5", "more cells"),
        ("1.jpg,Up", "heading 'file'"),
        ("file,kind\n1.jpg,Up", "gives no label.*ignored: 'kind'"),
        ('file,label,group\n1.jpg,Up,"one\n1.jpg,Up,two', "row 2 has a stray or unclosed"),
        ("file,label", "no labelled pictures"),
    ],
)
def test_a_faulty_sheet_is_refused_with_the_cause(tmp_path, text, problem):
    (make(tmp_path, "1.jpg") / "labels.csv").write_text(text)
    with pytest.raises(DatasetError, match=problem):
        read_examples(tmp_path)


def test_coils_and_mangoes_in_one_folder_are_refused(tmp_path):
    with pytest.raises(DatasetError, match="mix coils and mangoes"):
        task_of(read_examples(make(tmp_path, "Up/1.jpg", "A/2.jpg")))


def test_folds_keep_groups_whole_and_spread_each_label():
    examples = [
        Example(Path(f"{label}{group}-{shot}"), label, f"{label}{group}")
        for label in "ABC"
        for group in range(6)
        for shot in range(group + 1)
    ]
    folds = folds_by_group(examples, 3)
    assert sorted(e.path for _, held in folds for e in held) == sorted(e.path for e in examples)
    for train, held in folds:
        assert {e.group for e in train}.isdisjoint(e.group for e in held)
        assert [sum(e.label == label for e in held) for label in "ABC"] == [7, 7, 7]
