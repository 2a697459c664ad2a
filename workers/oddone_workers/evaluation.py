"""One evaluation of a folded sketch. It does no I/O beyond reading the archive, so simulations can run it too."""

from dataclasses import dataclass

from oddone.durations import seconds
from oddone_workers.checks.look import Scene
from oddone_workers.folding import Fold
from oddone_workers.looks import look_at_windows
from oddone_workers.reporting import write_report

_LONGEST_REST = 3600.0


@dataclass(frozen=True)
class Evaluation:
    wake_at: float  # when to evaluate again even if no event arrives


def evaluate(scene: Scene, fold: Fold, *, asked: bool) -> Evaluation:
    """`asked` means that somebody is waiting for this evaluation, or has changed the fleet."""
    looks = look_at_windows(scene, everything=asked)
    write_report(scene, looks, looks.findings)
    # Only the windows' edges move in a quiet fleet, and the longer it has been quiet, the less that matters.
    quiet_for = scene.now - scene.sketch.roster.last_seen.max()
    wake_at = min(scene.now + min(quiet_for / 4, _LONGEST_REST), looks.owed_at, fold.next_expiry())
    return Evaluation(max(wake_at, scene.now + seconds(scene.settings.interval)))
