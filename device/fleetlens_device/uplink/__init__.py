"""Everything that a unit sends and receives, over one MQTT link."""
