"""Dashboard accounts, their passwords, and the sign-ins that they hold."""

import hashlib
import secrets
import time
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Row, select

from fleetlens_backend.store.database import Database, upsert
from fleetlens_backend.store.tables.dashboard import accounts, cookie_key, sign_ins
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import MAX_NAME_LENGTH

Role = Literal["operator", "technician"]
ROLES: tuple[Role, ...] = get_args(Role)
MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 256
SIGN_IN_SECONDS = 30 * 86_400

_hasher = PasswordHasher()


@dataclass(frozen=True)
class Account:
    name: str
    role: Role
    technician: str | None = None


def has_accounts(database: Database) -> bool:
    return bool(list_accounts(database))


def list_accounts(database: Database) -> list[Account]:
    with database.read() as connection:
        return [_account(row) for row in connection.execute(select(accounts).order_by(accounts.c.name))]


def add_account(
    database: Database, name: str, password: str, role: Role = "operator", technician: str | None = None
) -> Account:
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise FleetlensError(f"An account needs a name of 1 to {MAX_NAME_LENGTH} printable characters.")
    if role not in ROLES:
        raise FleetlensError(f"A role is {' or '.join(ROLES)}, not {role!r}.")
    hashed = _hash(password)
    with database.write() as connection:
        if taken := _find(connection, name):
            raise FleetlensError(f"There is already an account named {taken.name}.")
        connection.execute(
            accounts.insert().values(name=name, role=role, password_hash=hashed, technician=technician)
        )
        mark_installation(connection)
    return Account(name, role, technician)


def remove_account(database: Database, name: str) -> None:
    """Remove an account, which signs it out everywhere."""
    with database.write() as connection:
        connection.execute(accounts.delete().where(accounts.c.name == _require(connection, name).name))


def set_password(database: Database, name: str, password: str) -> None:
    """Change a password, and end every sign-in made with the old one."""
    hashed = _hash(password)
    with database.write() as connection:
        name = _require(connection, name).name
        connection.execute(accounts.update().where(accounts.c.name == name).values(password_hash=hashed))
        connection.execute(sign_ins.delete().where(sign_ins.c.account == name))


def sign_in(database: Database, name: str, password: str) -> str | None:
    """A token for `signed_in_as`, or None if the name or the password is wrong."""
    with database.read() as connection:
        row = _find(connection, name)
    try:
        # An unknown name costs as much as a known one, so timing does not tell which names exist.
        _hasher.verify(row.password_hash if row else _decoy_hash(), _normal(password))
    except VerificationError:
        return None
    token, now = secrets.token_urlsafe(32), time.time()
    with database.write() as connection:
        if row is None or _find(connection, name) != row:  # changed while the password was being checked
            return None
        connection.execute(sign_ins.delete().where(sign_ins.c.expires_at < now))
        connection.execute(
            sign_ins.insert().values(
                token_hash=_digest(token), account=row.name, expires_at=now + SIGN_IN_SECONDS
            )
        )
    return token


def signed_in_as(database: Database, token: str) -> Account | None:
    query = (
        select(accounts)
        .join(sign_ins)
        .where(sign_ins.c.token_hash == _digest(token), sign_ins.c.expires_at > time.time())
    )
    with database.read() as connection:
        row = connection.execute(query).first()
    return _account(row) if row else None


def sign_out(database: Database, token: str) -> None:
    with database.write() as connection:
        connection.execute(sign_ins.delete().where(sign_ins.c.token_hash == _digest(token)))


def cookie_secret(database: Database) -> str:
    with database.write() as connection:
        mark_installation(connection)
        return str(connection.scalar(select(cookie_key.c.secret)))


def mark_installation(connection: Connection) -> None:
    """Make the key that signs cookies, by which a restore also knows a backup of this installation."""
    fresh = upsert(connection, cookie_key).values(id=1, secret=secrets.token_urlsafe(32))
    connection.execute(fresh.on_conflict_do_nothing())


def name_key(name: str) -> str:
    """Phones capitalise a name and add a space after it, so neither counts."""
    return _normal(name).strip().casefold()


def _find(connection: Connection, name: str) -> Row[Any] | None:
    rows = connection.execute(select(accounts)).all()
    return next((row for row in rows if name_key(row.name) == name_key(name)), None)


def _require(connection: Connection, name: str) -> Row[Any]:
    if row := _find(connection, name):
        return row
    raise FleetlensError(f"There is no account named {name}. `fleetlens account list` shows them.")


def _account(row: Row[Any]) -> Account:
    return Account(row.name, row.role, row.technician)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)  # keyboards differ in how they compose accents


def _hash(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise FleetlensError(f"A password needs {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters.")
    return _hasher.hash(_normal(password))


@cache
def _decoy_hash() -> str:
    return _hasher.hash(secrets.token_urlsafe())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
