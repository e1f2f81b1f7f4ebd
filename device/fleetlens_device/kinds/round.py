"""Where a technician is on the round: choosing a machine, or at one of its coils."""

from collections.abc import Sequence
from urllib.parse import parse_qs, urlsplit

from fleetlens_core.messages.status import CoilPlan, MachinePlan


class Round:
    """The choices are the route's machines and then, last, scanning with no machine."""

    def __init__(self) -> None:
        self.machines: Sequence[MachinePlan] = ()
        self.choice = 0
        self.position: int | None = None  # among the chosen machine's coils; one past the last when done
        self._entered: MachinePlan | None = None

    @property
    def machine(self) -> MachinePlan | None:
        if self.position is not None:
            return self._entered
        return self.machines[self.choice] if self.choice < len(self.machines) else None

    @property
    def coil(self) -> CoilPlan | None:
        """The coil that a press would scan."""
        machine, position = self.machine, self.position
        return (
            machine.coils[position]
            if machine and position is not None and position < len(machine.coils)
            else None
        )

    def set_route(self, machines: Sequence[MachinePlan]) -> None:
        """A machine that is under way keeps its list of coils, so that no scan lands on the wrong slot."""
        if machines is not self.machines:
            machine, scanning_freely = self.machine, bool(self.machines) and self.machine is None
            self.machines = machines
            if machine and (found := self._find(machine.name)) is not None:
                self.choice = found
            else:
                self.choice = len(machines) if scanning_freely else 0

    def choose(self, name: str) -> bool:
        """Go straight to a machine's first coil, if it is on the route."""
        if (found := self._find(name)) is not None:
            self.choice, self.position = found, None
            self.enter()
        return found is not None

    def enter(self) -> None:
        self._entered, self.position = self.machine, 0

    def forward(self) -> None:
        if self.position is not None and self.coil:
            self.position += 1
        else:
            self.choice, self.position = (self.choice + 1) % (len(self.machines) + 1), None

    def back(self) -> None:
        if self.position is None:
            self.choice = (self.choice - 1) % (len(self.machines) + 1)
        else:
            self.position = self.position - 1 if self.position else None

    def _find(self, name: str) -> int | None:
        return next((number for number, plan in enumerate(self.machines) if plan.answers_to(name)), None)


def machine_on_label(text: str) -> tuple[str, bool]:
    """The machine that a QR code names, and whether the code is surely one of our labels."""
    try:
        linked = parse_qs(urlsplit(text).query).get("machine")
    except ValueError:
        linked = None
    return (linked[0], True) if linked else (text.strip(), False)
