"""Readings as devices write them, and a way to store them without a broker."""

import json

from sqlalchemy import select

from fleetlens_backend.ingest.intake import Intake

T0 = 1_700_000_040  # on a whole minute


def coil(seq, label="Down", at=None, machine="VM-1", slot="A1", **more):
    fields = {"seq": seq, "at": T0 + seq if at is None else at, "kind": "spiral", "label": label}
    return fields | {"machine": machine, "slot": slot, "confidence": 0.9} | more


def mango(seq, label="A", at=None, line="Line 1", **more):
    fields = {"seq": seq, "at": T0 + seq if at is None else at, "kind": "mango", "label": label}
    return fields | {"line": line, "confidence": 0.9} | more


def message(*readings, run="run-1"):
    return json.dumps({"run": run, "readings": readings}).encode()


class Sender:
    def __init__(self, database, **options):
        self.intake = Intake(database, **options)

    def __call__(self, *readings, unit="unit-1", run="run-1"):
        """The receipt, or None if there is none."""
        receipts = self.intake.take({unit: [message(*readings, run=run)]}).receipts
        return json.loads(receipts[0][1]) if receipts else None


def rows(database, table, names):
    """Some columns of a whole table, in the order of its key."""
    with database.read() as connection:
        query = select(*(table.c[name] for name in names.split())).order_by(*table.primary_key)
        return [tuple(row) if len(row) > 1 else row[0] for row in connection.execute(query)]


def empty_out(database):
    """For property tests, whose examples share one database."""
    from fleetlens_backend.store.tables import metadata

    with database.write() as connection:
        for table in reversed(metadata.sorted_tables):
            if table.name != "server":
                connection.exec_driver_sql(f"DELETE FROM {table.name}")
