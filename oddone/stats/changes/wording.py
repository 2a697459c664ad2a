"""How large a change of features is, and what to say of it."""

import math

import numpy as np

from oddone.stats.changes.features import LEVEL, SCATTER, Features
from oddone.stats.fleet.wording import numbers, percents
from oddone.stats.samples import Floats, Sample, Symbols
from oddone.stats.verdict import Direction

_REASONS = 3


def wanted(z: Floats, sample: Sample, direction: Direction) -> Floats:
    """A signal's direction leaves only a change of level, that way."""
    if direction == "both" or isinstance(sample, Symbols):
        return z
    return np.where((np.arange(2) == LEVEL) & ((z > 0) == (direction == "high")), z, 0)


def distance(now: Floats, before: Floats, sample: Sample) -> float:
    """Hellinger's, between the shares, or between normal distributions with these levels and scatters."""
    if isinstance(sample, Symbols):
        return math.sqrt(((np.sqrt(now / now.sum()) - np.sqrt(before / before.sum())) ** 2).sum() / 2)
    one, other = (max(float(features[SCATTER]), 1e-150) for features in (now, before))
    gap = min(abs(float(now[LEVEL] - before[LEVEL])), 1e70)
    overlap = math.sqrt(2 * math.sqrt(one) * math.sqrt(other) / (one + other)) * math.exp(-(gap**2) / 4 / (one + other))
    return math.sqrt(max(0, 1 - overlap))


def direction_of(z: Floats, sample: Sample) -> str | None:
    if isinstance(sample, Symbols) or abs(z[LEVEL]) < abs(z[SCATTER]) / 2:
        return None
    return "high" if z[LEVEL] > 0 else "low"


def reasons(z: Floats, now: Floats, before: Floats, features: Features, sample: Sample, whose: str) -> list[str]:
    """A sentence for each of the features that changed most clearly."""
    sentences = []
    for at in np.argsort(-np.abs(z))[:_REASONS].tolist():
        if abs(z[at]) >= np.abs(z).max() / 2:
            way = f"{'up' if z[at] > 0 else 'down'} from a usual"
            if isinstance(sample, Symbols):
                share, usual = percents(min(float(now[at]), 1), round(min(float(before[at]), 1), 6))
                sentences.append(f"{features.name(at, sample)} {share} of {whose} events, {way} {usual}")
            elif at == LEVEL:
                level, usual = numbers(float(now[at]), float(before[at]))
                sentences.append(f"{whose} values average {level}, {way} {usual}")
            else:
                spread, usual = numbers(math.sqrt(max(now[at], 0)), math.sqrt(max(before[at], 0)), digits=2)
                sentences.append(f"{whose} values scatter by {spread}, {way} {usual}")
    return sentences
