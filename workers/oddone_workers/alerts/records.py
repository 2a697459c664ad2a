"""The events that a finding is about, from some time on."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from oddone.findings import Finding
from oddone.sketch.sketch import Sketch
from oddone.sketch.snapshot import Cohort, take_snapshot
from oddone.stats.samples import Floats, Ints, Values
from oddone_workers.alerts.portrait import Mix, Pace
from oddone_workers.alerts.tally import Tally


class Record(NamedTuple):
    tally: Tally
    cells: Ints  # those of the finding's subject

    @property
    def numeric(self) -> bool:
        return isinstance(self.tally.cohort.sample, Values)

    def evidence(self, portrait: Mix | Pace | None, now: float, *, wary: bool = False) -> Floats:
        if isinstance(portrait, Mix):
            return portrait.evidence(self.tally, self.cells, wary=wary)
        return portrait.evidence(self.tally, self.cells, now) if portrait else np.zeros(len(self.tally.start))


class Records:
    """Reads each stretch of the sketch once, however many findings ask for it."""

    def __init__(self, sketch: Sketch, suspects: Collection[str]) -> None:
        """`suspects` are left out of the peers, and include every sensor that will be asked about."""
        self._sketch, self._suspects = sketch, suspects
        self._cohorts: dict[tuple[str | None, float], dict[str, list[Cohort]]] = {}
        self._tallies: dict[int, Tally] = {}

    def of(self, finding: Finding, start: float) -> list[Record]:
        """From the panes that start no earlier. There are two if the signal has both symbols and values."""
        if (key := (finding.signal, start)) not in self._cohorts:
            panes = [p for p in self._sketch.panes if p.series.signal == finding.signal and p.span.start >= start]
            self._cohorts[key] = {}
            for cohort in take_snapshot(self._sketch, panes).cohorts:
                self._cohorts[key].setdefault(cohort.group, []).append(cohort)
        records = (self._record(finding, cohort) for cohort in self._cohorts[key].get(finding.group or "", []))
        return [record for record in records if len(record.cells)]

    def _record(self, finding: Finding, cohort: Cohort) -> Record:
        """A split is its smallest camp against its largest, and a shift is everybody against nobody."""
        rows_of = self._sketch.roster.rows_of
        if finding.kind == "split":
            camps = finding.details["camps"]
            tally = Tally.of(cohort, rows_of(camps[0]["examples"]))
            return Record(tally, tally.cells_of(rows_of(camps[-1]["examples"])))
        if finding.sensor is None:
            return Record(Tally.of(cohort, np.empty(0, np.int64)), np.arange(len(cohort.sample.row)))
        if id(cohort) not in self._tallies:
            self._tallies[id(cohort)] = Tally.of(cohort, np.setdiff1d(cohort.rows, rows_of(self._suspects), True))
        return Record(tally := self._tallies[id(cohort)], tally.cells_of(rows_of([finding.sensor])))
