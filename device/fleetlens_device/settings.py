"""A unit's file: what `fleetlens unit add` wrote, and whatever the installer adds."""

import difflib
import itertools
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct
from platformdirs import user_state_path

from fleetlens_broker.unit_file import Enrolment
from fleetlens_core.errors import FleetlensError
from fleetlens_core.names import check_name
from fleetlens_core.settings_file import read_settings_file
from fleetlens_core.vocabulary import GRADES, UNSURE, MangoLabel

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Level = Annotated[float, Meta(ge=-1e6, le=1e7)]
Pixels = Annotated[int, Meta(ge=64, le=8192)]
Pin = Annotated[int, Meta(ge=4, le=27)]  # BCM numbers; 2 and 3 are the LCD's

_EXAMPLES = {"lcd_address": ("0x27", "0x3F", "or another from 0x20 to 0x3F")}
_IN_LIST = re.compile(r" - at `\$\[(\d+)\]\.?(\w*)`")


class Gate(Struct, frozen=True, forbid_unknown_fields=True):
    """An output that takes one grade's fruit off the belt."""

    grade: MangoLabel
    pin: Pin
    distance_mm: Annotated[float, Meta(gt=0, le=100_000)]  # from the middle of the picture
    pulse_ms: Annotated[float, Meta(ge=1, le=5000)] = 40
    lane: Annotated[int, Meta(ge=1, le=4)] = 1  # equal strips of the picture, from its top or its left


class UnitSettings(Enrolment, kw_only=True):
    """docs/units.md describes each key."""

    state: str | None = None
    model: str | None = None

    camera: str | Annotated[int, Meta(ge=0, le=255)] = "usb"
    resolution: tuple[Pixels, Pixels] | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    focus: Level | None = None
    exposure: Level | None = None
    white_balance: Level | None = None
    frames_per_second: Annotated[float, Meta(ge=0.1, le=100_000)] | None = None
    fault_seconds: Seconds = 5

    lcd: Literal["auto", "i2c", "terminal", "none"] = "auto"
    lcd_port: Annotated[int, Meta(ge=0, le=255)] = 1
    lcd_address: Annotated[int, Meta(ge=0x20, le=0x3F)] | None = None

    scan_pin: Pin = 17
    next_pin: Pin = 27
    back_pin: Pin = 22

    gates: list[Gate] = []  # noqa: RUF012
    gates_active_low: bool = False

    still_seconds: Seconds = 3
    agreeing_frames: Annotated[int, Meta(ge=1, le=100)] = 3
    confirm_minutes: Annotated[float, Meta(gt=0, le=10_080)] = 15

    heartbeat_seconds: Seconds = 30
    picture_megabytes_a_day: Annotated[float, Meta(ge=0, le=1e6)] = 5
    sample_share: Annotated[float, Meta(ge=0, le=1)] = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("machine", "route", "line"):
            if name := getattr(self, key):
                check_name(name, key)
        if len({self.scan_pin, self.next_pin, self.back_pin}) < 3:
            raise ValueError("scan_pin, next_pin and back_pin must differ")
        if self.camera == "":
            raise ValueError('camera: give "usb", "picamera", a device, a video or a folder of pictures')
        if self.gates and self.kind != "line":
            raise ValueError("gates: only a line unit has them")
        _check_gates(self.gates)

    @property
    def state_folder(self) -> Path:
        return Path(self.state) if self.state else user_state_path("fleetlens") / self.unit

    @property
    def recording(self) -> Path | None:
        """The video or folder that stands in for a camera."""
        camera = self.camera
        if (
            isinstance(camera, int)
            or camera in ("usb", "picamera")
            or camera.startswith(("/dev/video", "/dev/v4l/"))
        ):
            return None
        return None if Path(camera).is_char_device() else Path(camera)

    @property
    def frame_size(self) -> tuple[int, int]:
        return self.resolution or ((640, 480) if self.kind == "line" else (1280, 720))


