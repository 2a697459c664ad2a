"""Which findings open an alert: those that are strong enough for the budget, and about the present."""

from collections.abc import Collection

import numpy as np

from oddone.durations import seconds
from oddone.findings import Finding
from oddone.sketch.windows import window_of
from oddone.stats.samples import Floats
from oddone_workers.alerts.book import Book
from oddone_workers.alerts.budget import DAY, can_open
from oddone_workers.alerts.cases import Case, Symptom, subject_of, symptom_of
from oddone_workers.alerts.portrait import Mix, Pace, healthy_tail
from oddone_workers.alerts.records import Record, Records
from oddone_workers.alerts.recovery import CONVINCING, span_of
from oddone_workers.checks.look import Scene
from oddone_workers.looks import Looks
from oddone_workers.silence.cadence import HEARD, Cadence

_ALREADY_OVER = 5.0  # a fault that goes on shows this much evidence of health with a chance under exp(-5)
_CLEARLY = 20.0  # the -log p at which a fault shows clearly
_MOST_OVERDISPERSED = 20.0
_RELAPSE_HOLD = 1.5  # times the healthy spell that a relapse ended

# Of the findings that one evaluation has about a sensor, the first of these names the alert. Each explains those after.
_PRECEDENCE = ("outlier", "contamination", "split", "rate", "drift", "shift")


def open_alerts(book: Book, scene: Scene, looks: Looks, cadence: Cadence) -> None:
    """Give the subjects of fresh findings their alerts, and those alerts their symptoms."""
    fresh = [f for label in looks.fresh for f in looks.windows[label].all_findings() if can_open(f, scene.settings)]
    if not fresh:
        return
    records = Records(scene.sketch, suspects(book, looks.findings))
    strong = (f for f in looks.findings if f.kind == "outlier" and can_open(f, scene.settings))
    were_odd = {(finding.sensor, finding.signal) for finding in strong}
    starts = {
        label: min(pane.span.start for pane in window.panes)
        for label in {finding.window or "" for finding in fresh}
        if (window := window_of(scene.sketch.panes, label, scene.now, scene.settings.retention)).panes
    }
    for finding in sorted(fresh, key=lambda f: (_PRECEDENCE.index(f.kind), f.log_p, span_of(f))):
        subject, key = subject_of(finding), symptom_of(finding)
        known = case.symptoms.get(key) if (case := book.cases.get(subject)) else None
        if case and case.taints(finding):
            continue
        # An outlier that comes back to its peers drifts too, so it is judged against them alone.
        is_outlier = (finding.sensor, finding.signal) in were_odd or (
            case and f"outlier/{finding.signal}" in case.symptoms
        )
        if finding.kind == "drift" and is_outlier and not known:
            if case:
                book.report(subject, finding)
            continue
        if not known or finding.log_p <= 2 * known.finding.log_p:  # or else its portrait is as good as a new one
            symptom = _symptom(book, scene, cadence, records, finding, starts[finding.window or ""])
            if symptom is None:
                continue
            known = _add(book, scene.now, book.report(subject, finding), symptom)
        book.report(subject, finding)
        if finding.kind == "outlier" and (not known.shortest or span_of(finding) < seconds(known.shortest)):
            known.shortest = finding.window


def suspects(book: Book, findings: Collection[Finding]) -> set[str]:
    alerted = (case.alert.sensor for case in book.cases.values() if case.symptoms)
    return {sensor for sensor in (*alerted, *(finding.sensor for finding in findings)) if sensor is not None}


def _add(book: Book, now: float, case: Case, symptom: Symptom) -> Symptom:
    if known := case.symptoms.get(key := symptom_of(symptom.finding)):
        symptom.events_to_show = min(symptom.events_to_show, known.events_to_show)
        symptom.bad_until, symptom.shortest = max(symptom.bad_until, known.bad_until), known.shortest
    case.symptoms[key] = symptom
    if (closed := book.closed.pop(subject_of(symptom.finding), None)) and now < closed.relapse_until:
        case.hold = min(_RELAPSE_HOLD * (now - closed.healthy_from), DAY)
    return symptom


def _symptom(
    book: Book, scene: Scene, cadence: Cadence, records: Records, finding: Finding, start: float
) -> Symptom | None:
    """None if the finding is about the past: its events are old, or later ones show that the fault is over."""
    roster = scene.sketch.roster
    rows = roster.members(finding.sensor, finding.group)
    if not (cadence.is_recent(rows, roster.last_seen[rows], scene.now) & (cadence.state[rows] == HEARD)).any():
        return None
    if finding.kind == "rate" and cadence.is_catching_up(
        rows[0], finding.details["ratio"], span_of(finding), scene.now
    ):
        return None
    since = finding.details.get("since")
    start = max(start, since or start)
    has_past = since is not None and finding.kind != "rate"
    drawn = []
    for record in records.of(finding, since - DAY if has_past else start):
        within = record.tally.start >= start
        if finding.kind == "rate":
            portrait: Mix | Pace | None = Pace.of(*record, within, finding.details["ratio"], scene.now)
        else:
            portrait = Mix.of(*record, within, record.tally.start < since if has_past else None)
        drawn.append((record.evidence(portrait, scene.now) * within, record, within, portrait))
    if not drawn:
        return None
    evidence, record, within, portrait = min(drawn, key=lambda some: some[0].sum())
    events = record.tally.events(record.cells) * within
    first, healthy = healthy_tail(evidence)
    if not events.any() or healthy >= _ALREADY_OVER:
        return None
    if not cadence.is_recent(rows, np.full(len(rows), _bulk_time(record, events, scene.now)), scene.now).any():
        return None
    closed = book.closed.get(subject_of(finding))
    if closed and finding.sensor is None and start < closed.healthy_from:  # a group's past is not forgiven
        again = evidence[record.tally.start >= closed.healthy_from]
        if healthy_tail(-again)[1] < 2 * CONVINCING:
            return None
    bad_until = record.tally.end[first - 1] if first else start
    # The detector's evidence stops growing in a large sample, so it overstates the events that a gross fault needs.
    to_show = events.sum() * _CLEARLY / max(-finding.log_p, -evidence.sum() / _MOST_OVERDISPERSED)
    return Symptom(finding, portrait, record.numeric, float(to_show), float(bad_until))


def _bulk_time(record: Record, events: Floats, now: float) -> float:
    """Until when a sensor was sending in earnest. A few live events do not bring a backlog into the present."""
    last = np.searchsorted(events.cumsum(), 0.95 * events.sum())
    return float(record.tally.end[last] + (now - record.tally.start[np.argmax(events > 0)]) / 10)
