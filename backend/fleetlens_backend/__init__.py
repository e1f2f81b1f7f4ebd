"""The server side: ingest, the store, incidents, alerts and records."""
