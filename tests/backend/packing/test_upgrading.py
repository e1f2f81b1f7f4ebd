"""The tallies of 0.1.0 named their lots, and now say which part of a minute they are."""

from alembic import command
from sqlalchemy import text

from fleetlens_backend.packing.finals import announce_finals
from fleetlens_backend.packing.lots import delete_lot, edit_lot, open_lot
from fleetlens_backend.packing.pack_outs import pack_outs
from fleetlens_backend.store import migrate
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.engines import open_engine, parse_url
from support.intake import T0

LOTS = [("Short", 20, 30), ("Long", 70, 200)]
# Each fruit's time, the lot that it was tallied in, the lot that it named, and whether it had no clock.
FRUIT = [(5, "", "", False), (25, "Short", "", False), (40, "", "", False), (65, "Long", "Long", False)]
FRUIT += [
    (80, "Long", "Long", False),
    (130, "Long", "", False),
    (210, "", "Long", False),
    (0, "Short", "Short", True),
]


def test_split_minutes_come_through_and_can_still_be_edited_exactly(database_url):
    engine = open_engine(parse_url(database_url))
    with engine.begin() as connection:
        command.upgrade(migrate.alembic_config(connection), "0001")
        statements = ["INSERT INTO server (id) VALUES (1)", "INSERT INTO lines (name) VALUES ('Line 1')"]
        statements += [
            "INSERT INTO lots (line_id, name, opened_at, closed_at)"
            f" VALUES (1, '{name}', {T0 + at}, {T0 + until})"
            for name, at, until in LOTS
        ]
        for at, lot, sent, clockless in FRUIT:
            statements += [
                "INSERT INTO readings (run_id, seq, at, label, confidence, line_id, lot, time_unsure)"
                f" VALUES (1, {at}, {T0 + at}, 'A', 1, 1, nullif('{sent}', ''), {clockless})",
                f"INSERT INTO tallies VALUES (1, {(T0 + at) // 60}, '{lot}', '{sent}', {clockless},"
                " 1, 0, 0, 0, 0, 0, 1, 8)"
                " ON CONFLICT (line_id, minute, lot, sent_lot, time_unsure) DO UPDATE SET a = tallies.a + 1",
            ]
        for statement in statements:
            connection.execute(text(statement))
    engine.dispose()

    with Database(database_url) as database:

        def totals():
            return {each.lot.name: each.total for each in pack_outs(database)}

        assert totals() == {"Short": 2, "Long": 3, "unassigned": 3}
        assert announce_finals(database, T0) == 0
        assert not any(each.changed_since_final for each in pack_outs(database))
        between = open_lot(database, "Line 1", "Between", at=T0 + 30, until=T0 + 70)
        assert totals() == {"Short": 2, "Between": 2, "Long": 2, "unassigned": 2}
        assert [each.lot.name for each in pack_outs(database) if each.changed_since_final] == ["Long"]
        edit_lot(database, "Line 1", "Long", by="Office", until=T0 + 220)
        delete_lot(database, "Line 1", "Between", by="Office")
        assert totals() == {"Short": 2, "Long": 4, "unassigned": 2}
        assert open_lot(database, "Line 1", "Next").id > between.id
