"""Algorithm CLOSENESS TEST of section VI, on Poisson samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from oddone.stats.bounds import closeness_bound_met
from oddone.stats.closeness import HYPERGEOMETRIC_LIMIT, paired_counts
from oddone.stats.samples import Ints


class Stream:
    """Counted events, read in a random order. None is read twice, so separate reads are independent samples."""

    def __init__(self, counts: Ints, rng: Generator) -> None:
        self._left, self._rng = counts.copy(), rng

    def read(self, mean: float) -> Ints:
        """The counts of the next poi(mean) events, or of as many as are left (Lemma 6)."""
        left = int(self._left.sum())
        length = min(int(self._rng.poisson(mean)), left)
        if left < HYPERGEOMETRIC_LIMIT:
            counts = self._rng.multivariate_hypergeometric(self._left, length)
        else:
            counts = self._rng.binomial(self._left, length / left)
        self._left -= counts
        return counts


class Reference:
    """The longer side of the test: poi(n1) events to sort the symbols into sets, and poi(n1) more to compare with."""

    def __init__(self, streams: Sequence[Stream], n1: float, n2: float, delta: float) -> None:
        sorting, comparing = (np.sum([s.read(n1 / len(streams)) for s in streams], axis=0) for _ in range(2))
        self._p, self._n1, self._n2 = comparing / n1, n1, n2
        k = len(sorting)
        t = np.log(k) + 2
        c = 32 * t**2 / delta**2
        self._big = sorting >= c * n1 / n2
        # Set 0 is S, and set j + 1 is M_j.
        self._set = np.floor(np.log2(np.maximum(sorting / c, 0.5))).astype(np.int64)[~self._big] + 1
        self._l1_limit = delta / (2 * t)
        self._l2_limits = delta**2 / 2 * np.r_[1 / k, c * 2.0 ** np.arange(self._set.max(initial=0)) / n1]

    def failed(self, stream: Stream) -> list[str]:
        """Which of the conditions C1 (big symbols), C2 (medium) and C3 (small) the stream's next events fail."""
        p, q = self._p, stream.read(self._n2) / self._n2
        l2 = np.bincount(self._set, ((p - q) ** 2 - p / self._n1 - q / self._n2)[~self._big], len(self._l2_limits))
        over = l2 > self._l2_limits
        failures = {"C1": np.abs(p - q)[self._big].sum() > self._l1_limit, "C2": over[1:].any(), "C3": over[0]}
        return [name for name, failed in failures.items() if failed]


@dataclass(frozen=True)
class PrintedResult:
    """`failed` names the conditions that failed. Theorem 2 bounds the error by 1/4 only if `bound_met`."""

    same: bool
    failed: list[str]
    bound_met: bool


def printed_closeness_test(counts_x: ArrayLike, counts_y: ArrayLike, delta: float, *, seed: int = 0) -> PrintedResult:
    """Decide between one distribution and two that are at least `delta` apart in L1, as the paper prints it.

    >>> printed_closeness_test([500_000, 300_000, 200_000], [20_000, 30_000, 50_000], delta=0.5)
    PrintedResult(same=False, failed=['C1'], bound_met=True)
    """
    check_delta(delta)
    short, long = sorted(paired_counts(counts_x, counts_y), key=np.sum)
    n1 = float(long.sum()) / 4
    n2 = min(float(short.sum()) / 2, n1)
    rng = np.random.default_rng(seed)
    failed = Reference([Stream(long, rng)], n1, n2, delta).failed(Stream(short, rng))
    return PrintedResult(not failed, failed, closeness_bound_met(n1, n2, len(long), delta))


def check_delta(delta: float) -> None:
    if not 1e-6 <= delta <= 2:
        raise ValueError(f"delta is an L1 distance, so it must be between 0.000001 and 2, not {delta}")
