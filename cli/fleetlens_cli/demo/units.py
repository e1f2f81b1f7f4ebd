"""The demo's units: real ones, with emulated hardware and painted scenes before their cameras."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from fleetlens_broker.address import BrokerAddress
from fleetlens_cli.demo.fleet import Line, Machine, handheld_of
from fleetlens_core.vocabulary import UnitKind
from fleetlens_device.emulated.buttons import EmulatedButtons
from fleetlens_device.emulated.camera import SceneCamera
from fleetlens_device.emulated.lcd import LcdBus
from fleetlens_device.kinds.calibration import MountedCoil
from fleetlens_device.settings import UnitSettings
from fleetlens_device.unit import Unit
from fleetlens_models.painters.belt import PaintedBelt
from fleetlens_models.painters.coils import paint_coil, paint_tray
from fleetlens_models.pictures import Picture

_tray = lru_cache(8)(paint_tray)


class Handheld:
    """A unit, and what its technician's hands and eyes can reach."""

    def __init__(self, demo_units: "DemoUnits", route: str) -> None:
        self.buttons = EmulatedButtons()
        self.lcd = LcdBus()
        self._view = paint_coil(0, 0)
        self.unit = demo_units.unit(handheld_of(route), "handheld", lambda _: self._view, route=route)
        self.unit.bus, self.unit.buttons = self.lcd, self.buttons

    def aim_at(self, machine: Machine, slot: str) -> None:
        self._view = paint_coil(100 * machine.seed + list(machine.tips).index(slot), machine.tips[slot], 320)


class DemoUnits:
    def __init__(self, folder: Path, broker: BrokerAddress) -> None:
        self._folder, self._broker = folder, broker
        self.units: list[Unit] = []

    def mounted(self, machine: Machine) -> Unit:
        def view(_seconds: float) -> Picture:
            return _tray(machine.seed, machine.trays())[0]

        unit = self.unit(machine.unit, "mounted", view, machine=machine.name, still_seconds=1)
        circles = _tray(machine.seed, machine.trays())[1]
        unit.coils = [MountedCoil(slot, circle) for slot, circle in zip(machine.tips, circles, strict=True)]
        return unit

    def line(self, line: Line, seed: int, photos: Sequence[Path]) -> Unit:
        belt = PaintedBelt(seed, line.per_second, mix=line.mix, photos=photos)
        return self.unit(line.unit, "line", belt.frame, line=line.name, frames_per_second=10)

    def unit(self, name: str, kind: UnitKind, scene: Callable[[float], Picture], **keys: Any) -> Unit:
        settings = UnitSettings(
            unit=name,
            kind=kind,
            brokers=[str(self._broker)],
            state=str(self._folder / name),
            heartbeat_seconds=5,
            sample_share=0.03,
            **keys,
        )
        camera = SceneCamera(scene, fps=keys.get("frames_per_second", 30))
        self.units.append(Unit(settings, camera=camera, bus=LcdBus()))
        return self.units[-1]
