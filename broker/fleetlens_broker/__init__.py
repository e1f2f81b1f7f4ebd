"""What units and the backend agree on, and the MQTT plumbing between them."""
