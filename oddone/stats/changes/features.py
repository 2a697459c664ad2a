"""A sample as a few dense features: the shares of its symbols, the level and scatter of its values, or its rate."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from oddone.stats.changes.stretch import LARGE_GROUP
from oddone.stats.changes.tables import Counts, Measures, Table
from oddone.stats.fleet.schedule import volumes
from oddone.stats.fleet.wording import listed
from oddone.stats.samples import Floats, Ints, Sample, Symbols, Values

LEVEL, SCATTER = 0, 1

_FEWEST, _MOST, _REMEMBERED = 4, 23, 4096
_EVENTS_PER_FEATURE = 40  # of an average sensor, in a group so large that thin features would cost much
_ESTABLISHED_CELLS = 200
_LARGEST = 1e60  # its fourth power is still a float


@dataclass
class Features:
    """Common symbols have a feature each, and rarer ones share bands of equal weight. The last is for all the rest."""

    labels: list[str]
    of_symbol: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample, banded: bool) -> "Features":
        if isinstance(sample, Values):
            return cls(["level", "scatter"])
        weight = np.bincount(sample.column, sample.count / sample.events()[sample.row])
        ranked = np.argsort(-weight, kind="stable")[: min(_REMEMBERED, np.count_nonzero(weight))]
        affordable = int(sample.count.sum() / sample.sensors / _EVENTS_PER_FEATURE)
        room = min(max(affordable, _FEWEST), _MOST) if sample.sensors > LARGE_GROUP else _MOST
        named = 2 * room // 3 if len(ranked) > room else len(ranked)
        # A symbol that was seen only a few times owes its rank to luck, and a band of those would seem to fade.
        established = banded & (np.bincount(sample.column)[ranked] >= _ESTABLISHED_CELLS)
        ranked = ranked[established | (np.arange(len(ranked)) < named)]
        rest = weight[ranked[named:]]
        bands = np.unique(((rest.cumsum() - rest) / rest.sum() * (room - named)).astype(np.int64), return_inverse=True)[
            1
        ]
        names = [sample.names[column] for column in ranked.tolist()]
        labels = names[:named] + [f"\0{band}" for band in range(len(set(bands.tolist())))] + ["\0rest"]
        return cls(labels, dict(zip(names, [*range(named), *(named + bands).tolist()], strict=True)))

    def table(self, sample: Sample) -> Table:
        if isinstance(sample, Values):
            return _moments(sample)
        shape = sample.sensors, sample.periods, len(self.labels)
        cell = (sample.row * shape[1] + sample.period) * shape[2] + self._of_cells(sample)
        counts = np.bincount(cell, sample.count, shape[0] * shape[1] * shape[2]).reshape(shape)
        events = counts.sum(axis=2, keepdims=True)
        return Counts(events, counts / np.maximum(events, 1))

    def name(self, feature: int, sample: Symbols) -> str:
        """A feature as the subject of a sentence, with examples from the sample if it holds several symbols."""
        if not self.labels[feature].startswith("\0"):
            return f"{self.labels[feature]} is"
        cells = self._of_cells(sample) == feature
        totals = np.bincount(sample.column[cells], sample.count[cells], 1)
        top = Counter({sample.names[at]: totals[at] for at in np.flatnonzero(totals).tolist()}).most_common(3)
        if top and top[0][1] >= 0.9 * totals.sum():
            return f"{top[0][0]} is"
        kind = "new or rare symbols" if feature == len(self.labels) - 1 else "some less common symbols"
        return f"{kind} (most of all {listed([name for name, _ in top])}) are" if top else f"{kind} are"

    def _of_cells(self, sample: Symbols) -> Ints:
        used = np.flatnonzero(np.bincount(sample.column))
        feature = np.zeros(len(sample.names), np.int64)
        feature[used] = [self.of_symbol.get(sample.names[at], len(self.labels) - 1) for at in used.tolist()]
        return feature[sample.column]


def rates(sample: Sample, start: Floats, end: Floats) -> Counts:
    """Events per second. Time in which nobody sent anything belongs to the period after it."""
    events = volumes(sample)[..., None]
    seconds = np.diff(end, prepend=start[0])[:, None]
    return Counts(np.broadcast_to(seconds, events.shape), events / seconds)


def _per_visit(sample: Sample, per_cell: Floats) -> Floats:
    sums = np.bincount(sample.row * sample.periods + sample.period, per_cell, sample.sensors * sample.periods)
    return sums.reshape(sample.sensors, sample.periods).astype(np.float64)


def _moments(sample: Values) -> Measures:
    """Scatter is the squared distance from the sensor's mean in the same period, so it needs two values there."""
    events = volumes(sample)
    values = (sample.low / 2 + sample.high / 2).clip(-_LARGEST, _LARGEST)
    mean = _per_visit(sample, sample.count * values) / np.maximum(events, 1)
    squares = (values - mean[sample.row, sample.period]) ** 2
    second, fourth = (
        _per_visit(sample, sample.count * power) / np.maximum(events, 1) for power in (squares, squares**2)
    )
    freedom = np.maximum(events - 1, 0)
    scatter = second * events / np.maximum(freedom, 1)
    return Measures(
        np.stack([events, freedom], axis=2),
        np.stack([mean, scatter], axis=2),
        np.stack([second, np.maximum(fourth - second**2, 0)], axis=2),
    )
