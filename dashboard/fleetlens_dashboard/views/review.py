"""Review: confirming or correcting what units saw, one tap a picture."""

from dataclasses import replace
from functools import partial

from fleetlens_backend.learning import review
from fleetlens_backend.learning.pictures import FieldPicture
from fleetlens_core.vocabulary import Task
from fleetlens_dashboard.filters import tab
from fleetlens_dashboard.panels import live, still
from fleetlens_dashboard.session import Viewer, database
from fleetlens_dashboard.views.units import roll_back, versions_of

PICTURES = 8
TITLES: dict[Task, str] = {"spiral": "Coils", "mango": "Mangoes"}


class ReviewQueue:
    """The pictures in front of one reviewer. Each keeps its place until it is judged, whatever arrives."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.pictures: list[FieldPicture] = []
        self.last: FieldPicture | None = None

    def load(self, _now: float) -> dict[str, object]:
        if len(self.pictures) < PICTURES:
            shown = {picture.id for picture in self.pictures}
            queue = review.queue(database(), self.task, 2 * PICTURES)
            self.pictures += [picture for picture in queue if picture.id not in shown][
                : PICTURES - len(shown)
            ]
        return {
            "tabs": [(task, title, review.waiting(database(), task)) for task, title in TITLES.items()],
            "show": self.task,
            "pictures": self.pictures,
            "last": self.last,
            "choices": review.CHOICES[self.task],
            "accuracy": [row for row in review.field_accuracy(database()) if row.task == self.task],
        }

    def judge(self, viewer: Viewer, picture_id: str, label: str) -> str:
        viewer.must_be_operator()
        known = [
            picture for picture in (*self.pictures, self.last) if picture and str(picture.id) == picture_id
        ]
        # Taken off the queue first, so that a picture pruned meanwhile does not stay for ever.
        self.pictures = [picture for picture in self.pictures if picture not in known]
        verdict = review.give_verdict(database(), int(picture_id), label, viewer.name)
        self.last = replace(known[0], verdict=verdict) if known else None
        return "Saved."


def show() -> None:
    task: Task = "mango" if tab(*TITLES) == "mango" else "spiral"
    pending = ReviewQueue(task)
    still("heading", title="Review")
    live("review", pending.load, {"verdict": pending.judge}, every=3)
    live("versions", partial(load_versions, task), {"roll_back": roll_back}, every=5)


def load_versions(task: Task, _now: float) -> dict[str, object]:
    return versions_of(task)
