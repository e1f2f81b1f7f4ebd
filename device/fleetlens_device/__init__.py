"""The units: handheld, machine-mounted and line."""
