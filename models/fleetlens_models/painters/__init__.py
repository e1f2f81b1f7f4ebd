"""Painted scenes with exact labels, for training, the demo and tests."""
