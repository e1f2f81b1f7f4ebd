from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from fleetlens_backend.store import binary_copy
from fleetlens_backend.store.bulk import NULL, Rows
from fleetlens_backend.store.tables.fleet import machines
from support.intake import rows

AWKWARD = st.sampled_from(
    ['"', "\\", "\n", "\t", "\x01", "]", "[", ",", "{", "}", "null", "NULL", "\\.", "é", " ", "%s"]
)
TEXT = st.none() | st.lists(AWKWARD, max_size=4).map("".join)
NUMBER = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=30)
@given(st.lists(st.tuples(TEXT, NUMBER), max_size=12))
def test_any_text_and_number_is_inserted_updated_and_found_unchanged(database, values):
    given_rows = [(n, f"VM-{n}", text, NULL if at is None else at) for n, (text, at) in enumerate(values)]
    with patch.object(binary_copy, "_ROWS_AT_ONCE", 3), database.write() as connection:
        connection.execute(machines.delete())
        Rows(machines, "id name site service_until").insert(connection, given_rows)
        changed = Rows(machines, "id route").update(connection, [(row[0], row[2]) for row in given_rows])
        found = Rows(machines, "name").find(connection, [(row[1],) for row in given_rows], "site")
    assert changed == len(values)
    assert set(found) == {row[1:3] for row in given_rows}
    assert rows(database, machines, "site route service_until") == [(text, text, at) for text, at in values]


def test_appended_rows_get_the_ids_that_are_returned_and_later_rows_follow_them(database):
    columns = Rows(machines, "name listed service_until")
    with patch.object(binary_copy, "_ROWS_AT_ONCE", 3), database.write() as connection:
        columns.insert(connection, [("before", 0, None)])
        given_rows = [(f"VM-{n}", n % 2, NULL if n % 3 else n) for n in range(7)]
        ids = columns.append(connection, columns.prepare(connection.dialect, given_rows))
        assert not columns.append(connection, [])
        columns.insert(connection, [("after", True, 0.5)])
    assert ids == range(2, 9)
    assert rows(database, machines, "id name listed service_until")[1:] == [
        *((n + 2, f"VM-{n}", n % 2, None if n % 3 else n) for n in range(7)),
        (9, "after", True, 0.5),
    ]
