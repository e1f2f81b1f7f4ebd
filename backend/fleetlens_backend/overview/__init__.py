"""Read-only summaries for the dashboard. They read states and tallies, never the readings."""
