"""The commands that run on a unit."""
