"""The short form of `python -m benchmarks faults`."""

import pytest

from support.chaos import run_faults


@pytest.mark.parametrize("on_postgres", [False, True], ids=["sqlite", "postgres"])
def test_every_saved_reading_is_stored_once_and_every_incident_alerted(tmp_path, on_postgres):
    struck, readings, incidents = run_faults(tmp_path, 7, seed=1, on_postgres=on_postgres)
    assert len(struck) == 6 + on_postgres
    assert readings > incidents > 0
