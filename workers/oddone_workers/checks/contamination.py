"""Sensors that have a fault in some of their events: a known fault, or one just seen in an outlier."""

import math
from collections.abc import Iterator

import numpy as np

from oddone.findings import Finding
from oddone.sketch.roster import NOBODY
from oddone.sketch.snapshot import Cohort
from oddone.stats.signatures import Contamination, find_contaminated, find_lookalikes
from oddone_workers.checks.look import Look


def known_faults(look: Look) -> list[Finding]:
    findings: list[Finding] = []
    faults = look.scene.faults
    for name, fault in faults.items():
        cohorts = [cohort for cohort in look.snapshot.cohorts if fault.applies_to(cohort)]
        teacher = look.snapshot.roster.row_of.get(fault.sensor or "", NOBODY)
        for cohort in cohorts:
            share = len(cohort.rows) / sum(len(other.rows) for other in cohorts) / len(faults)
            exclude = np.flatnonzero(cohort.rows == teacher).tolist()
            result = find_contaminated(cohort.sample, fault.signature, alpha=look.alpha * share, exclude=exclude)
            findings += _findings(look, cohort, result, share, name)
    return findings


def lookalikes(look: Look) -> list[Finding]:
    findings: list[Finding] = []
    for cohort, verdict in look.peers.verdicts:
        if len(verdict.outliers):
            share = look.snapshot.share(cohort)
            result = find_lookalikes(cohort.sample, verdict.outliers, alpha=look.alpha * share)
            findings += _findings(look, cohort, result, share, None)
    return findings


def _findings(look: Look, cohort: Cohort, result: Contamination, share: float, name: str | None) -> Iterator[Finding]:
    sensors = look.snapshot.roster.sensors
    for row in result.contaminated.tolist():
        explanation = result.explain(row)
        source = None if name else sensors[cohort.rows[result.source[row]]]
        log_p = float(result.log_p[row]) - math.log(share)
        yield Finding(
            kind="contamination",
            sensor=sensors[cohort.rows[row]],
            group=cohort.group or None,
            signal=cohort.signal,
            score=-log_p / math.log(10),
            log_p=log_p,
            reasons=[f"shows the known fault {name}" if name else f"is becoming like {source}", *explanation.reasons],
            details={
                "signature": name or f"like:{source}",
                "source": source,
                "fraction": explanation.fraction,
                "interval": list(explanation.interval),
                "culprits": [vars(culprit) for culprit in explanation.culprits],
            },
        )
