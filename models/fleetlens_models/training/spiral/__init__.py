"""Training the coil classifier and the locator, and rerunning the spiral paper."""