def _check_gates(gates: list[Gate]) -> None:
    for first, second in itertools.combinations(gates, 2):
        if (first.grade, first.lane) == (second.grade, second.lane):
            raise ValueError(f"gates: grade {first.grade} has two in lane {first.lane}")
        if first.pin == second.pin and (first.distance_mm, first.lane) != (second.distance_mm, second.lane):
            raise ValueError(f"gates: pin {first.pin} is in two places")
        if first.pin == second.pin and UNSURE in (first.grade, second.grade):
            raise ValueError(f"gates: Unsure needs a pin of its own, and shares {first.pin}")
    for lane in range(1, max((gate.lane for gate in gates), default=0) + 1):
        grades = {gate.grade for gate in gates if gate.lane == lane}
        if UNSURE not in grades and (ungated := [grade for grade in GRADES if grade not in grades]):
            raise ValueError(
                f"gates: in lane {lane}, Unsure fruit would ride to the end with grade {', '.join(ungated)};"
                " give Unsure a gate, or every grade one"
            )


def load_settings(path: Path) -> UnitSettings:
    """Read a unit's file. Paths in it start from its own folder."""
    table = read_settings_file(path)
    try:
        settings = _convert(table)
    except FleetlensError as error:
        raise FleetlensError(f"{path}: {error}") from None

    def beside(name: object) -> str:
        return str(path.absolute().parent / Path(str(name)).expanduser())

    settings.state = beside(settings.state or f"{settings.unit}.state")
    for key in ("model", "client_certificate", "client_key"):
        name = getattr(settings, key)
        setattr(settings, key, beside(name) if name else None)
    if settings.recording:
        settings.camera = beside(settings.camera)
    if settings.client_certificate:
        try:
            settings.addresses()[0].tls_context()
        except FleetlensError as error:
            raise FleetlensError(f"{path}: {error}") from None
    return settings


def _convert(table: dict[str, Any]) -> UnitSettings:
    kinds = {field.name: field.type for field in msgspec.structs.fields(UnitSettings)}
    for key, value in table.items():
        if key not in kinds:
            guess = difflib.get_close_matches(key.lower(), kinds, 1)
            advice = f"did you mean {guess[0]}?" if guess else "docs/units.md lists them"
            raise FleetlensError(f"{key!r} is not a setting; {advice}")
        table[key] = value = _as_meant(key, value)
        try:
            msgspec.convert(value, kinds[key], strict=False)
        except msgspec.ValidationError as error:
            choices = get_args(kinds[key]) if get_origin(kinds[key]) is Literal else _EXAMPLES.get(key)
            reason = (
                f"use one of {', '.join(map(str, choices))}" if choices else str(error).replace(" | null", "")
            )
            raise FleetlensError(f"{key}: {_IN_LIST.sub(_entry_named, reason)}") from None
    try:
        settings = msgspec.convert(table, UnitSettings, strict=False)
    except msgspec.ValidationError as error:
        raise FleetlensError(
            str(error).replace("Object missing required field", "it needs the key")
        ) from None
    try:
        settings.addresses()
    except FleetlensError as error:
        raise FleetlensError(f"brokers: {error}") from None
    return settings


def _entry_named(found: re.Match[str]) -> str:
    return f" (number {int(found[1]) + 1}{found[2] and ', '}{found[2]})"


def _as_meant(key: str, value: Any) -> Any:
    """The value that a person meant, where only one meaning is possible."""
    if key == "gates" and isinstance(value, list):
        return [
            {name: _as_meant(name, each) for name, each in gate.items()} if isinstance(gate, dict) else gate
            for gate in value
        ]
    if not isinstance(value, str):
        return str(value) if key in ("unit", "machine", "route", "line") and type(value) is int else value
    text = value.strip()
    if key in ("kind", "lcd") or (key == "camera" and text.lower() in ("usb", "picamera")):
        return text.lower()
    if key == "grade":
        return text.capitalize()
    if key == "brokers":
        return [text]
    if key in ("camera", "lcd_address", "rotate") and re.fullmatch(
        r"0|[1-9][0-9]{0,2}|0x[0-9a-f]{2}", text.lower()
    ):
        return int(text, 0)
    if key == "resolution" and "x" in text.lower():
        return [side.strip() for side in text.lower().split("x")]
    return value if key == "authority" else text
