"""What the dashboard benchmark runs on."""
