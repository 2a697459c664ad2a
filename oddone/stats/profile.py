"""One sensor beside its peers, in figures that can be drawn. It describes and decides nothing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddone.stats.samples import Floats, Ints, Sample, Symbols, Values

PERCENTILES = (1, 5, 25, 50, 75, 95, 99)

_RANGE = (0.05, 0.5, 0.95)
_RANGE_IN_SIGMAS = 3.29
_SYMBOLS = 16  # shown: half for being different, and the rest for being common
_CANDIDATES = 64
_BINS = 48
_EVENTS_PER_STEP = 30
_FEWEST_STEPS = 12
_CAP = 6  # standard deviations; a step beyond half of this joins a gross fault's stretch
_PRICE_OF_AN_END = 6  # in twice the log-likelihood


@dataclass(frozen=True)
class Peers:
    """The 5th, 50th and 95th percentiles of a figure over the peers."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class Figure:
    """Either side is None if it has no events."""

    own: float | None
    peers: Peers | None

    @classmethod
    def of(cls, figures: Floats, row: int) -> "Figure":
        """`figures` has one entry per sensor, and NaN for a sensor with no events."""
        others = np.delete(figures, row)
        others = others[~np.isnan(others)]
        peers = Peers(*np.quantile(others, _RANGE, method="nearest").tolist()) if len(others) else None
        return cls(None if np.isnan(figures[row]) else float(figures[row]), peers)

    def deviation(self) -> float:
        """How far it is from its peers, in their standard deviations. It is infinite if they all agree."""
        if self.own is None or self.peers is None or self.own == self.peers.median:
            return 0.0
        gap, spread = self.own / 2 - self.peers.median / 2, self.peers.high / 2 - self.peers.low / 2
        return gap / spread * _RANGE_IN_SIGMAS if spread else gap * np.inf


def only(sample: Sample, cells: NDArray[np.bool_]) -> Sample:
    """The same sensors and periods, with some of the cells."""
    arrays: dict[str, Any] = {name: v[cells] for name, v in vars(sample).items() if isinstance(v, np.ndarray)}
    return replace(sample, **arrays)


