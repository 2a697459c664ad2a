"""A baseline and a contaminant, and the distribution of their density ratio."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from oddone.stats.samples import Floats

Distribution = Any
"""A frozen SciPy distribution, or a mixture written as [(weight, distribution), ...]."""

Mixture = list[tuple[float, Any]]

_TAIL_CHANCES = special.expit(-np.sinh(np.linspace(0, np.arcsinh(100), 1000)))
UNRESOLVED = float(_TAIL_CHANCES[-1])
"""The chance of an observation beyond the outermost cell."""


class Pair:
    """f0 and f1 as mixtures whose weights add up to 1."""

    def __init__(self, f0: Distribution, f1: Distribution) -> None:
        self.f0, self.f1 = _mixture(f0, "f0"), _mixture(f1, "f1")
        kinds = {isinstance(part.dist, stats.rv_discrete) for _, part in self.f0 + self.f1}
        if len(kinds) > 1:
            raise ValueError("f0 and f1 must be both continuous or both discrete")
        self._density = "logpmf" if kinds.pop() else "logpdf"

    def log_ratio(self, samples: Floats) -> Floats:
        """log(f1 / f0) at each sample."""
        with np.errstate(divide="ignore", invalid="ignore"):
            baseline, contaminant = (
                np.logaddexp.reduce([np.log(weight) + getattr(part, self._density)(samples) for weight, part in f])
                for f in (self.f0, self.f1)
            )
            ratio: Floats = contaminant - baseline
        if (undefined := np.isnan(ratio)).any():
            raise ValueError(f"f1 / f0 is undefined at the sample {samples[undefined][0]}: can either produce it?")
        return ratio

    def terms(self, p: float, p0: float = 0) -> tuple[Floats, Floats]:
        """The values of (f1 - f0) / ((1 - p0) f0 + p0 f1), and their chances when the contaminated fraction is p."""
        baseline, contaminant = self._cells
        chance, null = ((1 - share) * baseline + share * contaminant for share in (p, p0))
        with np.errstate(divide="ignore", over="ignore"):
            return (contaminant - baseline)[chance > 0] / null[chance > 0], chance[chance > 0]

    @cached_property
    def _cells(self) -> tuple[Floats, Floats]:
        """The chance under f0 and under f1 of each cell between the quantiles of all their parts."""
        with warnings.catch_warnings():
            # Some quantile functions give up far in a tail. Any edges will do, so those are left out.
            warnings.simplefilter("ignore")
            edges = [np.r_[_quantiles(part, _TAIL_CHANCES), part.support()] for _, part in self.f0]
            edges += [np.r_[_quantiles(part, _TAIL_CHANCES[:780:6]), part.support()] for _, part in self.f1]
            cuts = np.unique(np.concatenate(edges))
            cuts = cuts[np.abs(cuts) < 1e300]
            baseline, contaminant = (sum(w * _chances(part, cuts) for w, part in f) for f in (self.f0, self.f1))
        return np.asarray(baseline), np.asarray(contaminant)


def _quantiles(part: Any, tails: Floats) -> Floats:
    return np.asarray(np.r_[part.ppf(tails), part.isf(tails)])


def _chances(part: Any, cuts: Floats) -> Floats:
    """Each from the nearer tail, where subtraction loses nothing."""
    below, above = np.r_[0, part.cdf(cuts), 1], np.r_[1, part.sf(cuts), 0]
    return np.asarray(np.nan_to_num(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))).clip(min=0))


def _mixture(distribution: Distribution, name: str) -> Mixture:
    parts = distribution if isinstance(distribution, list | tuple) else [(1, distribution)]
    if not all(isinstance(part, list | tuple) and len(part) == 2 and hasattr(part[1], "dist") for part in parts):
        raise TypeError(f"{name} must be a frozen SciPy distribution, such as norm(0, 1), or [(weight, one), ...]")
    weights = np.array([weight for weight, _ in parts], dtype=np.float64)
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise ValueError(f"the weights of {name} must be finite, not negative, and not all zero")
    if any(np.ndim(part.support()[0]) or np.isnan(part.support()[0]) for _, part in parts):
        raise ValueError(f"the parameters of {name} must be valid single numbers")
    return [(float(weight / weights.sum()), part) for weight, part in parts if weight > 0]
