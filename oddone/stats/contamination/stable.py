"""The totally skewed stable laws G_alpha of the paper.

They are SciPy's `levy_stable(index, 1)`, except that the paper's centring at index 1 moves that law by -2 gamma / pi.
"""

import numpy as np
from scipy import optimize, special, stats

_SHIFT_AT_ONE = 2 * np.euler_gamma / np.pi


def stable_sf(x: float, index: float) -> float:
    """P(G > x). SciPy returns 0 far in the tail, so there the tail's series takes over.

    >>> f"{stable_sf(1000, 1.4):.1e}"
    '2.9e-05'
    """
    if index == 2:
        return max(float(special.ndtr(-x / np.sqrt(2))), float(np.finfo(float).tiny))
    if index == 1:
        x += _SHIFT_AT_ONE
        if x > 100:
            return float(2 / (np.pi * x) * (1 + 2 / np.pi * (np.log(x) - 1 + np.euler_gamma) / x))
    elif x > 30 and (ratio := x**-index / abs(np.cos(np.pi * index / 2))) < 0.1:
        k = np.arange(1, 11)
        terms = special.gamma(k * index) / special.factorial(k) * np.sin(k * np.pi * (index % 1)) * (-ratio) ** k
        return max(float(-terms.sum() / np.pi), float(np.finfo(float).tiny))
    return float(stats.levy_stable.sf(x, index, 1))


def stable_isf(chance: float, index: float) -> float:
    """The x at which P(G > x) is `chance`.

    >>> round(stable_isf(0.05, 1.5), 4)
    3.8242
    """
    return float(np.sinh(optimize.brentq(lambda u: stable_sf(float(np.sinh(u)), index) - chance, -7, 300, xtol=1e-9)))


def tail_constant(index: float) -> float:
    """P(G > x) approaches x**-index divided by this, for an index below 2."""
    return np.pi / 2 if index == 1 else float(special.gamma(1 - index) * np.cos(np.pi * index / 2))
