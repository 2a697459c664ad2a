"""The events per sensor at which a detector finds 80% of the faulty sensors."""

import numpy as np

from oddone.stats.planner import RECALL

_STEP = np.sqrt(2)


def events_needed(recall_at, start, limit=10**8):
    """Step up or down from `start` until recall crosses 80%, and interpolate on a log scale."""
    events, recall = float(start), recall_at(round(start))
    step = _STEP if recall < RECALL else 1 / _STEP
    while 2 < events < limit:
        following = recall_at(round(events * step))
        if (following < RECALL) != (recall < RECALL):
            return events * step ** ((RECALL - recall) / (following - recall))
        events, recall = events * step, following
    return events


def recall(found, faulty):
    """The share of the first `faulty` rows that were found."""
    return np.count_nonzero(np.asarray(found) < faulty) / faulty
