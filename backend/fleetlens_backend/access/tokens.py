"""The tokens with which other programs use the API. Only their hashes are kept."""

import hashlib
import secrets
import time
from dataclasses import dataclass

from sqlalchemy import Connection, select

from fleetlens_backend.access.accounts import mark_installation, name_key
from fleetlens_backend.store.database import Database
from fleetlens_backend.store.tables.dashboard import tokens
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name

PREFIX = "fleetlens_"  # so that one which has leaked can be recognised

_TOKENS = select(*tokens.c["name", "read_only", "created_at"]).order_by(tokens.c.name)


@dataclass(frozen=True)
class Token:
    name: str
    read_only: bool
    created_at: float


def add_token(database: Database, name: str, read_only: bool = False) -> str:
    """Returns the secret, which cannot be had again."""
    name, secret = check_name(name, "a token's name"), PREFIX + secrets.token_urlsafe(32)
    with database.write() as connection:
        if taken := _find(connection, name):
            raise FleetlensError(f"there is already a token named {taken}: remove it, or choose another name")
        row = {"name": name, "token_hash": _digest(secret), "read_only": read_only, "created_at": time.time()}
        connection.execute(tokens.insert().values(row))
        mark_installation(connection)
    return secret


def list_tokens(database: Database) -> list[Token]:
    with database.read() as connection:
        return [Token(*row) for row in connection.execute(_TOKENS)]


def remove_token(database: Database, name: str) -> None:
    with database.write() as connection:
        if (found := _find(connection, name)) is None:
            raise FleetlensError(f"there is no token {name!r}: see `fleetlens token list`")
        connection.execute(tokens.delete().filter_by(name=found))


def token_for(database: Database, secret: str) -> Token | None:
    """Looked up for every request, so that a removal takes effect at once."""
    with database.read() as connection:
        row = connection.execute(_TOKENS.where(tokens.c.token_hash == _digest(secret))).first()
    return Token(*row) if row else None


def _find(connection: Connection, name: str) -> str | None:
    names = connection.scalars(select(tokens.c.name)).all()
    return next((each for each in names if name_key(each) == name_key(name)), None)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()  # 256 random bits need no slow hash
