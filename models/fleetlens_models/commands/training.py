"""`model train`, `evaluate` and `explain`: making a model better, and seeing how good it is."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json
from fleetlens_core.vocabulary import Task, counted
from fleetlens_models.commands.classify import ModelFile

if TYPE_CHECKING:
    from fleetlens_models.training.dataset import Example
    from fleetlens_models.training.regression import Trial

_PROVES_LITTLE = (
    "The pictures are all of one group, as far as their names and folders tell, so the held-out score proves"
    " little: it was taken on near-duplicates. Put other lots or machines in folders of their own."
)


def train(
    folder: Path,
    /,
    *,
    out: Path = Path(),
    base: Path | None = None,
    use_all: Annotated[bool, Parameter(negative=())] = False,
    steps: Annotated[int | None, Parameter(validator=validators.Number(gte=10, lte=20_000))] = None,
    as_json: AsJson = False,
) -> None:
    """Fine-tune a model on your own pictures, then compare old and new on some of them and on what it knew.

    Parameters
    ----------
    folder
        Class folders (Up, Right, Down, Left, or A to E, and Unsure), or a labels.csv and its pictures.
    out
        The .onnx file to write, or a folder in which to name it for its version.
    base
        The model to start from, with its .safetensors beside it. Default: the shipped one.
    use_all
        Hold nothing out. The model learns from every picture, and is scored only on what it knew.
    steps
        How long to train. Default: more for more pictures.
    """
    # PyTorch's threads spin while they wait, which beside a running server costs more than it gains.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import shlex
    import tempfile

    import msgspec
    from rich.console import Console

    from fleetlens_models.runtime import Model
    from fleetlens_models.training import regression
    from fleetlens_models.training.dataset import hold_out, is_one_group, read_examples, task_of
    from fleetlens_models.training.export import trainable_path, write_card
    from fleetlens_models.training.judging import comparison, judge
    from fleetlens_models.training.lessons import lessons_path, read_lessons, write_lessons

    examples = read_examples(folder)
    task = task_of(examples)
    old = Model(task, base)
    named = out.suffix.lower() == ".onnx"
    if named and (taken := next(filter(Path.exists, (out, lessons_path(out))), None)):
        raise FleetlensError(f"{taken} already exists; move it, or name another file with --out")
    destination = out.parent if named else out
    destination.mkdir(parents=True, exist_ok=True)
    taught, held_out = (examples, []) if use_all else hold_out(examples)
    kept = f", holding out {_sized(held_out)}" if held_out else ""
    print(f"Training {old.name} on {_sized(taught)}{kept}", file=sys.stderr)
    before = judge(task, old.path, held_out)
    with tempfile.TemporaryDirectory(dir=destination, prefix=".training-") as scratch:
        draft = Path(scratch) / "model.onnx"
        earlier = read_lessons(old.path, Path(scratch) / "earlier", examples)
        _fine_tuner(task)([*taught, *earlier], old.path, draft, steps)
        after = judge(task, draft, held_out)
        rights = [sum(scores.right for scores in each.values()) for each in (before, after)]
        trials = [regression.Trial("held-out pictures", len(held_out), *rights)] if held_out else []
        trials += _earlier_trials(task, old.path, draft, earlier)
        write_card(
            draft, msgspec.structs.replace(Model(task, draft).card, scores=regression.card_scores(trials))
        )
        write_lessons(draft, [*earlier, *taught])
        name = Model(task, draft).name
        written = out if named else out / f"{name}.onnx"
        for path_of in (trainable_path, lessons_path, Path):
            path_of(draft).replace(path_of(written))
    losses = regression.losses(trials)
    if as_json:
        outcome = {"trials": [trial._asdict() for trial in trials], "regression": losses or None}
        print_json([{"model": name, "file": written, "base": old.name, **outcome}])
        return
    for aspect in before:
        Console().print(comparison(before[aspect], after[aspect], old.name, name))
    Console().print(regression.trials_table(trials))
    if held_out and is_one_group(examples):
        print(_PROVES_LITTLE)
    if losses:
        print(f"Wrote {written}, but it is clearly worse than before: {losses}.")
        print("`fleetlens model publish` will refuse it. Check the labels, or add pictures of other kinds.")
    elif rights[1] < rights[0]:
        print(f"Wrote {written}, but it does worse than {old.name}. Check the labels, or add pictures.")
    else:
        print(f"Wrote {written}. To try it: fleetlens model publish {shlex.quote(str(written))} --unit NAME")


def evaluate(
    folder: Path, /, *, model: ModelFile = None, out: Path = Path("confusion.png"), as_json: AsJson = False
) -> None:
    """Score a model on labelled pictures, by class and on average. Unsure counts as wrong.

    Parameters
    ----------
    folder
        Class folders, or a labels.csv and its pictures.
    out
        Where to draw the confusion matrix.
    """
    from rich.console import Console

    from fleetlens_models.training.dataset import read_examples, task_of
    from fleetlens_models.training.judging import judge

    examples = read_examples(folder)
    by_aspect = judge(task_of(examples), model, examples)
    for aspect, scores in by_aspect.items():
        picture = out.with_stem(f"{out.stem}-{aspect}") if len(by_aspect) > 1 else out
        scores.save_confusion(picture)
        if as_json:
            print_json([{"aspect": aspect, **scores.as_json(), "file": picture}])
        else:
            Console().print(scores.table(aspect.capitalize()))
            print(f"Wrote {picture}")


def explain(
    task: Task, paths: list[Path], /, *, model: ModelFile = None, out: Path = Path("explained")
) -> None:
    """Show which parts of each picture gave the model its answer.

    Parameters
    ----------
    task
        spiral for crops around one coil, mango for photos of one fruit.
    paths
        Pictures, or folders of them.
    out
        The folder to draw in.
    """
    from collections import Counter

    from fleetlens_models.pictures import ENOUGH_PIXELS, find_pictures, read_picture
    from fleetlens_models.runtime import Model

    if task == "spiral":
        from fleetlens_models.training.spiral.explain import explain as draw
    else:
        from fleetlens_models.training.mango.explain import explain as draw

    opened = Model(task, model)
    files = [
        file for file in find_pictures(paths) if file in paths or out.resolve() not in file.resolve().parents
    ]
    if not files:
        raise FleetlensError(f"no pictures in {', '.join(map(str, paths))}, outside {out}")
    if any(file.resolve().parent == out.resolve() for file in files):
        raise FleetlensError(f"drawing in {out} could overwrite the pictures; name another folder with --out")
    uses: Counter[str] = Counter()
    for file in files:
        uses[file.stem] += 1  # Up/1.jpg and Down/1.jpg must not share a drawing
        stem = file.stem if uses[file.stem] == 1 else f"{file.stem} ({uses[file.stem]})"
        for written in draw(opened.path, read_picture(file, ENOUGH_PIXELS), out / stem):
            print(f"{file} -> {written}")


def _earlier_trials(task: Task, base: Path, new: Path, earlier: "Sequence[Example]") -> "list[Trial]":
    """The shipped model's own lessons are held against it, so that small losses cannot add up unseen."""
    from fleetlens_models.runtime import shipped_path
    from fleetlens_models.training.mango.memory import Memory
    from fleetlens_models.training.regression import Trial, painted_trial, run_trial

    trials = [run_trial("your earlier pictures", task, base, new, earlier)] if earlier else []
    if task == "mango" and (memory := Memory.of(new)):
        rights = map(memory.count_right, (shipped_path(task), new))
        trials.append(Trial("the shipped model's photos", len(memory.labels), *rights))
    return [*trials, painted_trial(task, None, new, new.parent)]


def _fine_tuner(task: Task) -> "Callable[[Sequence[Example], Path, Path, int | None], None]":
    if task == "spiral":
        from fleetlens_models.training.spiral.tuning import fine_tune
    else:
        from fleetlens_models.training.mango.tuning import fine_tune
    return fine_tune


def _sized(examples: "Sequence[Example]") -> str:
    groups = {example.group for example in examples}
    return f"{counted(len(examples), 'picture')} in {counted(len(groups), 'group')}"
