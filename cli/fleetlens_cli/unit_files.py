"""Writing new units' files: all of them, or none."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fleetlens_backend.units.enrolment import KeepFiles
from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import make_private_folder, write_atomically


def refuse_to_overwrite(paths: Iterable[Path]) -> None:
    if taken := next(filter(Path.exists, paths), None):
        raise FleetlensError(f"{taken} already exists; move it, or choose another place with --out")


@contextmanager
def writing(path_of: Callable[[str], Path], folder: Path | None = None) -> Iterator[KeepFiles]:
    """What was written is removed again if the enrolment then fails."""

    def write(files: Mapping[str, bytes]) -> None:
        refuse_to_overwrite(map(path_of, files))
        if folder:
            make_private_folder(folder)
        for name, content in files.items():
            path_of(name).touch(0o600, exist_ok=False)
            undo.callback(path_of(name).unlink)
            write_atomically(path_of(name), content)

    with ExitStack() as undo:
        yield write
        undo.pop_all()
