"""`model publish`. It lives here because the backend takes a model as bytes and cannot read its card."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.transfer import MAX_FILE_BYTES
from fleetlens_core.vocabulary import Task, counted

if TYPE_CHECKING:
    from fleetlens_backend.store.database import Database

_MOST_REVIEWED = 2000


def publish(
    file: Path,
    /,
    *,
    units: Annotated[list[str] | None, Parameter(name="--unit")] = None,
    force: Annotated[bool, Parameter(negative=())] = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Send a model to every unit that does its task, or to a few first.

    Parameters
    ----------
    file
        The .onnx file.
    units
        Send it to this unit only. Repeat it for more.
    force
        Send it even if it is clearly worse than the model that units run.
    """
    from fleetlens_backend.learning import rollout
    from fleetlens_models.runtime import Model
    from fleetlens_models.training.regression import recorded_losses

    if file.stat().st_size > MAX_FILE_BYTES:
        raise FleetlensError(f"{file} is over {MAX_FILE_BYTES // 2**20} MiB, more than a unit will fetch")
    model = Model(None, file)
    task = model.card.task
    if task not in ("spiral", "mango"):
        raise FleetlensError(f"{file} is a {task} model; only spiral and mango models can be published")
    database = store.open()
    if not force and (losses := recorded_losses(model.card) or _losses(database, task, file)):
        raise FleetlensError(
            f"{model.name} was not published, as it is clearly worse than before: {losses}."
            " Train again with the earlier pictures too, or add --force"
        )
    count = rollout.publish(database, file.read_bytes(), task, model.name, units)
    later = "" if units else ", and to any that join later"
    print(f"Published {model.name} to {counted(count, 'unit')}{later}.")
    print(f"Watch it with `fleetlens model status`, or undo it with `fleetlens model rollback {task}`.")


def _losses(database: "Database", task: Task, file: Path) -> str:
    """Try it against the fleet's model, which may know things that the file's own base never did."""
    import tempfile

    from fleetlens_backend.learning import review, rollout
    from fleetlens_models.training.dataset import read_examples
    from fleetlens_models.training.regression import losses, painted_trial, run_trial

    with tempfile.TemporaryDirectory() as name:
        scratch, current = Path(name), None
        if content := rollout.fleet_model(database, task):
            (current := scratch / "current.onnx").write_bytes(content)
        trials = [painted_trial(task, current, file, scratch)]
        reviewed = review.reviewed(database, task)
        if review.write_class_folders(
            database, reviewed[:: len(reviewed) // _MOST_REVIEWED + 1], scratch / "seen"
        ):
            trials.append(
                run_trial("reviewed pictures", task, current, file, read_examples(scratch / "seen"))
            )
    return losses(trials)
