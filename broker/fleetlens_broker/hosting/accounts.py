"""The broker's accounts, kept in Mosquitto's own password file."""

import hashlib
import secrets
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fleetlens_core.files import make_private_file, write_atomically

BACKEND = "fleetlens.backend"  # no unit's name can hold a dot

# The passwords are 192 random bits, so stretching adds nothing, and would slow a fleet's reconnection.
_ITERATIONS = 101
_SALT_BYTES = 12  # the only length that Mosquitto 2.0 reads


def new_password() -> str:
    return secrets.token_urlsafe(24)


def _hash(password: str) -> str:
    salt = secrets.token_bytes(_SALT_BYTES)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ITERATIONS)
    return f"$7${_ITERATIONS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


class Accounts:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "passwords"

    def units(self) -> list[str]:
        return sorted(self._read().keys() - {BACKEND})

    def issue(self, name: str) -> str:
        """Give an account a new password, which is returned and not kept."""
        self.admit({name: (password := new_password())})
        return password

    def admit(self, passwords: Mapping[str, str]) -> None:
        """Make these accounts, all at once."""
        with self._editing() as hashes:
            hashes |= {name: _hash(password) for name, password in passwords.items()}

    def revoke(self, name: str) -> None:
        with self._editing() as hashes:
            del hashes[name]

    def _read(self) -> dict[str, str]:
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return {name: digest for name, _, digest in (line.partition(":") for line in lines)}

    @contextmanager
    def _editing(self) -> Iterator[dict[str, str]]:
        with FileLock(make_private_file(self.path.with_suffix(".lock")), timeout=30, mode=0o600):
            hashes = self._read()
            yield hashes
            write_atomically(
                self.path, "".join(f"{name}:{digest}\n" for name, digest in hashes.items()).encode()
            )
