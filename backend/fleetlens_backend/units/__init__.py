"""Units as the server sees them: what they say, what they should run, and how they are doing."""
