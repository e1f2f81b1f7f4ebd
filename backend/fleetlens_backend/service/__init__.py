"""Running the backend: its start-up, its loop and its metrics."""
