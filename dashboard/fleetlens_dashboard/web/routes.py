"""What is served beside the pages."""

from starlette.routing import Route

from fleetlens_backend.store.database import Database


def routes(database: Database) -> list[Route]:
    return []
