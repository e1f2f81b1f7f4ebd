"""The `fleetlens` command."""
