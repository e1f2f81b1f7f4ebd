"""A few machines and a line, put in through the real import, ingest and responder."""

import time

import msgspec

from fleetlens_backend.alerts.technicians import save_technician
from fleetlens_backend.ingest.intake import Intake
from fleetlens_backend.packing.lots import open_lot
from fleetlens_backend.records.csv_text import csv_text
from fleetlens_backend.records.importing import ListFile, import_machines
from support.responder import Field

DAY = 86_400
# It would be a picture in Markdown, an element in HTML and a formula in a spreadsheet.
AWKWARD = '=1+1 ![x](/x.png) <img src="/x.png"> **b** & co'


class SmallFleet:
    """VM-1 has two new incidents, VM-2 one that is two days old, and VM-3 has never been seen."""

    def __init__(self, database):
        self.database, self.now, self.seq = database, time.time(), 0
        self.intake = Intake(database, clock=lambda: self.clock)
        places = {"VM-1": ("Station", "North"), "VM-2": ("École", "South"), "VM-3": ("Station", "South")}
        rows = [
            (machine, *place, "Snack", slot, AWKWARD if slot == "A1" else "Crisps")
            for machine, place in places.items()
            for slot in ("A1", "A2", "A10", "B1")
        ]
        listed = csv_text(("machine", "site", "route", "model", "slot", "product"), rows)
        import_machines(database, ListFile(listed.encode(), "machines.csv"))
        save_technician(database, "North route", routes=["north"])

        self.scan("VM-2", "B1", "Up", ago=9 * DAY)
        for ago, lasted in ((5 * DAY, 600), (4 * DAY, 1800), (3 * DAY, 7200)):
            self.scan("VM-1", "B1", "Down", ago)
            self.scan("VM-1", "B1", "Up", ago - lasted)
        self.scan("VM-2", "A2", "Down", ago=2 * DAY)
        self.scan("VM-1", "A1", "Down", ago=60, tip_degrees=150)
        self.scan("VM-1", "A2", "Down", ago=30)
        open_lot(database, "Line 1", "L-1", AWKWARD, at=self.now - 3)
        self.count("AAAAAABBC", "Unsure")

        self.field = Field(database, pause=0.001)
        self.field.beat("vm-1", machine="VM-1", lcd=["A1 Down", "<b>Turn</b>"], interval=3600)
        self.field.beat("belt", line="Line 1", interval=3600)
        self.field.beat("vm-2", machine="VM-2", camera_fault=AWKWARD, interval=3600)
        self.field.picture("handheld", "Unsure", "unsure", run="pictures")
        self.field.picture("handheld", "Down", "sample", sample=True, run="pictures")

    def scan(self, machine, slot, label, ago=0, **fields):
        self.send(
            "handheld", ago, [{"kind": "spiral", "machine": machine, "slot": slot, "label": label} | fields]
        )

    def count(self, grades, *more, line="Line 1", ago=0):
        self.send(
            "belt", ago, [{"kind": "mango", "line": line, "label": label} for label in (*grades, *more)]
        )

    def send(self, unit, ago, readings):
        self.clock = self.now - ago
        numbered = [
            {"seq": self.seq + n, "at": self.clock, "confidence": 0.9} | one
            for n, one in enumerate(readings, 1)
        ]
        self.seq += len(readings)
        self.intake.take({unit: [msgspec.json.encode({"run": "r1", "readings": numbered})]})
