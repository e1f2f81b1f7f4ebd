"""What the server sends down: settings, and models."""
