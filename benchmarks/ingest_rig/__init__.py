"""What the ingest benchmarks share: traffic, a nearly free sender, and the consumers under test."""
