"""Measurements shared by the product and its peers."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.scorecard.fleets import Fleet

Counts = NDArray[np.int64]
Detector = Callable[[Counts], NDArray[np.intp]]  # counts in, flagged rows out

ALPHA = 0.05
EVENTS = 25 * 2 ** np.arange(10)
NEVER = 2.0 * EVENTS[-1]  # charged to a detector that never reaches the wanted recall
WANTED_RECALL = 0.8
TRIALS = 12
TOLERATED = 4  # healthy sensors flagged over those trials; with more, recall does not count


def draws(fleet: Fleet, trials: int, seed: int) -> Iterator[Counts]:
    rng = np.random.default_rng([seed, fleet.events])
    return (fleet.draw(rng) for _ in range(trials))


def false_alarm_rate(detect: Detector, fleet: Fleet, trials: int, seed: int) -> float:
    """The share of healthy fleets in which anything is flagged."""
    return float(np.mean([len(detect(counts)) > 0 for counts in draws(fleet.healthy(), trials, seed)]))


def hits_and_mistakes(detect: Detector, fleet: Fleet, seed: int) -> tuple[int, int]:
    order = np.random.default_rng(seed).permutation(fleet.sensors)
    flagged = np.concatenate([order[np.unique(detect(counts[order]))] for counts in draws(fleet, TRIALS, seed)])
    hits = int((flagged < fleet.faulty).sum())
    return hits, len(flagged) - hits


def recall_and_precision(detect: Detector, fleet: Fleet, seed: int) -> tuple[float, float]:
    hits, mistakes = hits_and_mistakes(detect, fleet, seed)
    return hits / (TRIALS * fleet.faulty), hits / (hits + mistakes) if hits + mistakes else 1.0


def honest_recall(detect: Detector, fleet: Fleet, seed: int) -> float:
    hits, mistakes = hits_and_mistakes(detect, fleet, seed)
    return hits / (TRIALS * fleet.faulty) if mistakes <= TOLERATED else 0.0


def events_needed(recall_at: Callable[[Fleet], float], fleet: Fleet) -> float:
    """Events per sensor at which recall first reaches 80%, interpolated on a log scale."""
    before = 0.0
    for events in EVENTS:
        recall = recall_at(replace(fleet, events=int(events)))
        if recall >= WANTED_RECALL:
            return float(events / 2 ** ((recall - WANTED_RECALL) / (recall - before)))
        before = recall
    return float(NEVER)
