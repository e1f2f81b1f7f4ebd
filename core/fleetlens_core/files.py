"""Private files that survive a crash, and that stay their folder's owner's when root makes them.

Otherwise a command run with sudo would leave files that the service's own user cannot read.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with a file that only its owner can read. A crash leaves the old one or the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        give_to_folder_owner(Path(draft)).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def make_private_file(path: Path) -> Path:
    """An empty file, unless there is one. That is not opened, as closing it would drop our locks on it."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        give_to_folder_owner(path)
    return path


def make_private_folder(path: Path) -> Path:
    if not path.is_dir():
        if not path.parent.exists():
            make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        give_to_folder_owner(path)
    return path


def give_to_folder_owner(path: Path) -> Path:
    if hasattr(os, "geteuid") and os.geteuid() == 0 and (folder := path.parent.stat()).st_uid:
        with suppress(PermissionError):  # a memory stick has no owners
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
    return path
