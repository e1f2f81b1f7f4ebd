"""From messages to stored readings, coil states, tallies and receipts."""