def symbol_shares(sample: Symbols, row: int) -> dict[int, Figure]:
    """By column, the share of the symbols that differ most and of the commonest. The most different come first."""
    events = sample.events()
    share, is_own = sample.count / events[sample.row], sample.row == row
    own, pool = (np.bincount(sample.column[some], share[some], len(sample.names)) for some in (is_own, ~is_own))
    pool = pool / (pool.sum() or 1)
    common = np.argsort(-(own + pool), kind="stable")[:_SYMBOLS]
    candidates = np.union1d(np.argsort(-abs(np.sqrt(own) - np.sqrt(pool)), kind="stable")[:_CANDIDATES], common)
    candidates = candidates[(own + pool)[candidates] > 0]
    place = np.full(len(sample.names), len(candidates))
    place[candidates] = np.arange(len(candidates))
    shares = _shares(sample, place[sample.column], len(candidates) + 1)
    figures = {column: Figure.of(shares[:, at], row) for at, column in enumerate(candidates.tolist())}

    def difference(column: int) -> float:
        """On the square-root scale, where counting noise is the same for rare and common symbols."""
        if (peers := figures[column].peers) is None:
            return 0.0
        low, median, high, mine = np.sqrt([peers.low, peers.median, peers.high, own[column]])
        return float(abs(mine - median) / np.hypot((high - low) / _RANGE_IN_SIGMAS, 0.5 / np.sqrt(events[row])))

    ranked = sorted(figures, key=difference, reverse=True)
    shown = list(dict.fromkeys([*ranked[: _SYMBOLS // 2], *common.tolist()]))[:_SYMBOLS]
    return {column: figures[column] for column in ranked if column in shown}


def histogram(sample: Values, row: int) -> tuple[Floats, bool, list[Figure]]:
    """Bin edges, whether they are logarithmic, and each bin's share. The end bins take in what lies beyond them."""
    ends = _percentiles(sample, sample.row, sample.sensors, (0.5, 99.5))
    covered = np.r_[ends[:, row], np.nanquantile(ends, _RANGE, axis=1, method="nearest").ravel()].clip(-1e300, 1e300)
    low, high = float(covered.min()), float(covered.max())
    if logarithmic := 0 < 30 * low < high:
        edges = np.geomspace(low, high, _BINS + 1)
    else:
        # A round step, so that readings with few decimals fall evenly into the bins.
        rough = max((high - low or abs(low) or 1) / _BINS, abs(high) * 1e-14, 1e-300)
        unit = 10.0 ** np.floor(np.log10(rough))
        step = unit * next(times for times in (1, 2, 5, 10) if 1.3 * times * unit >= rough)
        edges = np.arange(np.floor(low / step) - 1, np.floor(high / step) + 3) * step
    nudged = edges[1:-1] - np.diff(edges)[1:] * 1e-6  # 3 * 0.1 is above 0.3
    shares = _shares(sample, np.searchsorted(nudged, _middles(sample), side="right"), len(edges) - 1)
    return edges, logarithmic, [Figure.of(column, row) for column in shares.T]


def percentiles(sample: Values, row: int) -> dict[int, Figure]:
    table = _percentiles(sample, sample.row, sample.sensors, PERCENTILES)
    return {level: Figure.of(figures, row) for level, figures in zip(PERCENTILES, table, strict=True)}


def most_telling(figures: dict[int, Figure]) -> int:
    """The percentile that differs most. One far out in a tail needs a lead, since it is noisier period by period."""

    def telling(level: int) -> tuple[float, bool]:
        return min(abs(figures[level].deviation()), 2 * _CAP) / (1 + abs(level - 50) / 40), level == 50

    return max(figures, key=telling)


def steps_of(sample: Sample) -> Ints:
    """Each period's step. Neighbouring periods share one until a usual sensor has enough events in it to draw."""
    usual = np.bincount(sample.period, sample.count, sample.periods) / sample.sensors
    enough = min(_EVENTS_PER_STEP, usual.sum() / _FEWEST_STEPS)
    back = np.empty(sample.periods, np.int64)
    step, held = 0, 0.0
    for period in reversed(range(sample.periods)):
        if held >= enough and usual[: period + 1].sum() >= enough / 2:
            step, held = step + 1, 0.0
        back[period], held = step, held + usual[period]
    return step - back


def events_by_step(sample: Sample, steps: Ints) -> Floats:
    """Steps by sensors."""
    key, size = _step_keys(sample, steps)
    return np.bincount(key, sample.count, size).astype(np.float64).reshape(-1, sample.sensors)


def follow(sample: Sample, steps: Ints, row: int, what: int) -> list[Figure]:
    """Step by step, the share of the symbol in column `what`, or that percentile of the values."""
    key, size = _step_keys(sample, steps)
    if isinstance(sample, Symbols):
        with np.errstate(invalid="ignore"):
            table = np.bincount(key, sample.count * (sample.column == what), size) / np.bincount(
                key, sample.count, size
            )
    else:
        (table,) = _percentiles(sample, key, size, (what,))
    return [Figure.of(figures, row) for figures in table.reshape(-1, sample.sensors)]


def odd_stretch(history: list[Figure], sign: float) -> range | None:
    """The steps in which the sensor lay above (`sign` > 0) or below its peers, if there are any.

    This is the likelihood-ratio estimate of an epidemic change in the mean. Deviations are capped, so that a fault
    that worsens keeps its true start, and a stretch pays for each end that is not an end of the history.
    """
    seen = [at for at, figure in enumerate(history) if figure.own is not None]
    if not seen or not sign:
        return None
    total = np.cumsum([0, *(np.clip(np.sign(sign) * history[at].deviation(), -_CAP, _CAP) for at in seen)])
    start, stop = np.triu_indices(len(total), 1)
    inner_ends = np.add(start > 0, stop < len(seen), dtype=int)
    fit = (total[stop] - total[start]).clip(min=0) ** 2 / (stop - start) - _PRICE_OF_AN_END * inner_ends
    best = fit.argmax()
    return range(seen[start[best]], seen[stop[best] - 1] + 1) if fit[best] > _PRICE_OF_AN_END else None


def _step_keys(sample: Sample, steps: Ints) -> tuple[Ints, int]:
    return steps[sample.period] * sample.sensors + sample.row, (int(steps[-1]) + 1) * sample.sensors


def _middles(sample: Values) -> Floats:
    return sample.low / 2 + sample.high / 2


def _shares(sample: Sample, column: Ints, columns: int) -> Floats:
    """Sensors by columns."""
    counts = np.bincount(sample.row * columns + column, sample.count, sample.sensors * columns).reshape(-1, columns)
    with np.errstate(invalid="ignore"):
        shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares


def _percentiles(sample: Values, key: Ints, keys: int, levels: tuple[float, ...]) -> Floats:
    """Levels by keys, of the cells that have each key."""
    middles = _middles(sample)
    order = np.lexsort((middles, key))
    totals = np.bincount(key, sample.count, keys)
    # Each key's shares add up to 1, so that one sensor's huge counts cannot round another's away.
    reached = np.cumsum((sample.count / totals[key])[order])
    wanted = np.cumsum(totals > 0) - 1 + np.array(levels)[:, None] / 100 - 1e-9
    return np.where(totals > 0, middles[order[np.searchsorted(reached, wanted)]], np.nan)
