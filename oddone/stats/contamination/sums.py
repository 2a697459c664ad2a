"""The upper tail of a sum of independent terms, however few they are and however heavy their tail."""

import numpy as np
from scipy import fft

from oddone.stats.samples import Floats

_DAMPING = 6.0
_NEGLIGIBLE = 35.0  # in natural logarithms
_ATOM = 0.01


def sum_tail(values: Floats, chances: Floats, n: int, total: float) -> float:
    """The chance that n terms, each one of `values`, add up to `total` or more.

    It is found by convolution down to about 1e-9. Beyond that it is an upper bound.
    """
    values = values.clip(max=1e150)
    total = min(total, 1e150)
    floor = _floor(values, chances, n)
    if total <= floor + 1e-9 * n:
        return 1.0
    size = 2**15 if n <= 1000 else 2**18
    step = (total - floor) / (size // 4)
    by_convolution = _convolve(values, chances, n, total, step, size)
    return min(
        1.0, by_convolution if by_convolution > 1e-7 else min(by_convolution, _bound(values, chances, n, total - step))
    )


def _floor(values: Floats, chances: Floats, n: int) -> float:
    """A sum that is almost never undercut, by Chernoff's bound."""
    lowest = values.min()
    rates = np.geomspace(1e-6, 1e6, 37)
    log_mgf = np.log(np.exp(-rates[:, None] * (values - lowest)) @ chances)
    return float(n * lowest + max(0, np.max(-(n * log_mgf + _NEGLIGIBLE) / rates)))


def _convolve(values: Floats, chances: Floats, n: int, total: float, step: float, size: int) -> float:
    """Share each value between its two nearest lattice points, which keeps the mean, and convolve by FFT.

    Sums from the floor to `total` fill a quarter of the circle. Exponential damping hides those that wrap round it.
    """
    span = size // 4
    distinct, which = np.unique(values.round(9), return_inverse=True)
    masses = np.bincount(which, chances)
    origin = distinct[masses.argmax()]
    position = (values - origin) / step
    # A larger term reaches `total` whatever the others are.
    small = position <= (values @ (chances * (values <= origin + size * step)) - origin).clip(min=0) / step + 2 * span
    position, chances = position[small], chances[small]
    below = np.floor(position).astype(np.int64)
    part = position - below
    points, weights = np.r_[below, below + 1], np.r_[chances * (1 - part), chances * part]
    # The sum may have an atom at `total`, all of which must be counted although the lattice has blurred it.
    blur = min(n, 3 * np.sqrt(n * chances @ (part * (1 - part)))) if masses.max() > _ATOM else 0
    target = (total - n * origin) / step

    rate = _DAMPING / span
    damped = weights * np.exp(np.minimum(-rate * points, 700))
    spectrum = fft.rfft(np.bincount(points % size, damped / damped.sum(), size)) ** n
    sums = np.arange(int(np.floor(target)) - span - int(blur) - 64, int(np.floor(target - blur)))
    under = fft.irfft(spectrum, size)[sums % size] @ np.exp(rate * sums + n * np.log(damped.sum()))
    return float(max(0, 1 - under) + 1e-9 + 1e-13 * n)


def _bound(values: Floats, chances: Floats, n: int, total: float) -> float:
    """Fuk and Nagaev's argument: either one term exceeds some cap, or Chernoff's bound applies to the capped terms."""
    order = np.argsort(values)
    values, chances = values[order], chances[order]
    beyond = n * np.r_[np.cumsum(chances[::-1])[-2::-1], 0]
    best = 1.0
    for rate in np.geomspace(1, 1e4, 50) / max(abs(total), 1e-9):
        log_mgf = np.logaddexp.accumulate(np.log(chances) + rate * values)
        best = min(best, float((beyond + np.exp(np.minimum(n * log_mgf - rate * total, 0))).min()))
    return best
