"""A fleet's open alerts as the worker keeps them, and what receivers have been told."""

import secrets
from collections.abc import Iterable, Sequence

import msgspec

from oddone.alerts import Alert, AlertChanges, Mute, Notice, new_alert_id
from oddone.findings import Finding
from oddone.sketch.sketch import Sketch

_LABEL = "cases"


class Case(msgspec.Struct):
    alert: Alert
    found_at: float


class _Stored(msgspec.Struct):
    cases: dict[str, Case] = {}


def about_sensor(sensor: str) -> str:
    return f"sensor/{sensor}"


def subject_of(finding: Finding) -> str:
    """A subject has one alert at a time, in however many windows, signals and kinds its problem shows."""
    return f"group/{finding.group or ''}" if finding.sensor is None else about_sensor(finding.sensor)


class Book:
    """One turn's changes to the cases. `close` saves them."""

    def __init__(self, fleet: str, sketch: Sketch, now: float) -> None:
        self._fleet, self._sketch, self._now = fleet, sketch, now
        self._stored = sketch.archive.get(_LABEL, _Stored) or _Stored()
        self.cases = self._stored.cases
        self._changed: set[str] = set()
        self._resolved: list[Alert] = []

    def open(self, subject: str, finding: Finding) -> Case:
        label = self._sketch.roster.labels.get(finding.sensor or "")
        alert = Alert(
            id=new_alert_id(self._fleet),
            fleet=self._fleet,
            sensor=finding.sensor,
            name=(label and label.name) or None,
            group=finding.group,
            kind=finding.kind,
            kinds=[finding.kind],
            signal=finding.signal,
            window=finding.window,
            score=finding.score,
            reasons=finding.reasons,
            details=finding.details,
            opened_at=self._now,
            muted=True,
        )
        self._changed.add(subject)
        return self.cases.setdefault(subject, Case(alert, self._now))

    def resolve(self, subject: str, resolution: str) -> None:
        if case := self.cases.pop(subject, None):
            case.alert.resolved_at, case.alert.resolution = self._now, resolution
            self._resolved.append(case.alert)

    def announce(self, mutes: Sequence[Mute]) -> list[Alert]:
        """Unmute the alerts that no mute covers, and return them."""
        covered = {(mute.sensor, mute.group) for mute in mutes if mute.until > self._now}
        roster, announced = self._sketch.roster, []
        for subject, case in self.cases.items():
            if (alert := case.alert).muted:
                row = roster.row_of.get(alert.sensor or "")
                group = roster.groups[row] if row else alert.group
                if covered.isdisjoint([(None, None), (alert.sensor, None), (None, group)]):
                    alert.muted = False
                    self._changed.add(subject)
                    announced.append(alert)
        return announced

    def close(self, announced: Iterable[Alert] = ()) -> AlertChanges:
        if self.cases or self._resolved:
            self._sketch.archive.put(_LABEL, self._stored)
        told = (alert for alert in self._resolved if not alert.muted)
        notices = [
            Notice(secrets.token_hex(12), "alert.resolved", self._now, _most_serious_first(told)),
            Notice(secrets.token_hex(12), "alert.opened", self._now, _most_serious_first(announced)),
        ]
        current = [self.cases[subject].alert for subject in self._changed & self.cases.keys()]
        return AlertChanges(current, self._resolved, [notice for notice in notices if notice.alerts])


def _most_serious_first(alerts: Iterable[Alert]) -> list[Alert]:
    return sorted(alerts, key=lambda alert: (alert.sensor is not None, -alert.score))
