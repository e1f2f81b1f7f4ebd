"""What the parts tell each other about a scan of a machine by photos."""
