"""One evaluation of a folded sketch. It does no I/O beyond reading the archive, so simulations can run it too."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddone.alerts import AlertChanges, Mute
from oddone.durations import seconds
from oddone.sketch.windows import next_move
from oddone_workers.alerts.book import Book
from oddone_workers.alerts.decisions import follow_edits, retire_the_absent
from oddone_workers.alerts.life import follow_findings
from oddone_workers.checks.look import Scene
from oddone_workers.folding import Fold
from oddone_workers.reporting import write_report
from oddone_workers.silence.watch import watch

_LONGEST_REST = 3600.0


@dataclass(frozen=True)
class Evaluation:
    wake_at: float  # when to evaluate again even if no event arrives
    alerts: AlertChanges


def evaluate(scene: Scene, fold: Fold, mutes: Sequence[Mute] = (), *, asked: bool) -> Evaluation:
    """`asked` means that somebody is waiting for this evaluation, or has changed the fleet."""
    book = Book(scene.fleet, scene.sketch, scene.now)
    retire_at = retire_the_absent(book, fold, scene.settings)
    follow_edits(book, fold)
    cadence = fold.cadence()
    silence = watch(book, scene, cadence)
    looks = follow_findings(book, scene, cadence, asked=asked)
    write_report(scene, looks, [*looks.findings, *silence.findings], silence.silent)

    unmutes = (mute.until for mute in mutes if mute.until > scene.now)
    wake_at = min(scene.now + _rest(scene), looks.owed_at, fold.next_expiry(), silence.next_at, retire_at, *unmutes)
    return Evaluation(max(wake_at, scene.now + seconds(scene.settings.interval)), book.close(book.announce(mutes)))


def _rest(scene: Scene) -> float:
    """Only the windows' edges move in a quiet fleet, and the longer it has been quiet, the less that matters."""
    quiet = scene.now - float(scene.sketch.roster.last_seen.max())
    unmoved = next_move(scene.sketch.panes, scene.settings.windows(), scene.now) - scene.now
    return min(max(unmoved, quiet / 4), 2 * quiet, _LONGEST_REST)


def settle_edits(fleet: str, fold: Fold) -> AlertChanges:
    """For a turn with no evaluation, which must still resolve the alerts of repaired and retired sensors."""
    if not fold.edits:
        return AlertChanges()
    book = Book(fleet, fold.sketch, fold.now)
    follow_edits(book, fold)
    return book.close()
