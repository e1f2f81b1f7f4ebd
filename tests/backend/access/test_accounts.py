import time

import pytest

from fleetlens_backend.access import accounts
from fleetlens_backend.store.database import Database
from fleetlens_core.errors import FleetlensError
from support.command import fleetlens

PASSWORD = "correct horse"


def test_a_sign_in_lasts_until_it_is_ended_expires_or_loses_its_password_or_account(database, monkeypatch):
    accounts.add_account(database, "North", PASSWORD, "technician")
    assert (
        accounts.sign_in(database, "North", "wrong") is accounts.sign_in(database, "nobody", PASSWORD) is None
    )
    first, second = (accounts.sign_in(database, name, PASSWORD) for name in ("north ", "North"))
    assert accounts.signed_in_as(database, first) == accounts.Account("North", "technician")

    accounts.sign_out(database, first)
    assert accounts.signed_in_as(database, first) is None
    assert accounts.signed_in_as(database, second)
    with monkeypatch.context() as patch:
        later = time.time() + accounts.SIGN_IN_SECONDS
        patch.setattr(time, "time", lambda: later)
        assert accounts.signed_in_as(database, second) is None

    accounts.set_password(database, "North", "another one")
    assert accounts.signed_in_as(database, second) is None
    third = accounts.sign_in(database, "North", "another one")
    accounts.remove_account(database, "North")
    accounts.add_account(database, "North", PASSWORD)
    assert third
    assert accounts.signed_in_as(database, third) is None


def test_the_database_holds_neither_passwords_nor_tokens(tmp_path):
    database = Database.in_folder(tmp_path)
    accounts.add_account(database, "office", PASSWORD)
    token = accounts.sign_in(database, "office", PASSWORD)
    database.close()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"$argon2id$" in stored
    assert PASSWORD.encode() not in stored
    assert token.encode() not in stored


def test_a_bad_account_is_refused_with_the_reason(tmp_path):
    database = Database.in_folder(tmp_path)
    accounts.add_account(database, "office", PASSWORD)
    for name, password, reason in [
        ("OFFICE", PASSWORD, "already"),
        (" ", PASSWORD, "name"),
        ("b", "short", "8 to"),
    ]:
        with pytest.raises(FleetlensError, match=reason):
            accounts.add_account(database, name, password)
    with pytest.raises(FleetlensError, match="no account named b"):
        accounts.remove_account(database, "b")


def test_the_command_reads_the_password_from_standard_input(tmp_path):
    fleetlens("account", "add", "north", "--role", "technician", "--data", tmp_path, input=f"{PASSWORD}\n")
    assert fleetlens("account", "list", "--data", tmp_path).stdout.split() == ["technician", "north"]
    assert accounts.sign_in(Database.in_folder(tmp_path), "north", PASSWORD)
