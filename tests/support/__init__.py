"""Real servers and small tools that tests and benchmarks share."""
