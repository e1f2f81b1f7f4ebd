"""The parts of a painted vending machine: prints, packets, wire, trays and the camera."""
