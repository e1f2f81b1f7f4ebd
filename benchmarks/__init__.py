"""Speed measurements. Run them with `python -m benchmarks` on a quiet machine."""
