"""Saying how a sensor's numbers, or a camp's, differ."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from oddone.stats.fleet.ranks import LEVELS, MEDIAN, Ranks
from oddone.stats.fleet.wording import numbers, share_reason
from oddone.stats.samples import Floats, Ints
from oddone.stats.verdict import Explanation

_CLEAR = np.log(1e-3)
_LOW, _HIGH = 1, 7  # the 5th and 95th percentiles, in `LEVELS`


class View(IntEnum):
    LEVEL = 0
    SPREAD = 1
    P1 = 2
    P5 = 3
    P95 = 4
    P99 = 5
    STUCK = 6


TAILS = {View.P1: 0, View.P5: _LOW, View.P95: _HIGH, View.P99: 8}  # where each lies in `LEVELS`


@dataclass(frozen=True)
class Evidence:
    """`log_p` and `way` (1 high, -1 low, 0 neither) are views by sensors. `shape` ranks what the shape views saw."""

    raw: Ranks
    shape: Ranks
    log_p: Floats
    way: Floats


def explain_values(evidence: Evidence, row: int) -> Explanation:
    """A sentence for each view that is clearly off: stuck first, then by strength, and each tail only once."""
    log_p, way = evidence.log_p[:, row], evidence.way[:, row]
    limit = max(min(_CLEAR, log_p.min() / 4), log_p.min())
    views = [View(view) for view in np.argsort(log_p, kind="stable") if log_p[view] <= limit]
    for pair in ((View.P1, View.P5), (View.P95, View.P99)):
        if set(pair) <= set(views):
            views.remove(max(pair, key=views.index))
    ways = {way[View.LEVEL]} if View.LEVEL in views else {way[view] for view in views} - {0}
    views.sort(key=lambda view: (view != View.STUCK, view != View.LEVEL or log_p[view] > log_p.min() / 2))
    reasons = list(dict.fromkeys(_reason(evidence, view, row) for view in views[:3]))
    return Explanation(reasons, "high" if ways == {1} else "low" if ways == {-1} else None)


def _reason(evidence: Evidence, view: View, row: int) -> str:
    raw, shape = evidence.raw, evidence.shape
    own, peers = raw.quantile[:, row], raw.peers(row)
    if view == View.STUCK and raw.held[:, row].any():
        at = (raw.held[:, row] - raw.usual[:, row]).argmax()
        return share_reason(f"stuck at {own[at]:,.12g} for", raw.held[at, row], raw.usual[at, row].clip(0))
    if view == View.SPREAD:
        mine, usual = (side[_HIGH] - side[_LOW] for side in (shape.quantile[:, row], shape.peers(row)))
        if mine != usual:
            return "the middle 90% of its values span {}, against {} for peers".format(*numbers(mine, usual))
    at = TAILS.get(view, MEDIAN)
    if view in TAILS and shape is not raw:
        mine, usual = (abs(side[at] - side[MEDIAN]) for side in (shape.quantile[:, row], shape.peers(row)))
        first, second = numbers(mine, usual)
        return f"{_name(at)} lies {first} {'above' if at > MEDIAN else 'below'} its median, against {second} for peers"
    if own[at] == peers[at]:  # few distinct values: the quantile is the same, and the share around it is not
        at = int(np.abs(raw.held[:, row] - raw.usual[:, row]).argmax())
        return share_reason(f"the value {own[at]:,.12g} is", raw.held[at, row], raw.usual[at, row].clip(0))
    return "{} {}, against {} for peers".format(_name(at), *numbers(own[at], peers[at]))


def _name(level: int) -> str:
    percent = round(100 * LEVELS[level])
    return "median" if level == MEDIAN else f"{percent}{'st' if percent == 1 else 'th'} percentile"


def contrast_camps(raw: Ranks, camps: list[Ints]) -> list[str]:
    """Each camp's typical median and range."""
    reasons = []
    for rows in camps:
        low, median, high = np.median(raw.quantile[[_LOW, MEDIAN, _HIGH]][:, rows], axis=1)
        first, last = numbers(low, high)
        middle, _ = numbers(median, median + (high - low))
        reasons.append(f"median {middle}, with 90% of values from {first} to {last}")
    return reasons
