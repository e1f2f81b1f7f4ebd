"""Lots, and what has happened to them, in words."""

from datetime import tzinfo

from fleetlens_backend.fleet.times import age_words, local_text
from fleetlens_backend.packing.amendments import Amendment
from fleetlens_backend.packing.lot_records import FACTS, Lot
from fleetlens_backend.packing.pack_outs import PackOut
from fleetlens_backend.packing.tally import Counts
from fleetlens_core.vocabulary import GRADE_WORDS

_TITLES = {"name": "name", "opened_at": "opening", "closed_at": "close"} | {fact: fact for fact in FACTS}


def edit_words(before: Lot, after: Lot, zone: tzinfo) -> list[str]:
    """Such as "grower from Hil farm to Hill farm"."""

    def words(lot: Lot, name: str) -> str:
        value = getattr(lot, name)
        return "none" if value is None else local_text(value, zone) if name.endswith("_at") else str(value)

    return [
        f"{title} from {words(before, name)} to {words(after, name)}"
        for name, title in _TITLES.items()
        if getattr(before, name) != getattr(after, name)
    ]


def move_words(counts: Counts) -> str:
    """Such as "gains 120 fruit", or how the grades change where the total does not."""
    if total := sum(counts.values()):
        return f"{'gains' if total > 0 else 'loses'} {abs(total):,} fruit"
    changed = (f"{GRADE_WORDS[label].lower()} {count:+,}" for label, count in counts.items() if count)
    return f"is regraded: {', '.join(changed)}"


def span_words(lot: Lot, zone: tzinfo) -> str:
    end = "now" if lot.closed_at is None else local_text(lot.closed_at, zone)
    return f"from {local_text(lot.opened_at, zone)} to {end}"


def fact_words(lot: Lot) -> list[str]:
    return [f"{fact} {text}" for fact in FACTS if (text := getattr(lot, fact))]


def state_words(report: PackOut) -> str:
    """One sentence on whether the counts can still change."""
    if report.state == "open":
        return "Provisional: the lot is open."
    if report.state == "so far":
        return "Provisional: no lot was opened for this fruit, so more can always join it."
    reasons = [
        f"waiting for {each.name} to catch up"
        if each.sends_heartbeats
        else f"{each.name} sends no heartbeats, so it cannot say that all its fruit is in"
        for each in report.awaited
    ]
    return f"Provisional: {'; '.join(reasons)}." if reasons else "Final."


def note_words(report: PackOut, amendments: list[Amendment], zone: tzinfo) -> list[str]:
    """What a reader of the counts must know: gaps, edits, and what the counts were when first final."""
    notes = [
        f"Gap of {age_words(max(gap.ended_at - gap.started_at, 1))}"
        f" from {local_text(gap.started_at, zone)}: {gap.reason}"
        for gap in report.gaps
    ]
    notes += [f"Edited by {edit.by} at {local_text(edit.at, zone)}: {edit.detail}." for edit in amendments]
    if report.changed_since_final and (counts := report.lot.final_counts):
        grades = "".join(
            f", {words.lower()} {counts[label]:,}" for label, words in GRADE_WORDS.items() if counts[label]
        )
        when = local_text(report.lot.final_at or 0, zone)
        notes.append(
            f"Changed since it was first final at {when}, with {sum(counts.values()):,} fruit{grades}."
        )
    return notes
