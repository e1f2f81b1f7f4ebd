"""A unit's real outbox and uplink, fed made-up readings, as a process that a test can kill.

It prints each reading that it saved. SIGTERM makes it stop taking readings, and leave once all have receipts.
"""

import contextlib
import itertools
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

from fleetlens_broker.address import BrokerAddress
from fleetlens_core.messages.readings import MangoReading, SpiralReading
from fleetlens_core.vocabulary import GRADES
from fleetlens_device.clock import uptime
from fleetlens_device.outbox import Outbox
from fleetlens_device.outbox_file import DiskError
from fleetlens_device.uplink.connection import Uplink


def reading(unit, run, number):
    common = {"seq": 1, "at": uptime(), "confidence": 0.9}
    if number % 25 == 0:  # each on a machine of its own and never fixed, so each must be alerted
        return SpiralReading(label="Down", machine=f"M{run}x{number}x", slot="A1", **common)
    if number % 2:
        return SpiralReading(label="Up", machine=unit, slot=f"A{number % 10}", **common)
    return MangoReading(label=random.choice(GRADES), line=unit, **common)


def main(unit, folder, *brokers):
    finishing = []
    signal.signal(signal.SIGTERM, lambda *_: finishing.append(True))
    outbox = Outbox(Path(folder))
    uplink = Uplink(unit, [BrokerAddress.parse(url) for url in brokers], outbox)
    threading.Thread(target=uplink.run, args=(threading.Event(),), daemon=True).start()
    for number in itertools.count(1):
        if not finishing:
            with contextlib.suppress(DiskError):
                (saved,) = outbox.add(reading(unit, outbox.run, number))
                os.write(1, f"{unit} {outbox.run} {saved.seq}\n".encode())
        elif not outbox.held:
            return
        time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
