"""Each cohort's past, summarised now and then, so that a look at a short window need not read the whole retention."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from oddone.durations import DAY, HOUR, seconds
from oddone.sketch.panes import Pane
from oddone.sketch.snapshot import Cohort, take_snapshot
from oddone.stats.changes import Past, Stretch, learn_past
from oddone.stats.samples import Floats, Ints, Values
from oddone_workers.checks.look import Look, Scene

_LABEL = "pasts"
_LONGEST_REST = 3 * HOUR
_RESTS_PER_AGE = 6
_CELLS_PER_SECOND = 500  # of rest, so that summaries take a small part of a worker's time
_BACKLOG = 1.05  # by which the old events must grow for the summary to be made again at once


class _Known(msgspec.Struct):
    rows: Ints  # of the roster
    serial: Ints
    since: Floats
    hashed: bool
    past: Past


class _Pasts(msgspec.Struct):
    at: float = -math.inf
    least_rest: float = 0.0
    roster_version: int = 0
    old_until: float = -math.inf
    old_events: int = 0
    cohorts: dict[tuple[str, bool, str], _Known] = {}


def lag(scene: Scene) -> float:
    """How long a change stays news."""
    window = scene.settings.window
    return DAY if window == "auto" else max(DAY, seconds(window))


def with_pasts(look: Look) -> Iterator[tuple[Cohort, Past, Stretch]]:
    """The look's cohorts that have a past."""
    scene, roster = look.scene, look.scene.sketch.roster
    pasts = scene.sketch.archive.get(_LABEL, _Pasts) or _Pasts()
    if _is_stale(pasts, look):
        pasts = _summarise(scene, pasts)
    for cohort in look.snapshot.cohorts:
        if known := pasts.cohorts.get(_key(cohort)):
            at = np.searchsorted(known.rows, cohort.rows).clip(max=len(known.rows) - 1)
            same = known.serial[at] == roster.serial[cohort.rows]
            same &= roster.since[cohort.rows] <= known.since[at]
            yield cohort, known.past, _stretch(scene, cohort, np.where(same, at, -1))


def _summarise(scene: Scene, pasts: _Pasts) -> _Pasts:
    sketch, roster = scene.sketch, scene.sketch.roster
    panes = [pane for pane in sketch.panes if pane.span.end <= scene.now]
    cohorts, cells = {}, 0
    for cohort in take_snapshot(sketch, panes).cohorts:
        if not np.ptp(cohort.sample.period):
            continue  # all in one pane, so it has no past
        known, hashed, rows = pasts.cohorts.get(_key(cohort)), _is_hashed(scene, cohort), cohort.rows
        past = learn_past(
            _stretch(scene, cohort, None), lag=lag(scene), earlier=known.past if known else None, banded=not hashed
        )
        cohorts[_key(cohort)] = _Known(rows, roster.serial[rows], roster.since[rows], hashed, past)
        cells += len(cohort.sample.row)
    age = scene.now - min((pane.span.start for pane in panes), default=scene.now)
    old_until = scene.now - min(lag(scene), age / 2)
    rest = min(cells / _CELLS_PER_SECOND, age / _RESTS_PER_AGE)
    pasts = _Pasts(
        scene.now, rest, roster.serials + roster.changes, old_until, _events_before(panes, old_until), cohorts
    )
    sketch.archive.put(_LABEL, pasts)
    return pasts


def _is_stale(pasts: _Pasts, look: Look) -> bool:
    """A summary lasts for a part of the youngest sensor's life, as far as its cost allows, or until a backlog comes."""
    scene, roster = look.scene, look.scene.sketch.roster
    for cohort in look.snapshot.cohorts:
        if (known := pasts.cohorts.get(_key(cohort))) and not known.hashed and _is_hashed(scene, cohort):
            return True
    youngest = scene.now - np.maximum(roster.first_seen, roster.since)[roster.current].max(initial=-math.inf)
    same_sensors = roster.serials + roster.changes == pasts.roster_version
    rest = max(pasts.least_rest, youngest / _RESTS_PER_AGE if same_sensors else 0)
    if scene.now - pasts.at > min(rest, _LONGEST_REST, seconds(scene.settings.retention) / _RESTS_PER_AGE):
        return True
    return _events_before(scene.sketch.panes, pasts.old_until) > _BACKLOG * pasts.old_events


def _is_hashed(scene: Scene, cohort: Cohort) -> bool:
    """If so, which rare symbols keep their names in a snapshot depends on its window."""
    return not isinstance(cohort.sample, Values) and scene.sketch.alphabet(cohort.signal).last_hashed is not None


def _events_before(panes: list[Pane], time: float) -> int:
    return sum(pane.events for pane in panes if pane.span.start < time)


def _key(cohort: Cohort) -> tuple[str, bool, str]:
    return cohort.signal, isinstance(cohort.sample, Values), cohort.group


def _stretch(scene: Scene, cohort: Cohort, known: Ints | None) -> Stretch:
    """The pane that is still filling counts up to now, but for no less than an interval."""
    start, width = np.array(cohort.spans, np.float64).T
    end = np.minimum(start + width, np.maximum(scene.now, start + seconds(scene.settings.interval)))
    return Stretch(cohort.sample, start, end, known)
