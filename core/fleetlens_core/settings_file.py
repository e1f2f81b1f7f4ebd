"""Reading a TOML file that people type: a unit's, or the server's."""

import re
import tomllib
from pathlib import Path
from typing import Any

from fleetlens_core.errors import FleetlensError

MAX_BYTES = 2**20


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FleetlensError(f"{path}: a settings file is under 1 MB, and this is not")
        # A no-break space, pasted from a web page, would otherwise name another machine.
        return tomllib.loads(content.decode("utf-8-sig").replace("\xa0", " "))
    except OSError as error:
        raise FleetlensError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise FleetlensError(f"{path}: save it as UTF-8 text") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FleetlensError(f"{path}: {_explain_syntax(content, error)}") from None


def _explain_syntax(content: bytes, error: Exception) -> str:
    # The line may hold a password, so only its key is repeated.
    place = re.search(r"at line (\d+)", str(error))
    line = content.split(b"\n")[int(place[1]) - 1 if place else -1]
    key = re.match(rb"\s*([\w-]+)\s*[=:]", line)
    return f'{key[1].decode() + ": " if key else ""}{error}; write each line as key = "text" or key = 5'
