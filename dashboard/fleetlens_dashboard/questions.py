"""Saying what an edit will change, and making it only when a person agrees."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Question:
    """An action returns one to have it asked. `edit(dry_run=...)` says what it changes, either way."""

    title: str
    verb: str  # on the button that agrees
    edit: Callable[..., object]
    advice: str = ""
    preview: str = field(init=False)
    id: str = field(init=False)
    outdated: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        self.preview, self.id = str(self.edit(dry_run=True)), secrets.token_hex(8)

    def carry_out(self) -> "str | Question":
        """If the edit would no longer do what was agreed to, it is asked again."""
        again = Question(self.title, self.verb, self.edit, self.advice)
        if again.preview == self.preview:
            return str(self.edit(dry_run=False))
        again.outdated = True
        return again
