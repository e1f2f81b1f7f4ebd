"""Running a broker of our own: embedded on loopback, or Mosquitto with TLS and accounts."""
