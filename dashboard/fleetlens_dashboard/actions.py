"""What anyone who is signed in may do to an incident, from whichever page shows it."""

from fleetlens_backend.learning import review
from fleetlens_backend.vending import incidents
from fleetlens_backend.vending.incident_queries import get_incident
from fleetlens_dashboard.panels import Action
from fleetlens_dashboard.session import Viewer, database


def acknowledge(viewer: Viewer, incident_id: str) -> str:
    incidents.acknowledge(database(), int(incident_id), viewer.name)
    incident = get_incident(database(), int(incident_id))
    return f"{incident.machine} {incident.coil} is in the hands of {incident.acknowledged_by}."


def close(viewer: Viewer, incident_id: str, reason: str) -> str:
    incidents.close(database(), int(incident_id), viewer.name, reason)
    incident = get_incident(database(), int(incident_id))
    return f"Closed {incident.machine} {incident.coil}: {reason}."


def mark_wrong(_viewer: Viewer, picture_id: str) -> str:
    review.mark_wrong(database(), int(picture_id))
    return "Sent for review."


ON_INCIDENTS: dict[str, Action] = {"acknowledge": acknowledge, "close": close, "mark_wrong": mark_wrong}
