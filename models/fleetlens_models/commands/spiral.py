"""`fleetlens model` commands for coils: the paper's split and study, and building and scoring our models."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson, print_json

if TYPE_CHECKING:
    from fleetlens_models.painters.vending.prints import Stock

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def split(
    folder: Path,
    /,
    *,
    clusters: int = 5,
    left: str | None = None,
    out: Path = Path("spiral-split"),
    as_json: AsJson = False,
) -> None:
    """Split coil pictures into training and validation products, as the paper does.

    Parameters
    ----------
    folder
        Labelled pictures. Each group counts as one product.
    clusters
        How many clusters of products to make. The paper chose 5 from the curves in clusters.png.
    left
        A pattern, such as '*_L.jpg', for the pictures of left coils, which are mirrored.
    out
        The folder for splits.json and the plots.
    """
    from fleetlens_models.training.spiral.split import cluster_products, describe
    from fleetlens_models.training.spiral.split_plots import plot_choice, plot_splits
    from fleetlens_models.training.spiral.study import BALANCED, by_product, named_splits, read_shots

    described = describe(by_product(read_shots(folder, left)))
    clustering = cluster_products(described, clusters)
    splits = named_splits(clustering)
    table = Table("Product", "Cluster", "Brightness", "Contrast", "Silhouette", "Used for")
    for index, product in enumerate(clustering.products):
        values = map(float, (*clustering.features[index], clustering.silhouettes[index]))
        figures = dict(zip(("brightness", "contrast", "silhouette"), values, strict=True))
        cluster = int(clustering.clusters[index]) + 1
        use = "training" if product in splits[BALANCED] else "validation"
        table.add_row(Text(product), str(cluster), *(f"{figure:5.2f}" for figure in figures.values()), use)
        if as_json:
            print_json([{"product": product, "cluster": cluster, **figures, "used_for": use}])
    console = Console(quiet=as_json)
    console.print(table)

    out.mkdir(parents=True, exist_ok=True)
    sides = {
        name: {"training": sorted(training), "validation": sorted(described.keys() - training)}
        for name, training in splits.items()
    }
    (out / "splits.json").write_text(json.dumps(sides, indent=2))
    plot_choice(described, clusters, out / "clusters.png")
    plot_splits(clustering, splits, out / "splits.png")
    console.out(f"Wrote splits.json, clusters.png and splits.png in {out}", highlight=False)


def study(
    folder: Path,
    /,
    *,
    clusters: int = 5,
    left: str | None = None,
    biased: bool = True,
    iterations: Count = 320,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    out: Path = Path("spiral-study"),
    as_json: AsJson = False,
) -> None:
    """Train the paper's network on each split, and print the scores beside its Table 8.

    Parameters
    ----------
    folder
        Labelled pictures: crops, or 1280x720 captures with the coil in the middle.
    clusters
        How many clusters of products to make.
    left
        A pattern, such as '*_L.jpg', for the pictures of left coils, which are mirrored.
    biased
        Also train on the biased splits. Leave them out if you want only the model.
    iterations
        Batches of 64 for each split.
    seed
        Chooses the first weights and the batches.
    out
        The folder for paper.onnx, trained on the balanced split, and the confusion matrices.
    """
    from fleetlens_models.training.spiral import study as paper
    from fleetlens_models.training.spiral.split import cluster_products, describe

    shots = paper.read_shots(folder, left)
    splits = paper.named_splits(cluster_products(describe(paper.by_product(shots)), clusters))
    out.mkdir(parents=True, exist_ok=True)
    console = Console(quiet=as_json)
    table = Table("Split", "Accuracy", "Precision", "Recall", "F1", title="Macro scores in %: here (paper)")
    table.box = box.SIMPLE_HEAD  # with rules between its columns, the rows would not fit 80 characters
    table.collapse_padding = True
    table.caption = "The paper's products, and so its clusters, are not these."
    for name in splits if biased else [paper.BALANCED]:
        trained = paper.train_as_printed(shots, splits[name], iterations, seed, name)
        scores = trained.scores
        scores.save_confusion(out / f"{name.lower().replace(' ', '-')}.png")
        if name == paper.BALANCED:
            trained.save(out / "paper.onnx", f"{len(splits[name])} products in {folder.resolve().name}")
        if as_json:
            print_json([{"split": name, **scores.as_json()}])
        console.print(scores.table(name))
        ours = (scores.accuracy, scores.macro_precision, scores.macro_recall, scores.macro_f1)
        printed = [f"{figure:.2f}" for figure in paper.PRINTED.get(name, ())] or ["-"] * len(ours)
        table.add_row(
            name, *(f"{100 * here:.2f} ({there})" for here, there in zip(ours, printed, strict=True))
        )
    console.print(table)
    console.out(f"Wrote paper.onnx and the confusion matrices in {out}", highlight=False)


def build(
    out: Path, /, *, packets: Path | None = None, scenes: Count = 60_000, steps: Count = 20_000
) -> None:
    """Train the coil classifier on painted scenes. It fetches ResNet-18 from Hugging Face to start from.

    Parameters
    ----------
    out
        The .onnx file to write.
    packets
        A folder of packet photos to paint with, beside made-up prints.
    scenes
        How many to paint. Each takes 92 kB of memory.
    steps
        Batches for the second stage. The first, which is quicker, takes twice as many.
    """
    from fleetlens_models.training.spiral import build as recipe
    from fleetlens_models.training.spiral.scenes import paint_scenes

    stock, public = _prepare(out, packets), recipe.public_weights()
    painted = paint_scenes(range(scenes), stock)
    networks = (recipe.train_fast(painted, 2 * steps), recipe.train_strong(public, painted, steps))
    recipe.export_classifier(
        [(each, recipe.stage_card(each, textures=bool(packets))) for each in networks], out
    )
    print(f"Wrote {out}")


def build_locator(
    out: Path, /, *, packets: Path | None = None, scenes: Count = 9000, steps: Count = 12_000
) -> None:
    """Train the coil locator from painted trays alone.

    Parameters
    ----------
    out
        The .onnx file to write.
    packets
        A folder of packet photos to paint with, beside made-up prints.
    scenes
        How many to paint. Each takes 270 kB of memory.
    steps
        Batches of 24.
    """
    from fleetlens_models.training.spiral.build_locator import export_locator, train_locator
    from fleetlens_models.training.spiral.cabinets import paint_cabinets

    network = train_locator(paint_cabinets(range(scenes), _prepare(out, packets)), steps)
    export_locator(network, out, textures=packets is not None)
    print(f"Wrote {out}")


def score(
    data: Path, /, *, model: Path | None = None, locator: Path | None = None, as_json: AsJson = False
) -> None:
    """Score the coil classifier and the locator on the test sets.

    Parameters
    ----------
    data
        The folder that holds spiral/, spiral-photo/ and spiral-machines/, and optionally packets/ and mango/.
    model
        A classifier other than the shipped one.
    locator
        A locator other than the shipped one.
    """
    from fleetlens_models.progress import with_progress
    from fleetlens_models.spiral.classifier import CoilClassifier
    from fleetlens_models.spiral.locator import CoilLocator
    from fleetlens_models.training.spiral import machine_scores as whole
    from fleetlens_models.training.spiral.scoring import check_sets, score_classifier

    check_sets(data)
    classifier = CoilClassifier(model)
    finder = CoilLocator(locator, classifier)
    tallies = dict(with_progress(whole.real_machines(finder, data), "Scoring machines"))
    tallies["All of these"] = whole.Tally.total(tallies.values())
    tallies["cabinet-left"] = whole.real_cabinet(finder, data)
    tallies["Rendered trays"] = whole.rendered_trays(finder, data)
    figures = with_progress(score_classifier(classifier, data), "Scoring crops")
    if as_json:
        print_json({"machine": name, **asdict(tally)} for name, tally in tallies.items())
        print_json(figure._asdict() for figure in figures)
        return
    headings = ("Coils", "Found", "Sure and right", "Sure and wrong", "Non-coils found", "Non-coils answered")
    machines = Table("Machine", *headings, title=f"{classifier.model.name} and {finder.model.name}")
    for name, tally in tallies.items():
        machines.add_row(Text(name), *map(str, astuple(tally)))
    Console().print(machines)
    crops = Table("Crops", "Result")
    for figure in figures:
        crops.add_row(figure.measure, str(figure))
    Console().print(crops)


def _prepare(out: Path, packets: Path | None) -> "Stock":
    """Fail now on what would otherwise fail after an hour's training."""
    from fleetlens_models.painters.vending.prints import Stock
    from fleetlens_models.pictures import find_pictures

    if out.suffix != ".onnx" or out.is_dir():
        raise FleetlensError(f"{out}: name a file that ends in .onnx")
    out.parent.mkdir(parents=True, exist_ok=True)
    photos = list(find_pictures([packets])) if packets else []
    if packets and not photos:
        raise FleetlensError(f"{packets} holds no pictures")
    return Stock(photos)
