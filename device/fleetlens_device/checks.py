"""`unit check`: each part of a unit tried in turn, with the cure for any that fails."""

import contextlib
import functools
import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from fleetlens_broker.link import Link
from fleetlens_core.errors import FleetlensError
from fleetlens_core.messages.readings import Batch, Receipt
from fleetlens_core.messages.topics import Down, Up, topic
from fleetlens_device.emulated.lcd import TerminalLcd
from fleetlens_device.hardware import vitals
from fleetlens_device.hardware.buttons import GpioButtons
from fleetlens_device.hardware.gates import GateOutputs
from fleetlens_device.hardware.lcd import Lcd
from fleetlens_device.hardware.watched_camera import WatchedCamera, camera_for
from fleetlens_device.kinds.calibration import Calibration
from fleetlens_device.kinds.scale import Scale
from fleetlens_device.outbox import Outbox
from fleetlens_device.settings import UnitSettings
from fleetlens_device.unit import bus_for
from fleetlens_device.updates.models import ModelVersions
from fleetlens_device.updates.selftest import try_classifier, try_grader
from fleetlens_device.uplink.pictures import SPARE_BYTES
from fleetlens_models.mango.counter import BeltCounter
from fleetlens_models.mango.grader import MangoGrader
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.coils import paint_coil
from fleetlens_models.pictures import Picture, write_picture
from fleetlens_models.spiral.classifier import CoilClassifier

ANSWER_SECONDS = 8.0
BETWEEN_GATES_SECONDS = 1.0  # so that a person can see which is which
SLOWEST_COIL = 0.1  # seconds
SLOWEST_BELT_FRAME = 1 / 15
HOT_CELSIUS = 80  # a Pi slows itself down from here

Outcome = Literal["ok", "note", "FAIL"]


class Finding(NamedTuple):
    outcome: Outcome
    part: str
    detail: str


def run_checks(settings: UnitSettings, file: Path, snapshot: Path | None = None) -> Iterator[Finding]:
    if file.stat().st_mode & 0o077 and any(broker.password for broker in settings.addresses()):
        yield Finding("FAIL", "file", f"other users can read its password; run: chmod 600 {file}")
    # Holding the outbox shows that the unit is not running, and so that its camera and account are free.
    with Outbox(settings.state_folder) as outbox:
        yield _disk(outbox)
        parts: dict[str, Callable[[UnitSettings], tuple[Outcome, str]]] = {
            "camera": functools.partial(_camera, snapshot=snapshot),
            "LCD": _lcd,
        }
        parts |= {"buttons": _buttons} if settings.kind == "handheld" else {}
        parts |= {"calibration": _calibration} if settings.kind == "mounted" else {}
        parts |= {"calibration": _scale} if settings.kind == "line" else {}
        parts |= {"gates": _gates} if settings.gates else {}
        for part, check in (parts | {"model": _model}).items():
            try:
                outcome, detail = check(settings)
            except FleetlensError as error:
                outcome, detail = "FAIL", str(error)
            yield Finding(outcome, part, detail)
        yield from _backend_and_clock(settings)


def _disk(outbox: Outbox) -> Finding:
    free = vitals.free_bytes(outbox.folder) or 0
    detail = f"{free / 1e9:.1f} GB free in {outbox.folder}; {outbox.held} readings held"
    if free < SPARE_BYTES:
        return Finding("FAIL", "disk", f"{detail}. Make room, or use a larger card")
    return (
        Finding("note", "disk", f"{detail}. {outbox.loss}") if outbox.loss else Finding("ok", "disk", detail)
    )


def _camera(settings: UnitSettings, snapshot: Path | None) -> tuple[Outcome, str]:
    with contextlib.closing(WatchedCamera(camera_for(settings), settings)) as camera:
        try:
            height, width = camera.insist().picture.shape[:2]
        finally:  # a dark view is worth seeing too
            if snapshot and camera.latest:
                _save(snapshot, camera.latest.picture)
        detail = ", ".join([f"{width}x{height}", *camera.device.locks])
        detail += f". Its view is in {snapshot}" if snapshot else ""
        if warnings := camera.device.warnings:
            return "note", f"{detail}. {'. '.join(warnings)}: try another value in the unit's file"
    return "ok", detail


def _save(path: Path, picture: Picture) -> None:
    try:
        write_picture(path, picture)
    except OSError as error:
        raise FleetlensError(f"{path} cannot be written: {error.strerror}") from None


def _lcd(settings: UnitSettings) -> tuple[Outcome, str]:
    if (bus := bus_for(settings)) is None:
        return "ok", "none, as the unit's file says"
    with contextlib.closing(Lcd(bus, settings.lcd_address)) as lcd:
        lcd.write(("Fleetlens check", settings.unit[:16]))
    if lcd.fault:
        return "FAIL", lcd.fault
    if isinstance(bus, TerminalLcd):
        return "ok", "drawn in the terminal"
    return "ok", f'at 0x{lcd.address:02X}. If it does not read "Fleetlens check", turn its contrast screw'


