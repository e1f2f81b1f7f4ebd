"""`unit set`: changing units' settings from the server."""

from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, DataOptions
from fleetlens_backend.commands.printing import print_table
from fleetlens_core.json_lines import AsJson, print_json


def set_settings(
    *names: str,
    heartbeat_seconds: float | None = None,
    confirm_minutes: float | None = None,
    picture_megabytes_a_day: float | None = None,
    route: str | None = None,
    reset: Annotated[bool, Parameter(negative=())] = False,
    as_json: AsJson = False,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Change units' settings, then show those in force. An offline unit gets them when it returns.

    Parameters
    ----------
    names
        The units. With none, this sets the default for all.
    heartbeat_seconds
        How often a unit reports its health. It counts as silent after missing three.
    confirm_minutes
        How often a mounted unit repeats a placement that has not changed.
    picture_megabytes_a_day
        The most that a unit sends in pictures. With 0 it sends none.
    route
        The route whose machines a handheld lists.
    reset
        Forget what was set here before.
    """
    from fleetlens_backend.learning.rollout import set_unit_settings, unit_tunings

    database = store.open()
    if reset or any(
        value is not None for value in (heartbeat_seconds, confirm_minutes, picture_megabytes_a_day, route)
    ):
        set_unit_settings(
            database,
            names or None,
            heartbeat_seconds=heartbeat_seconds,
            confirm_minutes=confirm_minutes,
            picture_megabytes_a_day=picture_megabytes_a_day,
            route=route,
            reset=reset,
        )
    tunings = sorted(unit_tunings(database).items())
    if as_json:
        print_json({"unit": unit or None, **tuning._asdict()} for unit, tuning in tunings)
        return
    print_table(
        ("Unit", "Heartbeat (s)", "Confirm (min)", "Pictures (MB a day)", "Route"),
        [
            (unit or "(default)", *(f"{value:g}" if isinstance(value, float) else value for value in tuning))
            for unit, tuning in tunings
        ],
        "",
    )
    print("Where nothing is set, each unit follows its own file.")
