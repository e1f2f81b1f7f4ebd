"""0.1.0 kept names apart that differ only in letter case."""

from alembic import command
from sqlalchemy import text

from fleetlens_backend.store import migrate
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.engines import open_engine, parse_url
from fleetlens_backend.store.tables.coils import coils, incidents
from fleetlens_backend.store.tables.fleet import lines, machines
from fleetlens_backend.store.tables.readings import readings
from support.command import exported
from support.intake import T0, Sender, coil, rows

MINUTE = T0 // 60
OLD_ROWS = f"""
INSERT INTO server (id) VALUES (1)
INSERT INTO units (name) VALUES ('u')
INSERT INTO runs (unit_id, name) VALUES (1, 'r')
INSERT INTO machines (name, route) VALUES ('vm-014', NULL), ('VM-014', 'North')
INSERT INTO coils (machine_id, slot, side, label, seen_at, run_id, seq, risky) VALUES (1, 'A1', 'right', 'Down', {T0}, 1, 2, TRUE), (1, 'A2', 'right', 'Up', {T0}, 1, 3, FALSE), (2, 'A1', 'right', 'Down', {T0 - 9}, 1, 1, TRUE)
INSERT INTO incidents (coil_id, state, label, opened_at, raised_at) VALUES (3, 'open', 'Down', {T0 - 9}, {T0}), (1, 'open', 'Down', {T0}, {T0})
INSERT INTO lines (name) VALUES ('Line 1'), ('line 1')
INSERT INTO lots (line_id, name, opened_at) VALUES (1, 'L-1', {T0})
INSERT INTO readings (run_id, seq, at, label, confidence, coil_id, line_id) VALUES (1, 1, {T0}, 'Down', 1, 3, NULL), (1, 2, {T0}, 'Down', 1, 1, NULL), (1, 4, {T0}, 'A', 1, NULL, 1), (1, 5, {T0}, 'B', 1, NULL, 2)
INSERT INTO tallies (line_id, minute, lot, a, b, c, d, e, unsure, first_id, last_id) VALUES (1, {MINUTE}, 'L-1', 1, 0, 0, 0, 0, 0, 3, 3), (2, {MINUTE}, '', 0, 1, 0, 0, 0, 0, 4, 4)
"""  # noqa: E501


def test_twins_are_merged_with_both_histories(database_url):
    engine = open_engine(parse_url(database_url))
    with engine.begin() as connection:
        command.upgrade(migrate.alembic_config(connection), "0001")
        for statement in OLD_ROWS.strip().splitlines():
            connection.execute(text(statement))
    engine.dispose()
    with Database(database_url) as database:
        assert (rows(database, machines, "name route"), rows(database, lines, "name")) == (
            [("VM-014", "North")],
            ["Line 1"],
        )
        assert rows(database, coils, "id machine_id slot seen_at") == [(2, 2, "A2", T0), (3, 2, "A1", T0)]
        assert rows(database, incidents, "coil_id resolution") == [(3, "merged"), (3, None)]
        assert rows(database, readings, "coil_id line_id") == [(3, None), (3, None), (None, 1), (None, 1)]
        Sender(database)(coil(1, "Up", machine="vm-014"))
        assert rows(database, incidents, "resolution") == ["merged", "fixed"]
    [lot] = exported("lots", "--database", database_url)
    assert (lot["lot"], lot["A"], lot["B"]) == ("L-1", "1", "1")
