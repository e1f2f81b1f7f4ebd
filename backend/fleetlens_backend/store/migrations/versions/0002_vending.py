"""Homes, names, retiring and the logs of edits and events."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
