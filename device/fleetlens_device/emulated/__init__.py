"""Hardware played in software, for the demo, for tests and for trying a unit on a laptop."""
