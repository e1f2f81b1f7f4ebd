"""The MQTT messages that units and the backend exchange."""
