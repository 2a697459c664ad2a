"""Saying how a sensor's numbers, or a camp's, differ."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from oddone.stats.fleet.ranks import MEDIAN, Ranks
from oddone.stats.fleet.wording import numbers, share_reason
from oddone.stats.samples import Floats, Ints
from oddone.stats.verdict import Explanation

_CLEAR = np.log(1e-3)
_LOW, _HIGH = 2, 8  # the 5th and 95th percentiles, in `LEVELS`


class View(IntEnum):
    LEVEL = 0
    SPREAD = 1
    P1 = 2
    P3 = 3
    P5 = 4
    P95 = 5
    P97 = 6
    P99 = 7
    STUCK = 8


TAILS = {View.P1: 0, View.P3: 1, View.P5: 2, View.P95: 8, View.P97: 9, View.P99: 10}  # where each lies in `LEVELS`
_NAMES = {0: "1st", 1: "3rd", 2: "5th", 8: "95th", 9: "97th", 10: "99th"}


@dataclass(frozen=True)
class Evidence:
    """`log_p` and `way` (1 high, -1 low, 0 neither) are views by sensors. `shape` ranks what the shape views saw."""

    raw: Ranks
    shape: Ranks
    log_p: Floats
    way: Floats


def explain_values(evidence: Evidence, row: int) -> Explanation:
    """A sentence for each view that is clearly off, three at most."""
    log_p, way = evidence.log_p[:, row], evidence.way[:, row]
    limit = max(min(_CLEAR, log_p.min() / 4), log_p.min())
    views = [View(view) for view in np.argsort(log_p, kind="stable") if log_p[view] <= limit]
    ways = {way[View.LEVEL]} if View.LEVEL in views else {way[view] for view in views} - {0}

    # A shift moves the tails with it, and a stuck sensor has no shape to speak of.
    shifted = View.LEVEL in views and log_p[View.LEVEL] < log_p.min() / 2
    told: dict[View, View] = {}
    for view in sorted(views, key=lambda view: (view != View.STUCK, not (shifted and view == View.LEVEL))):
        if view not in TAILS:
            told[view] = view
        elif not shifted and View.STUCK not in views:
            told.setdefault(View.P5 if TAILS[view] < MEDIAN else View.P95, view)
    reasons = list(dict.fromkeys(_reason(evidence, view, row) for view in told.values()))[:3]
    return Explanation(reasons, "high" if ways == {1} else "low" if ways == {-1} else None)


def _reason(evidence: Evidence, view: View, row: int) -> str:
    raw, shape = evidence.raw, evidence.shape
    own, peers, held = raw.quantile[:, row], raw.peers(row), raw.held[:, row]
    at = TAILS.get(view, MEDIAN)
    name = "median" if at == MEDIAN else f"{_NAMES[at]} percentile"
    if view == View.STUCK and held.any():
        return f"stuck at {own[held.argmax()]:,.12g} in {held.max():.0%} of its events"
    if view == View.SPREAD:
        mine, usual = (side[_HIGH] - side[_LOW] for side in (shape.quantile[:, row], shape.peers(row)))
        if mine != usual:
            return "the middle 90% of its values span {}, against {} for peers".format(*numbers(mine, usual))
    if view in TAILS and shape is not raw:
        first, second = numbers(*(abs(side[at] - side[MEDIAN]) for side in (shape.quantile[:, row], shape.peers(row))))
        return f"{name} lies {first} {'above' if at > MEDIAN else 'below'} its median, against {second} for peers"
    if own[at] == peers[at]:  # with few distinct values a quantile can stay put while their shares move
        at = int(np.abs(held - raw.usual[:, row]).argmax())
        return share_reason(f"the value {own[at]:,.12g} is", held[at], max(raw.usual[at, row], 0))
    return "{} {}, against {} for peers".format(name, *numbers(own[at], peers[at]))


def contrast_camps(raw: Ranks, camps: list[Ints]) -> list[str]:
    """Each camp's typical median and range."""
    reasons = []
    for rows in camps:
        low, median, high = np.median(raw.quantile[[_LOW, MEDIAN, _HIGH]][:, rows], axis=1)
        first, last = numbers(low, high)
        middle, _ = numbers(median, median + (high - low))
        reasons.append(f"median {middle}, with 90% of values from {first} to {last}")
    return reasons
