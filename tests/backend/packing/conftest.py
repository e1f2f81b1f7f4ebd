import json

import pytest

from fleetlens_backend.store.tables.logs import events
from fleetlens_backend.store.tables.units import units
from fleetlens_cli.main import build_app
from support.intake import T0, rows


@pytest.fixture
def heartbeat(database):
    """Have every device say that all its readings from before a time are stored."""

    def beat(synced_until):
        with database.write() as connection:
            connection.execute(units.update().values(heard_at=T0, synced_until=synced_until))

    return beat


@pytest.fixture
def lot_events(database):
    """Those since the last call, each as its type, lot and total."""
    seen = []

    def news():
        found = [(kind, json.loads(data)) for kind, data in rows(database, events, "type data")][len(seen) :]
        seen.extend(found)
        return [(kind, data["lot"], data["total"]) for kind, data in found]

    return news


@pytest.fixture
def run(database, capsys):
    def run(*words):
        url = database.url.render_as_string(hide_password=False)
        build_app()([*map(str, words), "--database", url], result_action="return_value")
        return " ".join(capsys.readouterr().out.split())

    return run
