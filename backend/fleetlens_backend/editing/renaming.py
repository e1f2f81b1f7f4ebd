"""Renaming a machine, or merging it into another. Either way it still answers to its old name."""

from sqlalchemy import Connection, select

from fleetlens_backend.editing.merging import finish_merge, merge
from fleetlens_backend.fleet.edits import note_edit
from fleetlens_backend.fleet.names import id_if_known, known_id
from fleetlens_backend.fleet.unfinished import begin_work, end_work
from fleetlens_backend.store.database import Database, announce_change, upsert
from fleetlens_backend.store.tables.fleet import machines, name_keys
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name, name_key


def rename_machine(
    database: Database, old: str, new: str, by: str, *, merging: bool = False, dry_run: bool = False
) -> str:
    """Returns what changed, in words that also serve as a preview."""
    new = check_name(new, "a machine's name")
    with database.write(dry_run=dry_run) as connection:
        old_id, other_id = known_id(connection, machines, old), id_if_known(connection, machines, new)
        old, other = _name_of(connection, old_id), other_id and _name_of(connection, other_id)
        # A name that another machine has only had in the past is free to be taken.
        if other_id is None or other_id == old_id or not (merging or name_key(str(other)) == name_key(new)):
            return _rename(connection, old_id, old, new, by)
        if not merging:
            raise FleetlensError(f"there is already a machine {other}: add --merge to make the two one")
        words = f"{old} becomes part of {other}: {merge(connection, old_id, other_id, by)}."
        _answer_to(connection, other_id, old)
        note_edit(connection, by, "machine", other_id, "merged", words)
        work = begin_work(connection, "merge", old_id)
    if not dry_run:
        finish_merge(database, old_id)
        end_work(database, work)
    return words


def _rename(connection: Connection, machine_id: int, old: str, new: str, by: str) -> str:
    if old == new:
        return f"{new} already has that name."
    connection.execute(machines.update().filter_by(id=machine_id).values(name=new, listed=True))
    for name in (old, new):
        _answer_to(connection, machine_id, name)
    note_edit(connection, by, "machine", machine_id, "renamed", f"{old} to {new}")
    announce_change(connection)
    return f"{old} becomes {new}, and readings that name {old} land on it."


def _answer_to(connection: Connection, machine_id: int, name: str) -> None:
    insert = upsert(connection, name_keys).values(kind=machines.name, key=name_key(name), named_id=machine_id)
    connection.execute(
        insert.on_conflict_do_update(index_elements=name_keys.primary_key, set_={"named_id": machine_id})
    )


def _name_of(connection: Connection, machine_id: int) -> str:
    return str(connection.scalar(select(machines.c.name).filter_by(id=machine_id)))
