"""Whether a fleet falls into camps: a nearly empty valley between two crowds, along some trait."""

import numpy as np
from numpy.typing import NDArray

from oddone.stats.fleet.null import MOST_ODD
from oddone.stats.fleet.tails import binomial_score
from oddone.stats.samples import Floats, Ints

_FEWEST = 3


def find_camps(traits: Floats, vote: Floats, least_gap: float, log_alpha: float) -> tuple[float, list[Ints]]:
    """The log p of the clearest split, and the rows of each camp, largest first. One camp means no split.

    `traits` is measures by sensors. Only sensors with some `vote` shape the camps, but every sensor joins one.
    """
    smallest = max(_FEWEST, int(np.ceil(MOST_ODD * np.count_nonzero(vote))))
    clearest, camps, pending = 0.0, [], [np.arange(len(vote))]
    while pending:
        rows = pending.pop()
        log_p, above = _cut(traits[:, rows], vote[rows] > 0, smallest, least_gap)
        if log_p <= log_alpha:
            clearest = min(clearest, log_p)
            pending += [rows[above], rows[~above]]
        else:
            camps.append(rows)
    return clearest, sorted(camps, key=len, reverse=True)


def _cut(traits: Floats, voting: NDArray[np.bool_], smallest: int, least_gap: float) -> tuple[float, NDArray[np.bool_]]:
    """The best cut along one trait or their first principal component, and which sensors lie above it.

    Under any distribution with one peak, a stretch between two others is no emptier than the emptier of them.
    """
    count = np.count_nonzero(voting)
    ordered = np.sort(traits[:, voting], axis=1)
    if count < 2 * smallest or np.linalg.norm(ordered[:, -smallest] - ordered[:, smallest - 1]) < least_gap:
        return np.inf, voting
    inner = traits[:, voting].clip(ordered[:, count // 8, None], ordered[:, ~(count // 8), None])
    inner -= inner.mean(axis=1, keepdims=True)
    traits = np.vstack([traits, np.linalg.eigh(inner @ inner.T)[1][:, -1] @ traits])
    ordered = np.vstack([ordered, np.sort(traits[-1, voting])])

    across = 1 + count // 40  # the valley spans this many gaps between neighbours, and each flank this many
    flank = max(2, int(0.8 * smallest) - across + 1)
    left = np.arange(max(smallest - across, flank), min(count - smallest, count - across - flank))
    valley = ordered[:, left + across] - ordered[:, left]
    crowd = np.maximum(
        ordered[:, left] - ordered[:, left - flank], ordered[:, left + across + flank] - ordered[:, left + across]
    )
    ratio = np.where(valley >= least_gap, valley / np.maximum(crowd, least_gap / 4), 0)
    trait, at = np.unravel_index(ratio.argmax(), ratio.shape)
    if (best := ratio[trait, at]) < 1:
        return np.inf, voting
    above = traits[trait] > ordered[trait, left[at]] + valley[trait, at] / 2
    if not smallest <= np.count_nonzero(above & voting) <= count - smallest:
        return np.inf, voting
    z = binomial_score(np.array(across / (across + flank)), best / (best + 1), np.array(across + flank))
    return float(np.log(ratio.size / across) - z * z / 2), above