def _buttons(settings: UnitSettings) -> tuple[Outcome, str]:
    with contextlib.closing(GpioButtons(settings)) as buttons:
        if buttons.fault:
            return "note", f"{buttons.fault}. In a terminal, keys take their place"
    return "ok", f"on GPIO {settings.scan_pin}, {settings.next_pin} and {settings.back_pin}"


def _calibration(settings: UnitSettings) -> tuple[Outcome, str]:
    try:
        return "ok", f"{len(Calibration.load(settings.state_folder).coils)} coils"
    except FleetlensError as error:
        return "note" if settings.recording else "FAIL", str(error)


def _scale(settings: UnitSettings) -> tuple[Outcome, str]:
    if scale := Scale.load(settings.state_folder):
        return "ok", f"a pixel is {scale.mm_per_pixel:.3f} mm"
    lack = "the gates stay off" if settings.gates else "fruit are not measured"
    return "FAIL" if settings.gates else "note", f"none, so {lack}: run unit calibrate with --length-mm"


def _gates(settings: UnitSettings) -> tuple[Outcome, str]:
    with contextlib.closing(GateOutputs(settings)) as outputs:
        if outputs.fault:
            return "FAIL", outputs.fault
        for gate in settings.gates:
            outputs.switch({gate.pin})
            time.sleep(gate.pulse_ms / 1000)
            outputs.switch(())
            time.sleep(BETWEEN_GATES_SECONDS)
    return "ok", "pulsed in turn: " + ", ".join(f"{gate.grade} on GPIO {gate.pin}" for gate in settings.gates)


def _model(settings: UnitSettings) -> tuple[Outcome, str]:
    models: ModelVersions[Any]
    if settings.kind == "line":
        models = ModelVersions(settings, MangoGrader, try_grader)
        try_grader(models.judge)
        belt, counter = PaintedBelt(1, 4, settings.frame_size), BeltCounter(models.judge, None)
        times = [_seconds(counter.feed, belt.frame(step / 15), step / 15) for step in range(45)]
        seconds, slowest, what = statistics.mean(times[5:]), SLOWEST_BELT_FRAME, "frame"
    else:
        models = ModelVersions(settings, CoilClassifier, try_classifier)
        try_classifier(models.judge)
        crop = paint_coil(1, 0)
        times = [_seconds(models.judge.classify, crop) for _ in range(20)]
        seconds, slowest, what = statistics.median(times), SLOWEST_COIL, "coil"
    detail, celsius = f"{models.judge.model.name}, {1000 * seconds:.1f} ms a {what}", vitals.celsius()
    if celsius and celsius >= HOT_CELSIUS:
        return "note", f"{detail}, at {celsius:.0f} C: fit a heat sink or a fan"
    if seconds > slowest:
        return "note", f"{detail}, which is slow: check the power supply, and stop other programs"
    return "ok", detail


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _backend_and_clock(settings: UnitSettings) -> Iterator[Finding]:
    try:
        broker, seconds, backend_now = _round_trip(settings)
    except FleetlensError as error:
        yield Finding("FAIL", "backend", str(error))
        yield Finding(
            "note", "clock", f"reads {time.strftime('%Y-%m-%d %H:%M %Z')}, with nothing to compare it to"
        )
        return
    yield Finding("ok", "backend", f"answered through {broker} in {1000 * seconds:.0f} ms")
    ahead = time.time() - backend_now
    if abs(ahead) < 5 + seconds:
        yield Finding("ok", "clock", "agrees with the backend's")
        return
    amount = f"{abs(ahead) / 86_400:.0f} days" if abs(ahead) > 2 * 86_400 else f"{abs(ahead):.0f} s"
    advice = "Readings take the backend's time anyway; to set it, run: sudo timedatectl set-ntp true"
    yield Finding("note", "clock", f"{amount} {'fast' if ahead > 0 else 'slow'}. {advice}")


def _round_trip(settings: UnitSettings) -> tuple[str, float, float]:
    """The broker that carried an empty batch, how long its receipt took, and the backend's time."""
    run, brokers, asked_at = secrets.token_hex(8), settings.addresses(), None
    deadline = time.monotonic() + ANSWER_SECONDS * len(brokers)
    with Link(brokers, [topic(settings.unit, Down.RECEIPTS)]) as link:
        while time.monotonic() < deadline and (len(brokers) > 1 or not link.error):
            if link.ready and asked_at is None:
                asked_at = time.monotonic()
                link.publish(topic(settings.unit, Up.READINGS), msgspec.json.encode(Batch(run, [])))
            for message in link.poll(0.1):
                with contextlib.suppress(ValueError):
                    receipt = msgspec.json.decode(message.payload, type=Receipt)
                    if receipt.run == run and asked_at is not None:
                        return str(link.broker), time.monotonic() - asked_at, receipt.now
        if link.ready:
            raise FleetlensError(f"{link.broker} is up, but no backend answers: start fleetlens serve")
        if link.refused:
            raise FleetlensError(
                f"{link.error}. On the server, revoke this unit and add it again for a new file"
            )
        problem = link.error or f"{link.broker}: it does not answer"
        raise FleetlensError(f"{problem}. Check the network, `brokers`, and the server's --listen")
