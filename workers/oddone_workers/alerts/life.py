"""One evaluation's step in the life of the alerts that findings open."""

from oddone.durations import seconds
from oddone_workers.alerts.book import Book
from oddone_workers.alerts.cases import Closed
from oddone_workers.alerts.opening import open_alerts, suspects
from oddone_workers.alerts.recovery import review, usual_hold
from oddone_workers.checks.look import Scene
from oddone_workers.looks import Looks, look_at_windows
from oddone_workers.silence.cadence import Cadence

_RELAPSE_IN_HOLDS = 60  # a fault that returns sooner is the same one, coming and going


def follow_findings(book: Book, scene: Scene, cadence: Cadence, *, asked: bool) -> Looks:
    """Look at the windows, open and resolve alerts, and return the looks as they stand after that."""
    looks = look_at_windows(scene, everything=asked)
    open_alerts(book, scene, looks, cadence)
    endings = review(book, scene, looks, suspects(book, looks.findings), asked=asked)
    if not endings:
        return looks

    roster = scene.sketch.roster
    changes = roster.changes
    for subject, ending in endings.items():
        case = book.cases[subject]
        case.symptoms.clear()
        relapse_until = forget_at = scene.now + _RELAPSE_IN_HOLDS * max(usual_hold(scene), case.hold / 10)
        if case.alert.sensor is None:
            forget_at = max(forget_at, scene.now + seconds(scene.settings.retention))
        else:
            roster.forgive(case.alert.sensor, ending.healthy_from)
        book.closed[subject] = Closed(max(ending.healthy_from, case.alert.opened_at), relapse_until, forget_at)
    if roster.changes != changes:
        # With its bad events out of sight, a sensor may prove to have another fault. Its alert then stays open.
        scene.sketch.touch()
        looks = look_at_windows(scene, everything=False)
        open_alerts(book, scene, looks, cadence)
    for subject, ending in endings.items():
        if not book.cases[subject].symptoms:
            book.resolve(subject, ending.resolution)
    return looks
