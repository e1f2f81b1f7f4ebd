"""Add homes, retiring, and the logs of edits and events. Merge names that differ only in letter case."""

import re
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_COLUMNS: dict[str, dict[str, Any]] = {
    "machines": {
        **dict.fromkeys(("service_from", "first_seen_at", "retired_at", "returned_at"), sa.Double),
        "merged_into": sa.Integer,
    },
    "lines": {"retired_at": sa.Double, "returned_at": sa.Double},
    "coils": {
        **dict.fromkeys(("unsure_at", "home_degrees", "approved_at", "retired_at"), sa.Double),
        "approved_by": sa.Text,
        "tray": sa.Text,
        "position": sa.Integer,
    },
    "incidents": {"opened_by": sa.Text},
    "readings": {
        **dict.fromkeys(("maturity", "appearance", "scanned_by"), sa.Text),
        **dict.fromkeys(("length_mm", "width_mm"), sa.Double),
    },
}
_STATE = "label, tip_degrees, confidence, seen_at, run_id, seq, risky, risky_run_id"
_COUNTS = ("a", "b", "c", "d", "e", "unsure")


def upgrade() -> None:
    for table, columns in _COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    for table, name in (("machines", "listed"), ("coils", "pusher_fitted")):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    _create_tables()
    _run(
        "UPDATE machines SET listed = TRUE WHERE coalesce(site, route, model) IS NOT NULL"
        " OR id IN (SELECT machine_id FROM coils WHERE product IS NOT NULL)"
        " OR id NOT IN (SELECT machine_id FROM coils WHERE seen_at IS NOT NULL)"
    )
    _merge_machines(_twins("machines", "listed DESC, id"))
    for old, new in _twins("lines", "site IS NULL, id"):
        _merge_line(old, new)


