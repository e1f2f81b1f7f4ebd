"""Commands that rebuild and score the mango models, and rerun the mango paper."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from fleetlens_core.json_lines import AsJson, print_json

if TYPE_CHECKING:
    from fleetlens_models.training.mango.build import Build

STEPS = 3000
FOLDS = 6
Positive = Annotated[int, Parameter(validator=validators.Number(gte=1))]
RedFruit = Annotated[Path | None, Parameter(help="The public photos of red fruit, with their boxes.csv.")]


def study(
    folder: Path,
    *,
    init: Path | None = None,
    epochs: Positive = 4,
    side: Annotated[int, Parameter(validator=validators.Number(gte=64, lte=448))] = 112,
    batch: Annotated[int, Parameter(validator=validators.Number(gte=2))] = 16,
    rate: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 3e-4,
    out: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """Rerun the mango paper's Tables 2 and 3, with two classic networks and the shipped model.

    The default schedule is short. The paper's is --epochs 100 --side 224 --batch 128 --rate 0.0001.

    Parameters
    ----------
    folder
        Photos labelled A to E, or by maturity and appearance. A fifth of the groups is held out.
    init
        SqueezeNet 1.1 weights in torchvision's layout (.pth or .safetensors) for Models 1-8 to start from.
    epochs
        Passes over the photos, each at four quarter turns.
    side
        Pixels along each side of the input. Sizes and multiply-adds are always given for 224.
    batch
        Pictures in each step.
    rate
        Adam's learning rate.
    out
        A folder for confusion matrices, and for Models 1-8 as files that `model explain` takes.
    """
    from rich.console import Console

    from fleetlens_models.training.dataset import read_examples
    from fleetlens_models.training.mango.study import Schedule, Study, tables

    run = Study(read_examples(folder), Schedule(epochs, side, batch, rate), init)
    results = []
    for result in run.run(out):
        Console(stderr=True).print(f"{result.name}: {result.scores().accuracy:.1%}")
        results.append(result)
    if as_json:
        print_json(
            {"model": each.name, "megabytes": each.megabytes, "multiply_adds": each.multiply_adds}
            | each.scores().as_json()
            for each in results
        )
        return
    Console().print(*tables(results, run.shipped()))
    print(
        f"{len(run.train)} photos to train and {len(run.test)} to test; {epochs} epochs at {side} px, "
        f"batch {batch}, rate {rate:g}, from {init or 'scratch'}."
    )


def build(
    folder: Path,
    *,
    out: Path = Path("mango.onnx"),
    clutter: Path | None = None,
    red: RedFruit = None,
    steps: Positive = STEPS,
    folds: int = FOLDS,
    mistakes: Path | None = None,
) -> None:
    """Train the mango grader from public weights, and put its cross-validated scores on its card.

    Parameters
    ----------
    folder
        The public appearance and maturity sets, which the card credits.
    out
        The model file to write. Its trainable weights go beside it.
    clutter
        Photos of things that are not fruit.
    steps
        Steps on the photos, after half as many on painted fruit.
    folds
        Folds of cross-validation; 0 for none.
    mistakes
        A picture file for a sheet of the photos that cross-validation got wrong.
    """
    from fleetlens_models.training.mango.build import Build, record_scores

    run = Build(folder, clutter, red, steps)
    run.finish(out)
    if folds:
        record_scores(out, _cross_validate(run, folds, mistakes))
    print(f"Wrote {out}")


def score(
    folder: Path,
    *,
    clutter: Path | None = None,
    red: RedFruit = None,
    steps: Positive = STEPS,
    folds: Annotated[int, Parameter(validator=validators.Number(gte=2))] = FOLDS,
    mistakes: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate the mango grader's recipe by group. Every fold is trained afresh.

    Parameters
    ----------
    folder
        Photos labelled by maturity or by appearance, each of one fruit on a plain background.
    clutter
        Photos of things that are not fruit.
    steps
        Steps in each fold, after half as many on painted fruit.
    folds
        Folds of cross-validation.
    mistakes
        A picture file for a sheet of the photos that it gets wrong.
    """
    from fleetlens_models.training.mango.build import Build

    _cross_validate(Build(folder, clutter, red, steps), folds, mistakes, as_json)


def build_belt(
    folder: Path, *, out: Path = Path("belt.onnx"), red: RedFruit = None, steps: Positive = 8000
) -> None:
    """Train the network that finds fruit on a belt.

    Parameters
    ----------
    folder
        The public appearance and maturity sets. A third of the groups is kept back for trials.
    out
        The model file to write.
    steps
        Steps of training.
    """
    from fleetlens_models.training.mango.build import build_finder

    build_finder(folder, red, out, steps)
    print(f"Wrote {out}")


def _cross_validate(
    run: "Build", folds: int, mistakes: Path | None, as_json: bool = False
) -> dict[str, float | str]:
    from rich.console import Console

    from fleetlens_models.training.mango.build import card_scores, scores_of

    answers = run.cross_validate(folds)
    scores = scores_of(answers)
    figures = card_scores(scores, folds)
    for aspect, result in scores.items():
        far_off = figures[f"{aspect}_two_classes_off"]
        if as_json:
            print_json([{"aspect": aspect, **result.as_json(), "two_classes_off": far_off}])
        else:
            Console().print(result.table(aspect.capitalize()))
            print(f"Two classes off: {far_off}")
    if mistakes:
        run.save_mistakes(answers, mistakes)
    return figures
