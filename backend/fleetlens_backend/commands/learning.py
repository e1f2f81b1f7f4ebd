"""The server's part in the learning loop: `review`, `export pictures`, `model status` and `rollback`."""

from dataclasses import asdict
from pathlib import Path

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table, progress_bar
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json
from fleetlens_core.vocabulary import Task, counted


def list_queue(
    task: Task = "spiral",
    /,
    *,
    limit: int = 24,
    out: Path | None = None,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """List the pictures that await a verdict.

    Parameters
    ----------
    task
        spiral for coils, mango for fruit.
    limit
        How many to list.
    out
        Also save them in this folder, each as ID.jpg.
    """
    from fleetlens_backend.learning import review
    from fleetlens_backend.learning.pictures import picture_bytes

    if not 1 <= limit <= 10_000:
        raise FleetlensError("--limit must be from 1 to 10000")
    database = store.open()
    pictures = review.queue(database, task, limit)
    rows = []
    for picture in pictures:
        why = "marked wrong" if picture.marked_wrong else "sample" if picture.sample else "unsure"
        rows.append((picture.id, picture.place, picture.seen_label, picture.model, why))
        if out and (jpeg := picture_bytes(database, picture.id)):
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{picture.id}.jpg").write_bytes(jpeg)
    if as_json:
        print_json(pictures)
        return
    print_table(("ID", "Place", "Answer", "Model", "Why"), rows, f"No {task} pictures await a verdict.")
    if pictures:
        print(
            f"{len(pictures)} of {review.waiting(database, task)}. Next: fleetlens review label LABEL ID..."
        )


def label(
    verdict: str, pictures: list[int], /, *, by: str | None = None, store: DataOptions = DEFAULT_DATA
) -> None:
    """Say what some pictures show.

    Parameters
    ----------
    verdict
        Up, Right, Down or Left, as seen in the picture; A to E; or Unsure where nobody could tell.
    pictures
        Their numbers, from `review list`.
    by
        Who says so.
    """
    from fleetlens_backend.learning.review import give_verdict

    database = store.open()
    for picture in pictures:
        print(f"Picture {picture} is {give_verdict(database, picture, verdict, by)}.")


def export_pictures(folder: Path, /, *, task: Task | None = None, store: DataOptions = DEFAULT_DATA) -> None:
    """Write the reviewed pictures as class folders, ready for `model train`.

    Parameters
    ----------
    folder
        Where to write them. Exporting to it again brings it up to date.
    task
        Needed only where both coils and mangoes have been reviewed.
    """
    import shlex

    from fleetlens_backend.learning import review

    database = store.open()
    found = (review.reviewed(database, name) for name in review.CHOICES if task in (None, name))
    by_task = [pictures for pictures in found if any(picture.verdict for picture in pictures)]
    if not by_task:
        raise FleetlensError("no such pictures have a verdict yet: use the Review page or `fleetlens review`")
    if len(by_task) > 1:
        raise FleetlensError("both coils and mangoes have been reviewed: add --task spiral or --task mango")
    with progress_bar("Writing") as show:
        counts = review.write_class_folders(database, by_task[0], folder, show)
    classes = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
    print(f"Wrote {counted(counts.total(), 'picture')}: {classes}.")
    print(f"Next: fleetlens model train {shlex.quote(str(folder))}")


def status(*, as_json: AsJson = False, store: DataOptions = DEFAULT_DATA) -> None:
    """Show each model: the units that should run it and do, its answers, and its accuracy in the field."""
    from fleetlens_backend.learning.review import field_accuracy
    from fleetlens_backend.learning.rollout import versions

    database = store.open()
    found = versions(database)
    scores = {score.model: score for score in field_accuracy(database) if score.reviewed}
    if as_json:
        samples = {name: {"right": one.right, "reviewed": one.reviewed} for name, one in scores.items()}
        print_json(asdict(one) | samples.get(one.name, {"right": 0, "reviewed": 0}) for one in found)
        return
    accuracy = {name: f"{score.share:.0%} of {score.reviewed}" for name, score in scores.items()}
    print_table(
        ("Model", "Wanted", "Running", "Readings", "Down", "Unsure", "Sample right"),
        [
            (
                version.name,
                version.wanted,
                version.running,
                version.readings,
                *(
                    None if rate is None else f"{rate:.1%}"
                    for rate in (version.down_rate, version.unsure_rate)
                ),
                accuracy.get(version.name),
            )
            for version in found
        ],
        "No unit has reported a model yet, and none is published.",
    )
    for version in found:
        if version.refused:
            print(f"{counted(version.refused, 'unit')} refused {version.name}: {'; '.join(version.refusals)}")


def rollback(task: Task, name: str | None = None, /, *, store: DataOptions = DEFAULT_DATA) -> None:
    """Withdraw the model published last, so that units go back to the one before.

    Parameters
    ----------
    task
        spiral for coils, mango for fruit.
    name
        Only if it is this one, which makes the command safe to repeat.
    """
    from fleetlens_backend.learning.rollout import roll_back

    print(roll_back(store.open(), task, name))
