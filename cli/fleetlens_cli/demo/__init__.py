"""A simulated fleet: real units and a real server, looking at a painted world."""
