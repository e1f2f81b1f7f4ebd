"""Options that were not typed come from FLEETLENS_* variables, then from fleetlens.toml."""

from collections.abc import Iterator
from pathlib import Path

from cyclopts import App, ArgumentCollection
from cyclopts.argument import update_argument_collection
from cyclopts.config import Env

from fleetlens_core.errors import FleetlensError

FILE_NAME = "fleetlens.toml"


def fill_options(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """A cyclopts configuration source."""
    if commands == ("demo",):
        return  # it must never touch a real installation, nor alert its people
    Env("FLEETLENS_", command=False)(app, commands, arguments)
    path = _data_folder(arguments) / FILE_NAME
    if not path.is_file():
        return
    from fleetlens_core.settings_file import read_settings_file

    settings = {key.lower().replace("_", "-"): value for key, value in read_settings_file(path).items()}
    ours = _option_names(arguments)
    _refuse_unknown(path, settings.keys() - ours, app.app_stack.stack[-1][0])
    wanted = {key: value for key, value in settings.items() if key in ours}
    update_argument_collection(
        wanted, str(path), arguments, app.app_stack.stack[-1], root_keys=(), allow_unknown=False
    )


def _data_folder(arguments: ArgumentCollection) -> Path:
    from fleetlens_backend.commands.options import DataOptions

    given = [token.value for argument in arguments if "--data" in argument.names for token in argument.tokens]
    return DataOptions(Path(given[0]) if given else None).folder


def _option_names(arguments: ArgumentCollection) -> set[str]:
    return {name[2:] for argument in arguments for name in argument.names if name.startswith("--")}


def _refuse_unknown(path: Path, keys: set[str], root: App) -> None:
    """A misspelt `notify` would silently alert nobody, so each key must be some command's option."""
    commands = _commands_under(root)
    while keys and (command := next(commands, None)) is not None:
        keys -= _option_names(command.assemble_argument_collection())
    if keys:
        raise FleetlensError(f"{path}: no command has an option named {', '.join(map(repr, sorted(keys)))}")


def _commands_under(app: App) -> Iterator[App]:
    if app.default_command:
        yield app
    for name in app:
        if not name.startswith("-"):
            yield from _commands_under(app[name])
