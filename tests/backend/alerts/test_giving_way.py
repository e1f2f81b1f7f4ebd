from types import SimpleNamespace

import pytest

from fleetlens_backend.alerts import delivery


@pytest.mark.parametrize(("share_of_a_core", "rests"), [(0.2, []), (0.9, [0.75])])
def test_a_sender_rests_only_while_the_process_is_busy(monkeypatch, share_of_a_core, rests):
    now, waited = 0, []
    clocks = SimpleNamespace(monotonic=lambda: now, process_time=lambda: now * share_of_a_core)
    monkeypatch.setattr(delivery, "time", clocks)
    senders = delivery.Senders(None, lambda: None)
    monkeypatch.setattr(senders._stopping, "wait", waited.append)
    with senders.giving_way(1):
        now = 0.25
    assert waited == rests
