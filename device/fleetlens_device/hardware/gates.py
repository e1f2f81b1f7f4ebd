"""The GPIO outputs that work a line's sorting gates."""

import contextlib
import warnings
from collections.abc import Collection
from typing import Any

from fleetlens_device.settings import UnitSettings


class GateOutputs:
    """They start off, and end off. If any pin cannot be had, none is used, and `fault` says why."""

    def __init__(self, settings: UnitSettings, pin_factory: Any = None) -> None:
        import gpiozero

        self.fault: str | None = None
        self._outputs: dict[int, Any] = {}
        self._on: Collection[int] = ()
        self._open = contextlib.ExitStack()
        try:
            with warnings.catch_warnings(action="ignore"):  # one for each GPIO library that it tries
                for pin in sorted({gate.pin for gate in settings.gates}):
                    output = gpiozero.OutputDevice(
                        pin, active_high=not settings.gates_active_low, pin_factory=pin_factory
                    )
                    self._outputs[pin] = self._open.enter_context(output)
                    self._open.callback(output.off)
        except Exception as error:  # each GPIO library has errors of its own
            self.close()
            self.fault = f"The gates do not work ({error}): install python3-lgpio, and join the group gpio"

    def switch(self, on: Collection[int]) -> None:
        """Have these pins on, and the others off."""
        for pin, output in self._outputs.items():
            if (pin in on) != (pin in self._on):
                output.value = pin in on
        self._on = on

    def close(self) -> None:
        self._outputs = {}
        self._open.close()
