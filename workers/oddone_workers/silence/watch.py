"""Alerts for sensors that are overdue: one each, or one for all that fell silent together."""

from dataclasses import dataclass

import numpy as np

from oddone.durations import in_words, seconds
from oddone.findings import Finding
from oddone_workers.alerts.book import Book
from oddone_workers.alerts.cases import about_sensor
from oddone_workers.checks.look import Scene
from oddone_workers.silence.cadence import HEARD, REPORTED, SILENT, Cadence, Mask
from oddone_workers.silence.deadlines import Deadlines
from oddone_workers.silence.outages import follow_outages, open_outages, outage_finding, silent_finding


@dataclass(frozen=True)
class Silence:
    silent: Mask  # by row
    findings: list[Finding]  # of the sensors that have an alert of their own, and of outages
    next_at: float  # the earliest deadline still to come


def watch(book: Book, scene: Scene, cadence: Cadence) -> Silence:
    roster = scene.sketch.roster
    _welcome_back(book, scene, cadence)
    follow_outages(book, scene, cadence)
    deadlines = Deadlines(scene, cadence)
    overdue = deadlines.rows[deadlines.due <= scene.now]
    cadence.state[overdue] = np.maximum(cadence.state[overdue], SILENT)
    if (new := overdue[(cadence.state[overdue] == SILENT) & deadlines.pages(overdue)]).size:
        for row in open_outages(book, scene, cadence, deadlines, new).tolist():
            book.report(about_sensor(roster.sensors[row]), _finding(scene, cadence, row)).silent = True
            cadence.state[row] = REPORTED

    findings = []
    for subject, case in book.cases.items():
        if row := roster.row_of.get(case.alert.sensor or ""):
            case.last_seen = float(max(roster.last_seen[row], cadence.arrived[row]))
        if case.outage:
            findings.append(outage_finding(scene, case.alert.group, case.outage))
        elif row and case.silent:
            findings.append(_finding(scene, cadence, row))
        else:
            continue
        book.refresh(subject, findings[-1])
    next_at = deadlines.due[deadlines.due > scene.now].min(initial=np.inf)
    return Silence(roster.current & (cadence.state != HEARD), findings, float(next_at))


def _welcome_back(book: Book, scene: Scene, cadence: Cadence) -> None:
    """An alert that silence opened ends with it. If the sensor is then odd, that is news."""
    for subject, case in list(book.cases.items()):
        if case.silent and cadence.is_back(scene.sketch.roster, [case.alert.sensor or ""]).all():
            case.silent = False
            if not case.symptoms:
                book.resolve(subject, "sending again")


def _finding(scene: Scene, cadence: Cadence, row: int) -> Finding:
    roster, fixed = scene.sketch.roster, scene.settings.silent_after
    quiet = scene.now - float(roster.last_seen[row])
    gaps, total, _ = cadence.sent.sums[:, row].tolist()
    usual = total / gaps if gaps else None
    if fixed:
        against = f", and the fleet's limit is {in_words(seconds(fixed))}"
    else:
        against = f", where its usual gap is {in_words(max(1, usual))}" if usual else ""
    return silent_finding(
        scene,
        roster.sensors[row],
        roster.groups[row] or None,
        f"has sent nothing for {in_words(quiet)}{against}",
        quiet_seconds=round(quiet, 3),
        usual_gap_seconds=usual and round(usual, 3),
    )
