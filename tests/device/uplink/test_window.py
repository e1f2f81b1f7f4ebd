import heapq
import itertools
import random

import pytest

from fleetlens_device.uplink.window import FIRST_SIZE, LARGEST_SIZE, Window


def ready_window():
    window = Window()
    window.connected(0, backlog=1)
    window.probed(0)
    window.probe_answered(0.01)
    return window


def test_nothing_is_sent_until_the_backend_has_answered():
    window = Window()
    window.connected(0, backlog=1)
    assert window.probe_due(0) and not window.room(1000)
    assert ready_window().room(0.01) == FIRST_SIZE


def test_a_late_batch_is_probed_for_ever_more_rarely_and_never_resent():
    window, times = ready_window(), []
    window.sent(1, 5)
    for _ in range(6):
        assert not window.room(window.due) and window.probe_due(window.due)
        times.append(window.due)
        window.probed(window.due)
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert waits[-1] > 5 * waits[0]


def test_a_batch_is_resent_once_a_later_probe_has_overtaken_it():
    window = ready_window()
    window.sent(1, 5)
    window.probe_answered(1.1)  # to a probe from before the batch
    assert not window.room(100)
    window.probed(3)
    window.probe_answered(3.1)
    assert window.room(window.due)


def test_batches_grow_while_a_backlog_drains():
    window = ready_window()
    for _ in range(6):
        now = window.due
        window.sent(now, window.room(now))
        window.confirmed(now + 0.01)
    assert window.size == LARGEST_SIZE


def storm(units, backlog, readings_a_second, most_queued):
    """The share resent and the seconds taken, when a fleet meets one queue that drops its overflow."""
    windows, held, flying = [Window() for _ in range(units)], [backlog] * units, [0] * units
    events, order = [], itertools.count()
    queued, free_at, sent, now = 0, 0.0, 0, 0.0
    for unit, window in enumerate(windows):
        window.connected(0, backlog)
        heapq.heappush(events, (0, next(order), unit, None))
    while events:
        now, _, unit, answered = heapq.heappop(events)
        window, due, message = windows[unit], windows[unit].due, None
        if answered is not None:
            queued -= 1
            if answered and flying[unit]:
                held[unit], flying[unit] = held[unit] - flying[unit], 0
                window.confirmed(now)
            elif not answered:
                window.probe_answered(now)
        if not held[unit]:
            continue
        if window.probe_due(now):
            window.probed(now)
            message = 0
        elif room := window.room(now):
            message = flying[unit] = min(room, held[unit])
            window.sent(now, message)
            sent += message
        if message is not None and queued < most_queued:
            queued, free_at = queued + 1, max(free_at, now) + (10 + message) / readings_a_second
            heapq.heappush(events, (free_at + 0.02, next(order), unit, message))
        if window.due != due:
            heapq.heappush(events, (window.due, next(order), unit, None))
    assert not any(held)
    return sent / (units * backlog) - 1, free_at


@pytest.mark.parametrize("most_queued", [100, 10**6], ids=["Mosquitto's default queue", "a long queue"])
def test_a_fleet_that_reconnects_at_once_resends_under_a_tenth(most_queued):
    # A tenth of 10,000 units, of a backend that stores 100,000 readings a second, and of the queue.
    random.seed(1)
    resent, seconds = storm(1000, 1000, 10_000, most_queued)
    assert resent < 0.1
    assert seconds < 3 * 100, "the backend alone needs 100 s"


def test_a_slow_link_alone_is_kept_busy():
    resent, seconds = storm(1, 10_000, readings_a_second=80, most_queued=100)
    assert resent == 0 and seconds < 1.5 * 10_000 / 80