def _create_tables() -> None:
    op.create_table(
        "name_keys",
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("named_id", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("kind", "key", name="pk_name_keys"),
    )
    op.create_table(
        "edits",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("made_by", "kind", "action", "detail")),
        sa.Column("subject_id", sa.Integer),
        sa.Column("replaced", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_edits"),
    )
    op.create_index("ix_edits_kind_subject_id", "edits", ["kind", "subject_id"])
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("incident_id", sa.Integer),
        sa.Column("data", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "unfinished",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject_id", sa.Integer),
        sa.Column("begun_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_unfinished"),
    )


def _twins(table: str, keeper_first: str) -> list[tuple[int, int]]:
    """Give each name its key. Returns the id of each later spelling, with the id of the first."""
    ids: dict[str, int] = {}
    rows = _run(f"SELECT id, name FROM {table} ORDER BY {keeper_first}").all()
    pairs = [(each, ids.setdefault(_key(name), each)) for each, name in map(tuple, rows)]
    if ids:
        keys = [{"kind": table, "key": key, "id": each} for key, each in ids.items()]
        op.get_bind().execute(sa.text("INSERT INTO name_keys VALUES (:kind, :key, :id)"), keys)
    return [(old, new) for old, new in pairs if old != new]


def _merge_machines(twins: list[tuple[int, int]]) -> None:
    if not twins:
        return
    _run("CREATE TEMPORARY TABLE moves (old INTEGER PRIMARY KEY, new INTEGER)")
    for old, new in twins:
        query = "SELECT id, slot, side, coalesce(seen_at, -1) AS seen_at FROM coils WHERE machine_id = :id"
        theirs = {(_key(coil.slot), coil.side): coil for coil in _run(query, id=new)}
        for coil in _run(query, id=old).all():
            if twin := theirs.get((_key(coil.slot), coil.side)):
                _merge_coil(coil, twin)
            else:
                _run("UPDATE coils SET machine_id = :new WHERE id = :id", new=new, id=coil.id)
        _fill("machines", old, new, "site", "route", "model", "service_until")
        _run("UPDATE units SET machine_id = :new WHERE machine_id = :old", old=old, new=new)
        topics = {"old": f"machine {old}", "new": f"machine {new}"}
        _run("UPDATE notices SET topic = :new WHERE topic = :old", **topics)
        _run("DELETE FROM machines WHERE id = :old", old=old)
    _run("UPDATE readings SET coil_id = moves.new FROM moves WHERE coil_id = moves.old")
    _run("DROP TABLE moves")
    # The machine that was kept may have a model, and so a rule, of its own.
    _run("INSERT INTO unfinished (kind, begun_at) VALUES ('rejudge', 0)")


def _merge_coil(old: Any, new: Any) -> None:
    """The newer reading decides, and its incident stands."""
    ids, (older, newer) = {"old": old.id, "new": new.id}, sorted((old, new), key=lambda coil: coil.seen_at)
    _run(
        "UPDATE incidents SET state = 'resolved', resolution = 'merged', resolved_at = :at"
        " WHERE coil_id = :id AND state != 'resolved'",
        id=older.id,
        at=newer.seen_at,
    )
    if newer is old:
        _run(
            f"UPDATE coils SET ({_STATE}) = (SELECT {_STATE} FROM coils WHERE id = :old) WHERE id = :new",
            **ids,
        )
    _fill("coils", old.id, new.id, "product")
    for table in ("incidents", "pictures"):
        _run(f"UPDATE {table} SET coil_id = :new WHERE coil_id = :old", **ids)
    _run("INSERT INTO moves VALUES (:old, :new)", **ids)
    _run("DELETE FROM coils WHERE id = :old", **ids)


def _merge_line(old: int, new: int) -> None:
    """Lines whose lots clash stay apart, each under its exact name, since growers were paid on both."""
    ids = {"old": old, "new": new}
    clashes = (
        "SELECT 1 FROM lots AS a JOIN lots AS b ON a.line_id = :old AND b.line_id = :new"
        " WHERE lower(a.name) = lower(b.name)"
        " OR (a.opened_at < coalesce(b.closed_at, 1e12) AND b.opened_at < coalesce(a.closed_at, 1e12))"
    )
    if _run(clashes, **ids).first():
        return
    keys, counts = "minute, lot, sent_lot, time_unsure", ", ".join(_COUNTS)
    changes = [f"{name} = tallies.{name} + excluded.{name}" for name in _COUNTS] + [
        f"{name} = CASE WHEN excluded.{name} {sign} tallies.{name}"
        f" THEN excluded.{name} ELSE tallies.{name} END"
        for name, sign in (("first_id", "<"), ("last_id", ">"))
    ]
    _run(
        f"INSERT INTO tallies (line_id, {keys}, {counts}, first_id, last_id)"
        f" SELECT :new, {keys}, {counts}, first_id, last_id FROM tallies WHERE line_id = :old"
        f" ON CONFLICT (line_id, {keys}) DO UPDATE SET {', '.join(changes)}",
        **ids,
    )
    _run(
        "DELETE FROM gaps WHERE line_id = :old"
        " AND started_at IN (SELECT started_at FROM gaps WHERE line_id = :new)",
        **ids,
    )
    for table in ("lots", "gaps", "readings", "pictures", "units", "troubles"):
        _run(f"UPDATE {table} SET line_id = :new WHERE line_id = :old", **ids)
    for table in ("tallies", "lot_tallies"):  # the next revision adds up each lot afresh
        _run(f"DELETE FROM {table} WHERE line_id = :old", **ids)
    _run("DELETE FROM lines WHERE id = :old", **ids)


def _fill(table: str, old: int, new: int, *names: str) -> None:
    changes = (f"{name} = coalesce({name}, (SELECT {name} FROM {table} WHERE id = :old))" for name in names)
    _run(f"UPDATE {table} SET {', '.join(changes)} WHERE id = :new", old=old, new=new)


def _key(name: str) -> str:
    """`name_key` as it stood at this revision."""
    visible = (c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return " ".join(re.sub("[\u2010-\u2015\u2212]", "-", "".join(visible)).casefold().split())


def _run(sql: str, **values: object) -> Any:
    return op.get_bind().execute(sa.text(sql), values)
