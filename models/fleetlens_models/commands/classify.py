"""`classify`, `locate` and `count`: the models' answers about files."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson
from fleetlens_core.risk import CoilRule, short_advice
from fleetlens_core.vocabulary import GRADE_WORDS, UNSURE, Task

if TYPE_CHECKING:
    from fleetlens_models.answering import Answer

ModelFile = Annotated[Path | None, Parameter(help="A model file to use in place of the shipped one.")]


def classify(task: Task, paths: list[Path], /, *, as_json: AsJson = False, model: ModelFile = None) -> int:
    """Classify pictures of one coil or one mango each.

    Parameters
    ----------
    task
        spiral for pictures of one coil, cropped or not; mango for photos of one fruit.
    paths
        Pictures, or folders of them.
    """
    from fleetlens_models.answering import answer_all
    from fleetlens_models.pictures import PictureError, find_pictures

    files = list(find_pictures(paths))
    if not files:
        raise FleetlensError(f"no pictures in {', '.join(map(str, paths))}")
    unreadable = 0
    for file, answer in zip(files, _with_progress(answer_all(task, model, files), len(files)), strict=True):
        if isinstance(answer, PictureError):
            unreadable += 1
            print(f"fleetlens: {answer}", file=sys.stderr)
        else:
            _report({"file": str(file)}, str(file), answer, as_json)
    return 1 if unreadable else 0


def locate(
    picture: Path, /, *, as_json: AsJson = False, out: Path | None = None, model: ModelFile = None
) -> None:
    """Find and classify every coil in a picture of a slot, a tray or a cabinet.

    Parameters
    ----------
    picture
        The picture.
    out
        Draw the result into this .jpg or .png file.
    """
    from fleetlens_models.pictures import read_picture, write_picture
    from fleetlens_models.spiral.classifier import CoilClassifier
    from fleetlens_models.spiral.drawing import draw_coils
    from fleetlens_models.spiral.locator import CoilLocator

    _refuse_to_overwrite(picture, out)
    scene = read_picture(picture)
    found = CoilLocator(classifier=CoilClassifier(model)).survey(scene)
    for circle, answer in found.items():
        x, y, radius = map(round, circle)
        _report({"x": x, "y": y, "radius": radius}, f"x {x:<5} y {y:<5} radius {radius:<4}", answer, as_json)
    if not found:
        print(f"No coils found in {picture}", file=sys.stderr)
    if out:
        write_picture(out, draw_coils(scene, list(found), list(found.values())))


def count(
    video: Path, /, *, as_json: AsJson = False, out: Path | None = None, model: ModelFile = None
) -> None:
    """Count and grade the mangoes that pass in a video of a belt.

    Parameters
    ----------
    video
        The video.
    out
        Write an annotated video to this file.
    """
    from fleetlens_models.mango.grader import MangoGrader
    from fleetlens_models.mango.video import count_video

    _refuse_to_overwrite(video, out)
    tally: Counter[str] = Counter()
    for number, fruit in enumerate(count_video(video, MangoGrader(model), out), 1):
        tally[fruit.answer.label] += 1
        place = {"file": str(video), "fruit": number, "seconds": round(fruit.at, 2)}
        _report(place, f"{number:>5}  {fruit.at:8.2f} s", fruit.answer, as_json)
    shares = [f"{words} {tally[label]}" for label, words in GRADE_WORDS.items() if tally[label]]
    print(", ".join([f"{tally.total()} fruit", *shares]), file=sys.stderr)


def _refuse_to_overwrite(source: Path, out: Path | None) -> None:
    if out and out.exists() and source.exists() and out.samefile(source):
        raise FleetlensError(f"--out would overwrite {source}; name another file")


def _with_progress(results: Iterable[Any], total: int) -> Iterable[Any]:
    """Show a bar when the answers go to a file, since the terminal would otherwise stay blank."""
    if sys.stdout.isatty() or not sys.stderr.isatty():
        yield from results
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(results, total, description="Classifying")


def _report(place: dict[str, Any], heading: str, answer: "Answer", as_json: bool) -> None:
    # `asdict` is ten times slower.
    fields: dict[str, Any] = {name: getattr(answer, name) for name in answer.__match_args__}
    fields["confidence"] = round(answer.confidence, 4)
    if as_json:
        print(json.dumps(place | fields))  # unlike `print_json`, it can give a file name that is not UTF-8
    else:
        detail = _coil_words(fields) if "tip_degrees" in fields else _mango_words(fields)
        print(f"{heading}  {answer.label:<6} {answer.confidence:4.0%}  {detail}")


def _coil_words(fields: dict[str, Any]) -> str:
    if fields["label"] == UNSURE:
        return str(fields["reason"])
    label, tip, rule = fields["label"], fields["tip_degrees"], CoilRule()
    risk = f". Risk: {short_advice(rule.turn(label, 'right', tip))}" if rule.is_risky(label) else ""
    return f"tip at {tip:.0f} degrees{risk}"


def _mango_words(fields: dict[str, Any]) -> str:
    aspects = f"maturity {fields['maturity']}, appearance {fields['appearance']}"
    return f"{'best guess' if fields['label'] == UNSURE else GRADE_WORDS[fields['label']]}: {aspects}"
