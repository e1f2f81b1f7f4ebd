"""What a unit says about itself, and the orders that it gets in answer."""

from typing import Annotated

from msgspec import Meta, Struct, field

from fleetlens_core.messages.readings import Name, RunId, Seq, Time
from fleetlens_core.messages.transfer import FileRef, Sha256
from fleetlens_core.names import name_key
from fleetlens_core.vocabulary import DEFAULT_RISKY, Placement, Side, Task, UnitKind

Sentence = Annotated[str, Meta(max_length=300, pattern=r"\A[^\x00]*\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53)]


class Gap(Struct, frozen=True):
    """A span in which a line unit could not count."""

    start: Time
    end: Time
    reason: Sentence


class ModelState(Struct, frozen=True):
    name: Name
    sha256: Sha256
    refused: Sha256 | None = None  # a published model that this unit will not run
    refusal: Sentence | None = None


class Heartbeat(Struct, tag="heartbeat", tag_field="type", kw_only=True, omit_defaults=True):
    """Sent on connecting, when health changes, and every `interval` seconds."""

    run: RunId
    connection: RunId
    beat: Seq  # counts from 1 within the run; the answer echoes it
    kind: UnitKind
    interval: Annotated[float, Meta(gt=0, le=86_400)]
    software: Name
    machine: Name | None = None
    route: Name | None = None
    line: Name | None = None
    camera_fault: Sentence | None = None
    lcd_fault: Sentence | None = None
    warnings: Annotated[list[Sentence], Meta(max_length=20)] = []  # full disk, lost data, falling behind
    lcd: Annotated[list[Sentence], Meta(max_length=2)] = []
    backlog: Count = 0
    set_aside: Count = 0  # readings that the backend rejected
    synced_until: Time | None = None  # every reading taken before this has its receipt
    gaps: Annotated[list[Gap], Meta(max_length=100)] = []  # repeated until a heartbeat is answered
    celsius: float | None = None
    free_bytes: Count | None = None
    model: ModelState | None = None
    settings: Sha256 | None = None


class Farewell(Struct, tag="farewell", tag_field="type"):
    """The last will, or with `clean` an orderly stop. It counts only for the connection that it names."""

    run: RunId
    connection: RunId
    clean: bool = False


Status = Heartbeat | Farewell


class Orders(Struct, kw_only=True, omit_defaults=True):
    """The answer to a heartbeat, also sent unasked (with no `beat`) when something changes."""

    run: str
    now: float
    beat: int | None = None
    settings: FileRef | None = None  # a JSON file holding FleetSettings
    model: FileRef | None = None  # None asks for the model that the unit was installed with
    lot: str | None = None  # the lot open on the unit's line
    any_maturity: bool = False  # that lot's cultivar is graded by appearance alone
    snapshot: int | None = None  # a request for the camera's view, repeated until it is answered


class CoilPlan(Struct, omit_defaults=True):
    slot: str
    side: Side = "right"
    risky: list[Placement] | None = None  # None follows the machine; empty where a pusher is fitted
    home: float | None = None  # the angle at which a person approved it


class MachinePlan(Struct, omit_defaults=True):
    name: str
    risky: list[Placement]
    coils: list[CoilPlan]  # in the order that a technician meets them
    site: str | None = None
    earlier_names: list[str] = []  # as `name_key` gives them, for labels printed before a renaming

    def answers_to(self, name: str | None) -> bool:
        return name_key(name or "") in (name_key(self.name), *self.earlier_names)


class FleetSettings(Struct, kw_only=True):
    """What the server decides for a unit: its machines, their risk rules, and tuning."""

    risky: list[Placement] = field(default_factory=lambda: sorted(DEFAULT_RISKY))  # for unlisted machines
    machines: list[MachinePlan] = []
    heartbeat_seconds: float | None = None  # None leaves it to the unit's own file
    confirm_minutes: float | None = None
    picture_megabytes_a_day: float | None = None


def task_of(kind: UnitKind) -> Task:
    return "mango" if kind == "line" else "spiral"
