"""The three kinds of unit, and what they share."""
