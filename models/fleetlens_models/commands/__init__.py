"""The commands that look at pictures."""
