"""The normal and stable limits of T_n (the paper's section 4), and the power that they predict."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddone.stats.contamination.pair import Distribution, Pair
from oddone.stats.contamination.stable import stable_isf, stable_sf, tail_constant
from oddone.stats.samples import Floats


@dataclass(frozen=True)
class Limit:
    """(T_n - centre) / scale tends to the stable law of this index. At index 2 that is normal, with variance 2."""

    index: float
    centre: float
    scale: float

    def pvalue(self, statistic: float) -> float:
        return stable_sf((statistic - self.centre) / self.scale, self.index)

    def critical_value(self, alpha: float = 0.05) -> float:
        return self.centre + self.scale * stable_isf(alpha, self.index)


@dataclass(frozen=True)
class Tail:
    """P(Z > z) ~ constant * z**-index * log(z)**-log_power * exp(drift * sqrt(log(z)))."""

    index: float
    constant: float
    log_power: float = 0.0
    drift: float = 0.0

    def scale(self, n: int) -> float:
        """The a_n at which n P(Z > a_n) is the stable law's own tail at 1, for an index below 2."""
        level = np.log(n * self.constant * tail_constant(self.index))
        level -= self.log_power * np.log(np.log(max(n, 2)) / self.index)
        if not self.drift:
            return float(np.exp(level / self.index))
        root = (self.drift + np.sqrt(max(0, self.drift**2 + 4 * self.index * level))) / (2 * self.index)
        return float(np.exp(min(root**2, 700)))


def limit_law(f0: Distribution, f1: Distribution, n: int, p: float = 0.0) -> Limit | None:
    """The limit of T_n when a fraction `p` of the n samples is contaminated.

    The tail index is known when f0 is one exponential or normal distribution, and f1 mixes the same family. Any other
    pair has the normal limit if f1 / f0 has a finite variance, and otherwise None.

    >>> from scipy.stats import expon
    >>> limit = limit_law(expon(scale=166.206), expon(scale=592.922), n=1)
    >>> round(limit.index, 4), round(limit.scale, 6)
    (1.3895, 0.488113)
    """
    if n < 1 or not 0 <= p <= 1:
        raise ValueError("n must be at least 1, and p between 0 and 1")
    return limit_of(Pair(f0, f1), n, p, 0)


def asymptotic_power(f0: Distribution, f1: Distribution, n: int, p: float, alpha: float = 0.05) -> float:
    """The chance that the test at level `alpha` finds a contaminated fraction `p`, by Lemmas 4.9 and 4.10."""
    null, alternative = limit_law(f0, f1, n), limit_law(f0, f1, n, p)
    if null is None or alternative is None:
        raise ValueError("no limit of T_n is known for this f0 and f1")
    return alternative.pvalue(null.critical_value(alpha))


def limit_of(pair: Pair, n: int, p: float, p0: float) -> Limit | None:
    values, chances = pair.terms(p, p0)
    values = values.clip(max=1e150)
    tail = None if p0 else _heaviest_tail(pair, p)
    mean = 0.0 if tail and not p else float(values @ chances)
    if tail is None or tail.index > 2:
        parts = chances * (values - mean) ** 2
        # For other families, the variance counts as finite if the far tail adds next to nothing to it.
        finite = tail or (parts[chances < 1e-25].sum() < 1e-3 * parts.sum() and parts.sum() < 1e100)
        return Limit(2.0, n * mean, float(np.sqrt(n * parts.sum() / 2))) if finite else None
    if tail.index == 2:
        return Limit(2.0, n * mean, _boundary_scale(values, chances, n))
    scale = tail.scale(n)
    if tail.index == 1:
        mean = float(values.clip(max=scale) @ chances)
    return Limit(tail.index, n * mean if tail.index >= 1 else 0.0, scale)


def _boundary_scale(values: Floats, chances: Floats, n: int) -> float:
    """Lemma A.5, for a variance that is only just infinite: a_n**2 is n / 2 times the variance when capped at a_n."""
    scale = float(n)
    for _ in range(30):
        capped = values.clip(max=scale)
        scale = float(np.sqrt(n / 2 * chances @ (capped - chances @ capped) ** 2))
    return scale


def _heaviest_tail(pair: Pair, p: float) -> Tail | None:
    """The tail of f1 / f0, if it is a known power law. The part of f1 that is widest decides it."""
    families = {part.dist.name for _, part in pair.f0 + pair.f1}
    starts = {part.support()[0] for _, part in pair.f0 + pair.f1}
    if len(pair.f0) > 1 or len(starts) > 1 or families not in ({"expon"}, {"norm"}):
        return None
    baseline, derive = pair.f0[0][1], _exponential_tail if families == {"expon"} else _normal_tail
    tails = []
    for weight, part in pair.f1:
        if part.std() > baseline.std():
            tail = derive(baseline, part, part if p else baseline)
            constant = tail.constant * weight**tail.index * (p * weight if p else 1)
            # Rounding puts a mean or variance that is twice the other exactly on the boundary.
            tails.append(replace(tail, index=round(float(tail.index), 10), constant=constant))
    if not tails:
        return None
    top = min(tails, key=lambda tail: (tail.index, -tail.drift))
    tied = [tail for tail in tails if tail.index == top.index and np.isclose(tail.drift, top.drift)]
    return replace(top, constant=sum(tail.constant for tail in tied))


def _exponential_tail(f0: Any, f1: Any, source: Any) -> Tail:
    index = 1 / (source.std() * (1 / f0.std() - 1 / f1.std()))
    return Tail(index, (f0.std() / f1.std()) ** index)


def _normal_tail(f0: Any, f1: Any, source: Any) -> Tail:
    """log(f1 / f0) is `lowest + curve * (x - vertex)**2`, and Mills's ratio gives the chance that x is far out."""
    gap = f1.var() - f0.var()
    curve = gap / (2 * f0.var() * f1.var())
    vertex = f0.mean() - (f1.mean() - f0.mean()) * f0.var() / gap
    lowest = np.log(f0.std() / f1.std()) - (f1.mean() - f0.mean()) ** 2 / (2 * gap)
    index, offset = 1 / (2 * curve * source.var()), abs(source.mean() - vertex) / source.std()
    sides = 1 if offset else 2
    constant = sides * np.exp(index * lowest - offset**2 / 2) / np.sqrt(4 * np.pi * index)
    return Tail(index, float(constant), 0.5, float(offset * np.sqrt(2 * index)))
