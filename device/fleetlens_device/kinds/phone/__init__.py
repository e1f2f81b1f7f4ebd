"""The unit with no hardware: it is given a person's photos of a machine, and runs beside the server."""
