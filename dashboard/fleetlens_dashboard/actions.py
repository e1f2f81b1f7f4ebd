"""The taps that more than one page offers."""

from functools import partial

from fleetlens_backend.editing import retiring
from fleetlens_backend.learning import review
from fleetlens_backend.vending import incidents
from fleetlens_backend.vending.incident_queries import get_incident
from fleetlens_dashboard.panels import Action
from fleetlens_dashboard.questions import Question
from fleetlens_dashboard.session import Viewer, database

_KINDS: dict[str, retiring.Kind] = {"machine": "machine", "line": "line", "unit": "unit"}


def acknowledge(viewer: Viewer, incident_id: str) -> str:
    incidents.acknowledge(database(), int(incident_id), viewer.name)
    incident = get_incident(database(), int(incident_id))
    return f"{incident.machine} {incident.coil} is in the hands of {incident.acknowledged_by}."


def close(viewer: Viewer, incident_id: str, reason: str) -> str:
    taught = incidents.close(database(), int(incident_id), viewer.name, reason)
    incident = get_incident(database(), int(incident_id))
    return f"Closed {incident.machine} {incident.coil}. {taught}"


def reopen(viewer: Viewer, incident_id: str) -> Question:
    edit = partial(incidents.reopen, database(), int(incident_id), viewer.name)
    return Question("Reopen this incident?", "Reopen", edit)


def mark_wrong(_viewer: Viewer, picture_id: str) -> str:
    review.mark_wrong(database(), int(picture_id))
    return "Sent for review."


def retire(viewer: Viewer, kind: str, name: str, *, undo: bool = False) -> Question:
    viewer.must_be_operator()
    edit = partial(retiring.retire, database(), _KINDS[kind], [name], viewer.name, undo=undo)
    if undo:
        return Question(f"Bring back {name}?", "Bring it back", edit)
    advice = "It leaves the views, counts and alerts. Its history stays, and it can be brought back."
    return Question(f"Retire {name}?", "Retire it", edit, advice)


ON_INCIDENTS: dict[str, Action] = {
    "acknowledge": acknowledge,
    "close": close,
    "reopen": reopen,
    "mark_wrong": mark_wrong,
}
RETIRING: dict[str, Action] = {"retire": retire, "bring_back": partial(retire, undo=True)}
