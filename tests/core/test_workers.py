import threading

import pytest

from fleetlens_core import workers
from fleetlens_core.workers import Workers


def test_a_failure_stops_the_others_and_reaches_the_owner():
    with pytest.raises(ZeroDivisionError), Workers() as group:
        group.start("patient", lambda stop: stop.wait())
        group.start("faulty", lambda _: 1 / 0)
        assert group.stop.wait(30)


def test_a_job_that_finishes_stops_nothing():
    with Workers() as group:
        group.start("brief", lambda _: None)
        assert not group.stop.wait(0.05)


def test_a_thread_that_will_not_stop_is_named(monkeypatch):
    monkeypatch.setattr(workers, "JOIN_SECONDS", 0.05)
    release = threading.Event()
    with pytest.raises(RuntimeError, match="the deaf thread"), Workers() as group:
        group.start("deaf", lambda _: release.wait())
    release.set()
