"""A sample as sparse tables, and how much noisier than independent, identical sensors the fleet is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from oddone.stats.fleet.schedule import in_rounds, volumes
from oddone.stats.samples import Floats, Sample
from oddone.stats.signatures.columns import Columns

Mask = NDArray[np.bool_]

_NOISE_ROWS = 400
_WEIGHT_CAP = 3  # no sensor weighs more in the baseline than this many median sensors
_FENCE = 8  # a sensor this many times noisier than the upper quartile has a fault of its own


class Noise(NamedTuple):
    """A count with mean m has variance `dispersion * m + individuality * m**2`.

    The two are hard to tell apart when no column is rare. `dispersion` counts the doubtful part as bursts, while
    `least_dispersion` and `individuality` count it as individuality.
    """

    dispersion: float
    least_dispersion: float
    individuality: float


class Tally:
    """Counts by sensor and column, and by visit (one sensor in one period) and column."""

    def __init__(self, sample: Sample, columns: Columns, exclude: list[int]) -> None:
        sample, volume = in_rounds(sample, volumes(sample))
        count = sample.count.astype(np.float64)
        self.columns, self.periods = columns, sample.periods
        self.by_sensor = sparse.csr_array((count, (sample.row, columns.of_cell)), (sample.sensors, len(columns)))
        if sample.periods == 1:
            self.by_visit, visits = self.by_sensor, np.arange(sample.sensors)
        else:
            key = sample.row * sample.periods + sample.period
            seen = volume.ravel() > 0
            visits = np.flatnonzero(seen)
            cells = (np.cumsum(seen) - 1)[key], columns.of_cell
            self.by_visit = sparse.csr_array((count, cells), (len(visits), len(columns)))
        self.row, self.period = np.divmod(visits, sample.periods)
        self.visit_events = self.sums(np.ones(len(columns)))
        self.events = self.per_sensor(self.visit_events)

        self.tested: Mask = self.events > 0
        self.tested[exclude] = False
        self.volume = float(np.median(self.events[self.tested])) if self.tested.any() else 1.0
        self.weight: Floats = self.tested * np.minimum(1, _WEIGHT_CAP * self.volume / self.events.clip(min=1))

        rows = np.flatnonzero(self.tested)
        self._noise_rows = rows[:: 1 + len(rows) // _NOISE_ROWS]
        self._noise_counts = self.by_sensor[self._noise_rows]
        self._noise_squares = self._noise_counts.power(2)
        self._by_column = self.by_sensor.T
        self.whole_pool = self.pool(self.tested)
        self.whole_noise = self.noise(self.tested, self.whole_pool)

    def counts(self, row: int) -> Floats:
        return np.asarray(self.by_sensor[[row]].toarray()[0])

    def sums(self, per_column: Floats) -> Floats:
        """For each visit, a column's quantity added up over its events."""
        return np.asarray(self.by_visit @ per_column)

    def per_sensor(self, per_visit: Floats) -> Floats:
        return np.bincount(self.row, per_visit, self.by_sensor.shape[0]).astype(np.float64)

    def per_period(self, per_visit: Floats) -> Floats:
        return np.bincount(self.period, per_visit, self.periods).astype(np.float64)

    def pool(self, peers: Mask) -> Floats:
        """The peers' counts added up, with the busiest scaled down."""
        return np.asarray(self._by_column @ (self.weight * peers))

    def noise(self, peers: Mask, pool: Floats) -> Noise:
        """Fit `Noise` by moments: rare columns show the bursts, and common ones the individuality."""
        among = peers[self._noise_rows]
        if among.sum() < 2:
            return Noise(1.0, 1.0, 0.0)
        share, events = pool / pool.sum(), self.events[self._noise_rows]
        emphasis = (1 + self.volume * share[:, None]) ** np.array([-3.0, -2.0]) * (pool > 0)[:, None]
        linear = self._noise_counts @ np.c_[emphasis * share[:, None], emphasis]
        events = events[:, None]
        squares = self._noise_squares @ emphasis - 2 * events * linear[:, :2] + events**2 * (share**2 @ emphasis)
        sampling = events * ((share * (1 - share)) @ emphasis)
        if not sampling.all():
            return Noise(1.0, 1.0, 0.0)
        ratio = squares / np.maximum(sampling, linear[:, 2:] - linear[:, :2])
        usual = among[:, None] & (ratio <= _FENCE * np.quantile(ratio[among], 0.75, axis=0).clip(min=1))
        weight = usual * np.minimum(1, self.volume / events) ** 2
        squares = (weight * squares).sum(axis=0) * among.sum() / (among.sum() - 1)
        sampling = (weight * sampling).sum(axis=0)
        individual = (weight * events**2).sum(axis=0) * ((share * (1 - share)) ** 2 @ emphasis)
        most = max(1.0, squares[0] / sampling[0])
        # Solve both equations at once. If the two emphases differ too little for that, assume no bursts.
        overlap = individual[0] * sampling[1] / (individual[1] * sampling[0])
        least = (most - overlap * squares[1] / sampling[1]) / (1 - overlap) if overlap < 0.9 else 1.0
        least = float(np.clip(least, 1, most))
        return Noise(most, least, max(0.0, (squares[1] - least * sampling[1]) / individual[1]))
