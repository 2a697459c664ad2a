"""Mixtures fitted to the data: the k-point maximum-likelihood fit, and a test whose level survives the fitting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from oddone.stats.contamination.lmp import as_samples
from oddone.stats.samples import Floats

FamilyName = Literal["exponential", "normal"]

_GRID = 400
_STARTS = 4
_DRAWS = 999
_EM_STEPS = 30
_BATCH_CELLS = 100_000


class Family(NamedTuple):
    """Distributions that differ in their mean. Log densities may leave out terms that do not involve the mean."""

    log_density: Callable[[Floats, Floats], Floats]
    deviation: Callable[[Floats], Floats]
    grid: Callable[[Floats], Floats]
    draw: Callable[[np.random.Generator, tuple[int, int]], Floats]


FAMILIES: dict[FamilyName, Family] = {
    "exponential": Family(
        lambda x, mean: x * (-1 / mean) - np.log(mean),
        lambda mean: mean,
        lambda x: np.geomspace(x[x > 0].min(), x.max(), _GRID),
        lambda rng, shape: rng.standard_exponential(shape),
    ),
    "normal": Family(
        lambda x, mean: -((x - mean) ** 2) / 2,
        np.ones_like,
        lambda x: np.linspace(x.min(), x.max(), _GRID),
        lambda rng, shape: rng.standard_normal(shape),
    ),
}


@dataclass(frozen=True)
class MixtureFit:
    """A k-point mixture, heaviest part first.

    `gradient` is Lindsay's directional derivative towards each mean in `grid`. The fit is the best mixture of any size
    exactly when that is nowhere positive, which `is_global` reports.
    """

    means: Floats
    weights: Floats
    grid: Floats
    gradient: Floats
    is_global: bool


@dataclass(frozen=True)
class FittedResult:
    """`statistic` is twice the log likelihood ratio of two parts against one. `fit` is the two-point mixture."""

    statistic: float
    pvalue: float
    fit: MixtureFit


def fit_mixture(samples: ArrayLike, k: int, family: FamilyName = "exponential") -> MixtureFit:
    """Fit a mixture of up to k exponential distributions, or of normal ones with variance 1, by maximum likelihood.

    Each new part is tried at the highest peaks of the gradient. None is added once the fit is global.

    >>> rng = np.random.default_rng(0)
    >>> fit_mixture(np.r_[rng.normal(0, 1, 900), rng.normal(6, 1, 100)], 2, "normal").weights.round(2).tolist()
    [0.9, 0.1]
    """
    x = _checked(samples, family)
    if k < 1:
        raise ValueError("a mixture needs at least one part")
    kind, grid = FAMILIES[family], FAMILIES[family].grid(x)
    means, weights = x.mean(keepdims=True), np.ones(1)
    while True:
        log_mixture = _mix(kind, x, means, weights)[0]
        gradient = np.array([np.expm1((kind.log_density(x, mean) - log_mixture).clip(max=600)).sum() for mean in grid])
        is_global = bool(gradient.max() < 1e-4 * np.sqrt(len(x)))
        if is_global or len(means) == k:
            order = np.argsort(-weights)
            return MixtureFit(means[order], weights[order], grid, gradient, is_global)
        padded = np.r_[-np.inf, gradient, -np.inf]
        peaks = np.flatnonzero((gradient >= padded[:-2]) & (gradient >= padded[2:]) & (gradient > 0))
        starts = [np.r_[means, grid[peak]] for peak in peaks[np.argsort(-gradient[peaks])[:_STARTS]]]
        fits = [_maximise(kind, x, start, np.r_[0.98 * weights, 0.02], grid) for start in starts]
        _, means, weights = max(fits, key=lambda fit: fit[0])


def fitted_contamination_test(samples: ArrayLike, family: FamilyName = "exponential") -> FittedResult:
    """Test for contamination when f0 and f1 are unknown members of one family.

    Treating fitted parameters as known rejects about a third of clean samples. Here the same fit is run on simulated
    clean samples. Its likelihood ratio does not depend on the true mean, so the p-value is exact, down to 0.001.
    """
    x = _checked(samples, family)
    statistic = float(two_point_em(family, x[None])[0][0])
    pvalue = (1 + np.count_nonzero(_null_statistics(family, len(x)) >= statistic - 1e-9)) / (_DRAWS + 1)
    return FittedResult(statistic, float(pvalue), fit_mixture(x, 2, family))


def two_point_em(family: FamilyName, x: Floats, steps: int = _EM_STEPS) -> tuple[Floats, Floats]:
    """Run EM on each row, from the means of its lower nine tenths and its upper tenth, and of the reverse split.

    Returns the better start's doubled log likelihood ratio against a single part, and its two means, lower first.
    """
    kind, ranked, tenth = FAMILIES[family], np.sort(x), max(1, x.shape[1] // 10)
    splits = np.array([tenth, x.shape[1] - tenth])
    upper = (np.arange(x.shape[1]) >= splits[:, None, None]) * np.ones_like(ranked)
    # A part that shrank onto exact zeros would have an infinite likelihood.
    least = np.where(ranked > 0, ranked, np.inf).min(axis=1, keepdims=True) if family == "exponential" else -np.inf
    for _ in range(steps):
        sizes = [part.sum(axis=-1, keepdims=True) + 1e-12 for part in (1 - upper, upper)]
        above = (upper * ranked).sum(axis=-1, keepdims=True)
        means = np.maximum([(ranked.sum(axis=-1, keepdims=True) - above) / sizes[0], above / sizes[1]], least)
        low, high = (kind.log_density(ranked, m) + np.log(s / x.shape[1]) for m, s in zip(means, sizes, strict=True))
        upper = special.expit(high - low)
    single = kind.log_density(ranked, ranked.mean(axis=1, keepdims=True))
    ratio = 2 * (np.logaddexp(low, high) - single).sum(axis=-1)
    return ratio.max(axis=0), np.sort(means[:, ratio.argmax(axis=0), np.arange(len(x)), 0].T)


@lru_cache(maxsize=32)
def _null_statistics(family: FamilyName, n: int) -> Floats:
    rng, batch = np.random.default_rng(0), max(1, _BATCH_CELLS // n)
    sizes = np.diff(np.arange(0, _DRAWS, batch), append=_DRAWS)
    return np.concatenate([two_point_em(family, FAMILIES[family].draw(rng, (size, n)))[0] for size in sizes])


def _checked(samples: ArrayLike, family: FamilyName) -> Floats:
    x = as_samples(samples)
    if family not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}")
    if len(x) < 2 or (family == "exponential" and (x.min() < 0 or not x.any())):
        raise ValueError("a fit needs two or more samples; exponential ones must not be negative, or all zero")
    return x


def _mix(kind: Family, x: Floats, means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mixture's log density at each sample, and each part's share of it."""
    parts = np.log(weights.clip(min=1e-300))[:, None] + kind.log_density(x, means[:, None])
    total = np.logaddexp.reduce(parts)
    return total, np.exp(parts - total)


def _maximise(kind: Family, x: Floats, means: Floats, weights: Floats, grid: Floats) -> tuple[float, Floats, Floats]:
    k, unit = len(means), kind.deviation(means)

    def loss(point: Floats) -> tuple[float, Floats]:
        means, weights = point[:k] * unit, special.softmax(point[k:])
        total, shares = _mix(kind, x, means, weights)
        by_mean = (shares * (x - means[:, None])).mean(axis=1) * unit / kind.deviation(means) ** 2
        return -float(total.mean()), -np.r_[by_mean, shares.mean(axis=1) - weights]

    bounds = optimize.Bounds(np.r_[grid[0] / unit, np.full(k, -40)], np.r_[grid[-1] / unit, np.full(k, 40)])
    start = np.r_[means / unit, np.log(weights)]
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-15)
    return -float(best.fun), best.x[:k] * unit, special.softmax(best.x[k:])
