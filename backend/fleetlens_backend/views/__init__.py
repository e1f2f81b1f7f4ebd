"""Read-only queries for the pages of the dashboard. They read state and tallies, never the readings."""
