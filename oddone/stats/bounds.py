"""The sample sizes in Acharya, Jafarpour, Orlitsky and Suresh's theorems. `delta` is L1, and logarithms are natural."""

from math import ceil, log, sqrt


def repeats(sensors: int, alpha: float) -> int:
    """Lemma 1's majority size for an error of alpha / sensors. At an alpha of 1/4 it is the paper's 12 log 4m."""
    return ceil(12 * log(sensors / alpha))


def closeness_bound_met(n1: float, n2: float, symbols: int, delta: float) -> bool:
    """Whether Theorem 2 promises an error of at most 1/4 from 4 n1 and 2 n2 events."""
    k = symbols
    return n1 >= n2 >= 128 * sqrt(k) * log(k) / delta**2 and n2 * sqrt(n1) >= 512 * k * log(k) ** 1.5 / delta**3


def upper_bound(sensors: int, outliers: int, symbols: int, delta: float, alpha: float) -> int:
    """Events per sensor that are enough: Corollary 3, or Hoeffding's inequality for section V-A's two symbols.

    >>> round(upper_bound(100, 8, 1000, 0.5, alpha=1 / 4), -6)
    43000000
    """
    if symbols <= 2:
        return ceil(32 * log(2 * sensors / alpha) / delta**2)
    per_test = max(symbols ** (2 / 3) * (outliers / sensors) ** (1 / 3), sqrt(symbols)) * log(symbols) / delta**2
    return ceil(500 * float(per_test) * repeats(sensors, alpha))


def lower_bound_shape(sensors: int, symbols: int, delta: float) -> float:
    """Corollary 5, or section V-A for two symbols, with 1 in place of the constant that the paper does not give."""
    if symbols <= 2:
        return log(sensors) / delta**2
    return float(max(sqrt(symbols) / delta**2, (symbols / (sensors * delta**2)) ** (2 / 3)))
