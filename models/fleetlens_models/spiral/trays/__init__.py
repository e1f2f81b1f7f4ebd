"""From the coils found in photos of a machine to the slots that they are in."""
