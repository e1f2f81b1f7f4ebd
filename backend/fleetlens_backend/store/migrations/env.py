"""Alembic's entry point. `migrate` hands it an open connection."""

from alembic import context

from fleetlens_backend.store.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
