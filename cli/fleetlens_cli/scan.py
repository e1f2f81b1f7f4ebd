"""`fleetlens scan`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fleetlens_backend.commands.options import DEFAULT_DATA, By, DataOptions, who
from fleetlens_cli.options import NO_OWN_BROKER, OwnBroker
from fleetlens_core.errors import FleetlensError
from fleetlens_core.json_lines import AsJson
from fleetlens_device.commands.unit import spare_threads

SERVER_SECONDS = 3  # to learn of a published model; a server that is not running is not waited for


def scan(
    *photos: Path,
    machine: str,
    yes: Annotated[bool, Parameter(negative=())] = False,
    out: Path | None = None,
    names: str | None = None,
    doubles: str | None = None,
    as_json: AsJson = False,
    by: By = None,
    own: OwnBroker = NO_OWN_BROKER,
    store: DataOptions = DEFAULT_DATA,
) -> None:
    """Find the coils in photos of a machine, show what would be stored, and ask before storing it.

    Parameters
    ----------
    photos
        One photo of the whole machine, or one for each part, from the top down.
    machine
        Its name. A machine with no list gets a proposed one.
    yes
        Do not ask. Trays whose slots are in doubt are named, and not stored.
    out
        Save a picture with each coil ringed and named.
    names
        Every coil's name, in place of the proposed ones: "A1, A2 left, A2; B1, B2" is two trays.
    doubles
        The letters of the proposed trays whose slots have two coils each, such as A,B.
    """
    spare_threads()

    from fleetlens_backend.vending.layouts import layout_of, machine_zone, save_layout
    from fleetlens_cli import scan_dialogue as dialogue
    from fleetlens_cli.scan_account import make_phone
    from fleetlens_core.names import check_name
    from fleetlens_core.scanning.calls import MOST_PHOTO_MEGABYTES, MOST_PHOTOS, Rename
    from fleetlens_device.kinds.phone.draft import Draft

    if not 0 < len(photos) <= MOST_PHOTOS:
        raise FleetlensError(f"name 1 to {MOST_PHOTOS} photos of the machine")
    database = store.open()
    layout = layout_of(database, machine)
    draft, zone = Draft(layout.machine, check_name(who(by), "--by")), machine_zone(database, layout.machine)
    with make_phone(store.folder, "scan", own.addresses()) as phone:
        phone.await_model(SERVER_SECONDS if database.is_served() else 0)
        for path in photos:
            with path.open("rb") as file:
                draft.add(phone.look(file.read(MOST_PHOTO_MEGABYTES * 2**20 + 1), str(path), zone))
        if names:
            draft.correct(layout, Rename(names))
        if doubles:
            dialogue.pair_trays(draft, layout, doubles)
        dialogue.show(draft, layout, out, as_json)
        if not (yes or dialogue.confirm(draft, layout, out, as_json)):
            dialogue.say("Nothing was stored.")
            return
        # Another server's machine of this name may have other slots.
        if not database.is_served():
            raise FleetlensError(
                f"nothing was stored: no server is running on {database}."
                " Start `fleetlens serve`, or name its folder with --data"
            )
        review = phone.save(draft, layout)
        if review.new_list:
            save_layout(database, review.machine, review.new_list, draft.by)
        dialogue.report(draft, review, as_json)
        phone.await_pictures()
