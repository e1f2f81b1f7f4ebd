"""`model publish`. It lives here because the backend takes a model as bytes and cannot read its card."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.transfer import MAX_FILE_BYTES


def publish(
    file: Path,
    /,
    *,
    units: Annotated[list[str] | None, Parameter(name="--unit")] = None,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Send a model to every unit that does its task, or to a few first.

    Parameters
    ----------
    file
        The .onnx file.
    units
        Send it to this unit only. Repeat it for more.
    """
    from fleetlens_backend.learning import rollout
    from fleetlens_models.runtime import Model

    if file.stat().st_size > MAX_FILE_BYTES:
        raise FleetlensError(f"{file} is over {MAX_FILE_BYTES // 2**20} MiB, more than a unit will fetch")
    model = Model(None, file)
    task = model.card.task
    if task not in ("spiral", "mango"):
        raise FleetlensError(f"{file} is a {task} model; only spiral and mango models can be published")
    count = rollout.publish(store.open(), file.read_bytes(), task, model.name, units)
    print(f"Published {model.name} to {count} unit(s){'' if units else ', and to any that join later'}.")
    print(f"Watch it with `fleetlens model status`, or undo it with `fleetlens model rollback {task}`.")
