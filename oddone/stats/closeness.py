"""Whether two samples of symbols, of any two lengths, come from one distribution."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oddone.stats.samples import Floats, Ints

_DRAWS = 1999
_EXCEEDANCES = 50
_BOUND_SHARE = 0.01  # of the level; the permutations get the rest
_BATCH_CELLS = 2_000_000
HYPERGEOMETRIC_LIMIT = 10**9  # NumPy's
_CONCENTRATIONS = 4.0 ** np.arange(-2, 16)


@dataclass(frozen=True)
class ClosenessResult:
    """`distance` estimates the L1 distance, from 0 to 2. `statistic` is near 0 for one distribution."""

    statistic: float
    pvalue: float
    distance: float


def closeness_test(counts_x: ArrayLike, counts_y: ArrayLike) -> ClosenessResult:
    """Test whether two count vectors over the same symbols share a distribution.

    The statistic is the unbiased L2 statistic of Acharya, Jafarpour, Orlitsky and Suresh, with common symbols scaled
    down. Its p-value comes from seeded permutations, so it holds for any totals, even with far fewer events than
    symbols. Beyond the permutations' reach it comes from a likelihood-ratio bound. Events must be independent.

    >>> closeness_test([50, 30, 20], [510, 290, 200]).pvalue > 0.05
    True
    >>> result = closeness_test([800, 100, 100], [5000, 3000, 2000])
    >>> result.pvalue < 1e-50, round(result.distance, 1)
    (True, 0.6)
    """
    x, y = paired_counts(counts_x, counts_y)
    # One order for both the samples and the symbols, so that the seeded answer does not depend on either.
    total = x + y
    x = min(x, y, key=lambda counts: (counts.sum(), counts @ (counts + total * np.pi)))
    order = np.lexsort((x, total))[np.count_nonzero(total == 0) :]
    x, total = x[order], total[order]

    log_bound = -_log_evidence(x, total) - np.log(_BOUND_SHARE)
    pvalue = float(np.exp(np.clip(log_bound, np.log(np.finfo(float).tiny), 0)))
    weight = 1 / (1 + total * (x.sum() / total.sum()))
    statistic = float(_statistic(x, total, weight))
    if pvalue > 1 / (_DRAWS + 1):
        pvalue = min(pvalue, _permutation_pvalue(statistic, int(x.sum()), total, weight) / (1 - _BOUND_SHARE))
    # James and Stein's shrinkage, so that a difference within one standard error reads as 0.
    kept = np.sqrt(1 - 1 / max(1, special.ndtri(pvalue / 2) ** 2))
    return ClosenessResult(statistic, pvalue, float(kept * _distance(x, total)))


def paired_counts(counts_x: ArrayLike, counts_y: ArrayLike) -> tuple[Ints, Ints]:
    x, y = _counts(counts_x), _counts(counts_y)
    if x.shape != y.shape:
        raise ValueError(f"the count vectors must cover the same symbols, but have {len(x)} and {len(y)} entries")
    return x, y


def _counts(counts: ArrayLike) -> Ints:
    array = np.asarray(counts, dtype=np.float64)
    if array.ndim != 1 or not (np.all((array >= 0) & (array == np.floor(array))) and 0 < array.sum() < 2**53):
        raise ValueError("counts must be a vector of whole numbers, none negative, with a total between 1 and 2**53")
    return array.astype(np.int64)


def _statistic(x: Ints, total: Ints, weight: Floats) -> Floats:
    """Along the last axis. A symbol that was seen once contributes 0, whichever sample has it."""
    n = x.sum(axis=-1, keepdims=True)
    odds, y = n / (total.sum() - n), total - x
    return np.asarray(((x - odds * y) ** 2 - x - odds**2 * y) @ weight)


def _permutation_pvalue(observed: float, events: int, total: Ints, weight: Floats) -> float:
    """Besag and Clifford's sequential p-value, which stops once enough permutations have matched the data."""
    once = total == 1
    total, weight = np.r_[once.sum(), total[~once]], np.r_[0, weight[~once]]
    rng, matched, drawn = np.random.default_rng(0), 0, 0
    while drawn < _DRAWS:
        size = min(max(2 * _EXCEEDANCES, drawn), _DRAWS - drawn, 1 + _BATCH_CELLS // len(total))
        if total.sum() >= HYPERGEOMETRIC_LIMIT:
            x = rng.binomial(total, events / total.sum(), (size, len(total)))
        elif events < 4 * len(total) and total.sum() < _BATCH_CELLS:
            x = rng.multivariate_hypergeometric(total, events, size, method="count")
        else:
            x = rng.multivariate_hypergeometric(total, events, size)
        matches = matched + np.cumsum(_statistic(x, total, weight) >= observed - 1e-9 * (1 + abs(observed)))
        if matches[-1] >= _EXCEEDANCES:
            return _EXCEEDANCES / (drawn + 1 + int(np.searchsorted(matches, _EXCEEDANCES)))
        matched, drawn = int(matches[-1]), drawn + size
    return (matched + 1) / (drawn + 1)


def _log_evidence(x: Ints, total: Ints) -> float:
    """The log of a likelihood ratio whose mean under the permutations is at most 1.

    Its alternative gives each symbol its own, beta-distributed chance of falling in the shorter sample.
    """
    n, events = x.sum(), total.sum()
    first = np.flatnonzero(np.r_[True, (np.diff(x) != 0) | (np.diff(total) != 0)])
    x, y, repeats = x[first], (total - x)[first], np.diff(first, append=len(x))
    a = _CONCENTRATIONS[:, None]
    b = a * (events - n) / n
    alternatives = (special.betaln(a + x, b + y) - special.betaln(a, b)) @ repeats
    rounding = 1e-13 * (events * np.log(events) + b[:, 0] * np.log1p(b[:, 0]) * repeats.sum())
    log_splits = -np.log(events + 1) - special.betaln(n + 1, events - n + 1)
    return float(special.logsumexp(alternatives - rounding) - np.log(len(a)) + log_splits)


def _distance(x: Ints, total: Ints) -> float:
    """Add up L1 over bands of symbols whose totals are within a factor of two.

    Chance inflates a band's observed L1 when counts are small. Its mass times its root mean square relative difference
    has no such bias, but overstates a difference that few symbols carry. Each band takes the smaller.
    """
    n, events, t = float(x.sum()), float(total.sum()), total.astype(np.float64)
    share, band = n / events, np.log2(t).astype(np.int64).clip(min=1)
    gap, pairs = x - t * share, np.bincount(band, t * (t - 1)).clip(min=1)
    squares = np.bincount(band, gap**2 - x * (1 - share) ** 2 - (t - x) * share**2)
    mean_square = squares.clip(min=0) / pairs
    smaller = np.minimum(np.bincount(band, np.abs(gap)), np.bincount(band, t) * np.sqrt(mean_square))
    return min(2.0, float(smaller.sum()) * events / (n * (events - n)))
