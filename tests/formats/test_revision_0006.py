"""What a database of revision 0006 holds beyond one of 0.1.0 opens whole."""

import shutil
from pathlib import Path

from fleetlens_backend.access.tokens import list_tokens
from fleetlens_backend.fleet.edits import list_edits
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.coils import coils
from fleetlens_backend.vending.incidents import reopen
from fleetlens_backend.vending.machines import list_machines
from support.command import exported
from support.intake import T0, Sender, coil, rows


def test_homes_old_names_edits_cultivars_and_tokens_open_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "samples" / "revision-0006" / "data.zip", tmp_path)
    keitt = exported("lots", "--data", tmp_path)[0]
    assert [keitt[name] for name in ("lot", "total", "B", "any_maturity", "from_100")] == [
        "L-2",
        "4",
        "1",
        "true",
        "1",
    ]
    with Database.in_folder(tmp_path) as database:
        assert [each.name for each in list_machines(database, retired=True)] == ["VM-2"]
        assert [token.name for token in list_tokens(database)] == ["Routes"]
        assert [(edit.by, edit.detail) for edit in list_edits(database, "machine", 1)] == [
            ("office", "VM-1 to Lobby")
        ]
        Sender(database)(coil(1, at=T0 + 500, machine="vm-1", tip_degrees=175), run="later")
        assert rows(database, coils, "tip_degrees home_degrees approved_by risky")[0] == (
            175,
            170,
            "North route",
            False,
        )
        assert "is open again" in reopen(database, 1, "office")
