import hashlib
import random
import time

import pytest

from fleetlens_backend.learning.rollout import publish, roll_back, set_unit_settings, versions
from fleetlens_backend.store.tables.readings import model_tallies
from fleetlens_backend.units.health import list_units
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.status import ModelState
from support.responder import Field

FIRST, SECOND = random.Random(1).randbytes(150_000), b"second"
INSTALLED = ModelState("spiral-0000", "0" * 64)


def sha(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def field(database):
    field = Field(database)
    field.beat("u1", model=INSTALLED)
    field.beat("u2", model=INSTALLED)
    field.beat("belt", line="L")
    return field


def sent(field):
    return {unit: orders.model and field.fetch(unit, orders.model) for unit, orders in field.tick().items()}


def test_a_model_goes_to_a_few_then_to_all_and_one_step_goes_back(field, database):
    assert publish(database, FIRST, "spiral", "spiral-1") == 2
    assert sent(field) == {"u1": FIRST, "u2": FIRST}
    publish(database, SECOND, "spiral", "spiral-2", ["u2"])
    assert sent(field) == {"u2": SECOND}
    assert field.fetch("u1", field.beat("u2").model) is None
    publish(database, SECOND, "spiral", "spiral-2")
    assert sent(field) == {"u1": SECOND}
    assert roll_back(database, "spiral") == "Withdrew spiral-2. Units go back to spiral-1."
    assert sent(field) == {"u1": FIRST, "u2": FIRST}
    roll_back(database, "spiral")
    assert sent(field) == {"u1": None, "u2": None}
    with pytest.raises(FleetlensError, match="no spiral model is published"):
        roll_back(database, "spiral")


def test_a_unit_that_was_away_catches_up(field, database):
    field.leave("u1")
    publish(database, FIRST, "spiral", "spiral-1")
    assert sent(field) == {"u2": FIRST}
    assert field.beat("u1", connection="c2").model.sha256 == sha(FIRST)


def test_a_model_is_not_published_to_a_unit_that_cannot_run_it(field, database):
    for units, problem in [
        (["u1", "u9"], "no unit named 'u9'"),
        (["belt"], "belt does not run"),
        ([], "at least"),
    ]:
        with pytest.raises(FleetlensError, match=problem):
            publish(database, FIRST, "spiral", "spiral-1", units)
    assert sent(field) == {}


def test_versions_set_wanted_against_running_with_rates_and_refusals(field, database):
    publish(database, FIRST, "spiral", "spiral-1")
    field.beat("u1", model=ModelState("spiral-1", sha(FIRST)))
    field.beat("u2", model=ModelState(INSTALLED.name, INSTALLED.sha256, sha(FIRST), "self-test failed"))
    with database.write() as connection:
        for label, count in {"Up": 7, "Down": 2, "Unsure": 1}.items():
            tally = {"model": "spiral-1", "day": int(time.time() // 86_400), "label": label, "count": count}
            connection.execute(model_tallies.insert(), tally)
    new, old = versions(database)
    assert (new.wanted, new.running, new.down_rate, new.unsure_rate) == (2, 1, 0.2, 0.1)
    assert (new.refused, new.refusals) == (1, ("self-test failed",))
    assert (old.name, old.wanted, old.running, old.down_rate) == ("spiral-0000", 0, 1, None)
    assert list_units(database, name="u2")[0].problems == ("Refused spiral-1: self-test failed",)


def test_a_units_own_settings_outrank_the_default_until_reset(field, database):
    def tuning(unit):
        settings = field.settings(unit)
        return settings.heartbeat_seconds, settings.picture_megabytes_a_day

    set_unit_settings(database, ["u1"], picture_megabytes_a_day=0)
    set_unit_settings(database, heartbeat_seconds=60, picture_megabytes_a_day=5)
    assert (tuning("u1"), tuning("u2")) == ((60, 0), (60, 5))
    set_unit_settings(database, ["u1"], reset=True)
    assert tuning("u1") == (60, 5)


def test_settings_that_would_cripple_a_unit_are_refused(field, database):
    for seconds in (0, float("nan"), 1e9):
        with pytest.raises(FleetlensError, match="heartbeat seconds must be from 1 to 3600"):
            set_unit_settings(database, heartbeat_seconds=seconds)
    with pytest.raises(FleetlensError, match="only a handheld has a route"):
        set_unit_settings(database, route="North")
