"""The MQTT link, and hosting a broker."""
