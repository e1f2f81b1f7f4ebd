"""The server's settings for this unit, kept on disk so that it starts with them when offline."""

import contextlib
import hashlib
import logging
from pathlib import Path

import msgspec

from fleetlens_core.files import write_atomically
from fleetlens_core.messages.status import CoilPlan, FleetSettings, MachinePlan
from fleetlens_core.messages.transfer import FileRef
from fleetlens_core.names import name_key
from fleetlens_core.risk import CoilRule
from fleetlens_core.vocabulary import Side
from fleetlens_device.settings import UnitSettings
from fleetlens_device.uplink.downloads import Download

log = logging.getLogger(__name__)


class ServerSettings:
    """Where the server names no value, the unit's own file holds."""

    def __init__(self, own: UnitSettings) -> None:
        self.sha256: str | None = None
        self.wanted: FileRef | None = None
        self._own = own
        self._path = own.state_folder / "fleet.json"
        self._settings = FleetSettings()
        self._refused: tuple[str, str] | None = None  # which file, and why
        with contextlib.suppress(OSError, ValueError):  # the server will send them again
            self._adopt(self._path.read_bytes())

    @property
    def machines(self) -> list[MachinePlan]:
        return self._settings.machines

    @property
    def heartbeat_seconds(self) -> float:
        return min(max(self._settings.heartbeat_seconds or self._own.heartbeat_seconds, 0.1), 86_400)

    @property
    def confirm_seconds(self) -> float:
        return 60 * (self._settings.confirm_minutes or self._own.confirm_minutes)

    @property
    def picture_megabytes_a_day(self) -> float:
        budget = self._settings.picture_megabytes_a_day
        return self._own.picture_megabytes_a_day if budget is None else budget

    @property
    def warning(self) -> str | None:
        if self._refused and self.wanted and self._refused[0] == self.wanted.sha256:
            return f"The server's settings were refused: {self._refused[1]}"
        return None

    def plan_for(self, machine: str | None) -> MachinePlan | None:
        """A mounted unit's one plan is its own, whatever its machine has been renamed to."""
        mounted = self._own.kind == "mounted"
        return next((plan for plan in self.machines if mounted or plan.answers_to(machine)), None)

    @property
    def machine_name(self) -> str:
        """What the server now calls a mounted unit's machine."""
        plan = self.plan_for(self._own.machine)
        return plan.name if plan else self._own.machine or ""

    def rule_for(self, machine: str | None, slot: str | None, side: Side) -> CoilRule:
        if (plan := self.plan_for(machine)) is None:
            return CoilRule(frozenset(self._settings.risky))
        key = (name_key(slot or ""), side)
        coil = next((coil for coil in plan.coils if (name_key(coil.slot), coil.side) == key), CoilPlan(""))
        return CoilRule(frozenset(plan.risky if coil.risky is None else coil.risky), coil.home)

    def download(self) -> Download | None:
        wanted = self.wanted
        if wanted is None or wanted.sha256 == self.sha256 or self.warning:
            return None

        def refuse(reason: str) -> None:
            self._refused = (wanted.sha256, reason)
            log.warning("%s", self.warning)

        def arrive(path: Path) -> None:
            content = path.read_bytes()
            try:
                self._adopt(content)
            except ValueError as error:
                refuse(str(error))
            else:
                write_atomically(self._path, content)

        return Download(wanted, arrive, refuse)

    def _adopt(self, content: bytes) -> None:
        self._settings = msgspec.json.decode(content, type=FleetSettings)
        self.sha256 = hashlib.sha256(content).hexdigest()
