"""One fleet's worker with no store and no waiting: the real fold, evaluation and alerts, on a clock of its own."""

import copy

import numpy as np

from oddone import durations
from oddone.report import REPORT, Report
from oddone.settings import FleetSettings
from oddone.sketch.archive import Archive
from oddone.sketch.sketch import Sketch
from oddone_workers.checks.look import Scene
from oddone_workers.evaluation import evaluate
from oddone_workers.folding import Fold


class Rehearsal:
    """`opened` and `resolved` hold the alerts as receivers would have heard of them."""

    def __init__(self, start, **settings):
        self.now, self.settings = start, FleetSettings(**settings)
        self.interval = durations.seconds(self.settings.interval)
        self.archive = Archive()
        self.faults, self.mutes = {}, []
        self.opened, self.resolved = [], []
        self.evaluations, self.wake_at = 0, 0.0

    @property
    def report(self):
        return self.archive.get(REPORT, Report)

    def step(self, events=None, arrivals=None, edits=(), seconds=None):
        """Let time pass, by default one interval. Events arrive at their own `ts` unless told otherwise."""
        self.now += self.interval if seconds is None else seconds
        has_events = events is not None and len(events)
        if not has_events and not edits and self.now < self.wake_at:
            return
        fold = Fold(Sketch(self.archive), self.settings, self.now)
        if has_events:
            fold.add(events, np.broadcast_to(events["ts"].to_numpy() if arrivals is None else arrivals, len(events)))
        fold.apply(edits)
        fold.age()
        scene = Scene("fleet", self.now, self.settings, fold.sketch, self.faults)
        evaluation = evaluate(scene, fold, self.mutes, asked=bool(edits))
        self.evaluations, self.wake_at = self.evaluations + 1, evaluation.wake_at
        for notice in evaluation.alerts.notices:
            (self.opened if notice.type == "alert.opened" else self.resolved).extend(copy.deepcopy(notice.alerts))
