"""The locally most powerful test for contamination, and the estimates that follow it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from oddone.stats.contamination.limits import Limit, limit_of
from oddone.stats.contamination.pair import UNRESOLVED, Distribution, Pair
from oddone.stats.contamination.sums import sum_tail
from oddone.stats.samples import Floats, Ints

_LOG_RATIO_LIMIT = 700


@dataclass(frozen=True)
class ContaminationResult:
    """The outcome of `contamination_test`.

    Attributes:
        statistic: The paper's T_n, the sum of (f1 - f0) / ((1 - p0) f0 + p0 f1).
        pvalue: The chance of so large a T_n at this sample size if the fraction is p0. Never 0.
        fraction: The maximum-likelihood fraction.
        interval: The fraction's profile-likelihood interval.
        posterior: Each observation's chance of coming from f1, at `fraction`.
        posterior_bounds: The same at each end of `interval`.
        cutoff: The paper's rule: the observations with f1 / f0 - 1 up to this have a mean of it nearest to 0.
        anomalies: The indices of the other observations, likeliest first. They mean little unless the test rejects.
    """

    statistic: float
    pvalue: float
    fraction: float
    interval: tuple[float, float]
    posterior: Floats = field(repr=False)
    posterior_bounds: tuple[Floats, Floats] = field(repr=False)
    cutoff: float
    anomalies: Ints = field(repr=False)
    _pair: Pair = field(repr=False)
    _p0: float = field(repr=False)

    @property
    def limit(self) -> Limit | None:
        """The normal or stable law that T_n tends to under the null, where one is known."""
        return limit_of(self._pair, len(self.posterior), self._p0, self._p0)


def contamination_test(
    samples: ArrayLike, f0: Distribution, f1: Distribution, *, p0: float = 0.0, confidence: float = 0.95
) -> ContaminationResult:
    """Test whether more than a fraction `p0` of independent samples come from `f1` and not from `f0`.

    Each of `f0` and `f1` is a frozen SciPy distribution, or a mixture written as [(weight, distribution), ...]. They
    must not have been fitted to these samples: `fitted_contamination_test` is for that.

    >>> from scipy import stats
    >>> samples = np.r_[stats.norm.ppf(np.linspace(0.005, 0.995, 97)), 4.2, 4.8, 5.5]
    >>> result = contamination_test(samples, stats.norm(0, 1), stats.norm(5, 1))
    >>> result.pvalue < 1e-4, round(result.fraction, 2), np.flatnonzero(result.posterior > 0.9).tolist()
    (True, 0.03, [97, 98, 99])
    """
    if not (0 <= p0 < 1 and 0 < confidence < 1):
        raise ValueError("p0 must be at least 0 and below 1, and confidence must be between 0 and 1")
    pair = Pair(f0, f1)
    log_ratio = pair.log_ratio(as_samples(samples))
    n = len(log_ratio)
    excess = np.expm1(log_ratio.clip(max=_LOG_RATIO_LIMIT - np.log(n)))
    statistic = float(np.sum(excess / (1 + p0 * excess)))
    pvalue = max(sum_tail(*pair.terms(p0, p0), n, statistic), 4 * n * UNRESOLVED)

    fraction, low, high = _estimate(excess, confidence)
    bounded = log_ratio.clip(-_LOG_RATIO_LIMIT, _LOG_RATIO_LIMIT)
    posterior, least, most = (special.expit(special.logit(p) + bounded) for p in (fraction, low, high))
    cutoff, anomalies = _cut(excess)
    return ContaminationResult(
        statistic, pvalue, fraction, (low, high), posterior, (least, most), cutoff, anomalies, pair, p0
    )


def as_samples(samples: ArrayLike) -> Floats:
    array = np.asarray(samples, dtype=np.float64)
    if array.ndim != 1 or not len(array) or not np.isfinite(array).all():
        raise ValueError("samples must be a vector of one or more finite numbers")
    return array


def _estimate(excess: Floats, confidence: float) -> tuple[float, float, float]:
    """The log likelihood is concave (the paper's Lemma 4.2), so its peak and each end of the interval is one root."""
    excess = excess.clip(min=-1 + 1e-16)

    def slope(p: float) -> float:
        return float(np.sum(excess / (1 + p * excess)))

    best = 0.0 if slope(0) <= 0 else 1.0 if slope(1) >= 0 else float(optimize.brentq(slope, 0, 1, maxiter=2000))
    level = np.log1p(best * excess).sum() - special.chdtri(1, 1 - confidence) / 2

    def margin(p: float) -> float:
        return float(np.log1p(p * excess).sum() - level)

    low, high = (end if margin(end) >= 0 else float(optimize.brentq(margin, end, best)) for end in (0.0, 1.0))
    return best, low, high


def _cut(excess: Floats) -> tuple[float, Ints]:
    order = np.argsort(excess)
    ranked = excess[order]
    means = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    ends = np.flatnonzero(np.r_[np.diff(ranked) > 0, True])
    last = ends[np.abs(means[ends]).argmin()]
    return float(ranked[last]), order[:last:-1].astype(np.int64)
