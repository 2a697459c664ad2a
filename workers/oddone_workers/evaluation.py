"""One evaluation of a folded sketch. It does no I/O beyond reading the archive, so simulations can run it too."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddone.alerts import AlertChanges, Mute
from oddone.changes import Repair, Retire
from oddone.durations import seconds
from oddone_workers.alerts.book import Book, about_sensor, subject_of
from oddone_workers.alerts.budget import can_open
from oddone_workers.checks.look import Scene
from oddone_workers.folding import Fold
from oddone_workers.looks import look_at_windows
from oddone_workers.reporting import write_report

_LONGEST_REST = 3600.0


@dataclass(frozen=True)
class Evaluation:
    wake_at: float  # when to evaluate again even if no event arrives
    alerts: AlertChanges


def evaluate(scene: Scene, fold: Fold, mutes: Sequence[Mute] = (), *, asked: bool) -> Evaluation:
    """`asked` means that somebody is waiting for this evaluation, or has changed the fleet."""
    book = _open_book(scene.fleet, fold)
    looks = look_at_windows(scene, everything=asked)
    roster = scene.sketch.roster
    shortest = scene.settings.windows()[0]
    for finding in sorted(looks.findings, key=lambda finding: finding.log_p):
        subject = subject_of(finding)
        if subject not in book.cases and can_open(finding, scene.settings):
            book.open(subject, finding)
        if subject in book.cases and finding.window == shortest:
            book.cases[subject].found_at = scene.now
    for subject, case in list(book.cases.items()):
        row = roster.row_of.get(case.alert.sensor or "")
        if row and roster.last_seen[row] > case.found_at + seconds(shortest) / 2:
            roster.forgive(roster.sensors[row], scene.now)
            scene.sketch.touch()
            book.resolve(subject, "recovered")
    write_report(scene, looks, looks.findings)
    # Only the windows' edges move in a quiet fleet, and the longer it has been quiet, the less that matters.
    quiet_for = scene.now - roster.last_seen.max()
    wake_at = min(scene.now + min(quiet_for / 4, _LONGEST_REST), looks.owed_at, fold.next_expiry())
    wake_at = min([wake_at, *(mute.until for mute in mutes if mute.until > scene.now)])
    return Evaluation(max(wake_at, scene.now + seconds(scene.settings.interval)), book.close(book.announce(mutes)))


def settle_edits(fleet: str, fold: Fold) -> AlertChanges:
    """For a turn with no evaluation, which must still resolve the alerts of repaired and retired sensors."""
    return _open_book(fleet, fold).close() if fold.edits else AlertChanges()


def _open_book(fleet: str, fold: Fold) -> Book:
    book = Book(fleet, fold.sketch, fold.now)
    for edit in fold.edits:
        if isinstance(edit, Repair | Retire):
            book.resolve(about_sensor(edit.sensor), "marked repaired" if isinstance(edit, Repair) else "retired")
    return book
