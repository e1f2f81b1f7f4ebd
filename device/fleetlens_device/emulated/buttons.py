"""Buttons pressed from code, with `press("scan")`, `press("next")` and `press("back")`."""

from fleetlens_device.hardware.buttons import Buttons


class EmulatedButtons(Buttons):
    """The queue of presses that real buttons feed, with nothing wired to it."""
