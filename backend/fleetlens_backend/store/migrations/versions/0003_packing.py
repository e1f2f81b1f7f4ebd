"""Cultivars, final pack-outs, and tallies that hold aspects and sizes and name no lot."""

import math
from bisect import bisect_right
from itertools import pairwise
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

GRADES = ("a", "b", "c", "d", "e", "unsure")
ASPECTS = [f"{m}_{a}" for m in ("immature", "partial", "mature") for a in ("first", "second", "third")]
BANDS = [f"from_{edge}" for edge in (0, *range(80, 181, 10))]
SUMS = ("length_sum", "width_sum", "widths")

Spans = list[tuple[float, float, str]]


def upgrade() -> None:
    op.create_table(
        "cultivars",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("any_maturity", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_cultivars")),
    )
    op.create_table(
        "line_units",
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("line_id", "unit_id", "first_minute")),
        sa.PrimaryKeyConstraint("line_id", "unit_id", name=op.f("pk_line_units")),
    )
    op.add_column("pictures", sa.Column("maturity", sa.Text()))
    op.add_column("pictures", sa.Column("appearance", sa.Text()))
    shown = ["line_id", "at", "label", "maturity", "appearance", "verdict", "marked_at"]
    op.create_index("ix_pictures_of_lines", "pictures", shown)
    _extend_lots()
    _rebuild_tallies()


def _extend_lots() -> None:
    recreate: Any = "always" if op.get_bind().dialect.name == "sqlite" else "never"
    with op.batch_alter_table("lots", recreate=recreate, table_kwargs={"sqlite_autoincrement": True}) as lots:
        lots.add_column(sa.Column("former_names", sa.JSON()))
        lots.add_column(sa.Column("final_at", sa.Double()))
        lots.add_column(sa.Column("final_counts", sa.JSON()))
        lots.add_column(sa.Column("announced", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.create_index(op.f("ix_lots_announced"), "lots", ["announced"])

    # Lots that were final already are no news.
    op.execute(
        """UPDATE lots SET announced = TRUE, final_at = closed_at WHERE closed_at IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM units WHERE units.line_id = lots.line_id AND retired_at IS NULL
            AND coalesce(synced_until, 0) < closed_at)"""
    )
    as_json = "json_object" if recreate == "always" else "json_build_object"
    counts = ", ".join(f"'{grade.capitalize()}', sum({grade})" for grade in GRADES)
    op.execute(
        f"""UPDATE lots SET final_counts = counted.counts FROM
        (SELECT line_id, lot, {as_json}({counts}) AS counts FROM tallies GROUP BY line_id, lot) AS counted
        WHERE announced AND counted.line_id = lots.line_id AND counted.lot = lots.name"""
    )


def _rebuild_tallies() -> None:
    op.execute("CREATE TABLE old_tallies AS SELECT * FROM tallies")
    op.drop_table("tallies")
    op.drop_table("lot_tallies")
    tallies = _create(
        "tallies",
        [
            sa.Column("minute", sa.Integer(), nullable=False),
            sa.Column("from_second", sa.Double(), server_default="0", nullable=False),
            sa.Column("to_second", sa.Double(), server_default="60", nullable=False),
        ],
        sa.Integer,
        [sa.Column(n, sa.BigInteger(), server_default="0", nullable=False) for n in ("first_id", "last_id")],
    )
    lot_tallies = _create(
        "lot_tallies",
        [sa.Column("since", sa.Double(), nullable=False)],
        sa.BigInteger,
        [sa.Column(name, sa.Integer(), nullable=False) for name in ("first_minute", "last_minute")],
    )
    connection = op.get_bind()
    spans: dict[int, Spans] = {}
    for line_id, start, end, name in connection.exec_driver_sql(
        "SELECT line_id, opened_at, closed_at, name FROM lots ORDER BY opened_at"
    ):
        spans.setdefault(line_id, []).append((start, end or math.inf, name))
    for line_id in connection.exec_driver_sql("SELECT DISTINCT line_id FROM old_tallies").scalars().all():
        old = connection.execute(sa.text("SELECT * FROM old_tallies WHERE line_id = :id"), {"id": line_id})
        for table, rows in zip((tallies, lot_tallies), _convert(old, spans.get(line_id, [])), strict=True):
            connection.execute(table.insert(), [{"line_id": line_id} | row for row in rows])
    op.drop_table("old_tallies")


def _create(name: str, when: list[Any], count: Any, ends: list[Any]) -> sa.Table:
    key = [
        sa.Column("line_id", sa.Integer(), nullable=False),
        *when,
        sa.Column("sent_lot", sa.Text(), server_default="", nullable=False),
        sa.Column("time_unsure", sa.Boolean(), server_default=sa.false(), nullable=False),
    ]
    numbers = [
        sa.Column(each, sa.BigInteger() if each in SUMS else count(), server_default="0", nullable=False)
        for each in (*GRADES, *ASPECTS, *BANDS, *SUMS)
    ]
    primary = sa.PrimaryKeyConstraint(*(column.name for column in key), name=op.f(f"pk_{name}"))
    return op.create_table(name, *key, *numbers, *ends, primary, sqlite_with_rowid=False)


def _convert(old: Any, spans: Spans) -> tuple[Any, Any]:
    """Give each of a line's rows the part of its minute in which fruit went to its lot, and add them up."""
    borders = sorted({0.0, *(at for start, end, _ in spans for at in (start, end))} - {math.inf})
    opening, ends = {start: name for start, _, name in spans}, {name: end for _, end, name in spans}

    def lot_from(at: float, sent: str) -> str:
        since = borders[bisect_right(borders, at) - 1]
        return opening.get(since) or (sent if at < ends.get(sent, math.inf) else "")

    minutes: dict[Any, dict[str, Any]] = {}
    totals: dict[Any, dict[str, Any]] = {}
    for row in old:
        start, since, part = row.minute * 60.0, 0.0, (0.0, 60.0)
        if not row.time_unsure:
            within = borders[bisect_right(borders, start) : bisect_right(borders, start + 60)]
            parts = list(pairwise(sorted({start, *within, start + 60})))
            parts = [each for each in parts if lot_from(each[0], row.sent_lot) == row.lot] or parts
            since = borders[bisect_right(borders, parts[0][0]) - 1]
            part = parts[0][0] - start, parts[-1][1] - start
        named = {"sent_lot": row.sent_lot, "time_unsure": bool(row.time_unsure)}
        when = {"minute": row.minute, "from_second": part[0], "to_second": part[1]}
        _add(minutes, when | named, row, "id", row.first_id, row.last_id)
        _add(totals, {"since": since} | named, row, "minute", row.minute, row.minute)
    return minutes.values(), totals.values()


def _add(rows: dict[Any, Any], key: dict[str, Any], old: Any, end: str, first: int, last: int) -> None:
    row = rows.setdefault(tuple(key.values()), key)
    for grade in GRADES:
        row[grade] = row.get(grade, 0) + getattr(old, grade)
    row[f"first_{end}"] = min(first, row.get(f"first_{end}", first))
    row[f"last_{end}"] = max(last, row.get(f"last_{end}", last))
