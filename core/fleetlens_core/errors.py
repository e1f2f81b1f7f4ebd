"""The one kind of failure that is shown to people without a traceback."""


class FleetlensError(Exception):
    """Something that the user can put right. The message names the cause."""
