"""Saying how a sensor's symbols, or a camp's, differ."""

from enum import IntEnum

import numpy as np

from oddone.stats.fleet.baseline import Baseline
from oddone.stats.fleet.counts import Counts, against_pool, log_count_tails
from oddone.stats.fleet.wording import listed, share_reason, symbol_reason
from oddone.stats.samples import Floats, Ints
from oddone.stats.verdict import Explanation

_MOST_NAMES = 3
_CLEAR = np.log(1e-3)  # a symbol is named if a healthy sensor's count of it is this seldom so far out


class View(IntEnum):
    ONE = 0  # one symbol is too frequent or too rare
    COMMON = 1  # several of the commonest symbols are each a little off
    MIX = 2  # many symbols are each a little off
    VARIETY = 3  # events have moved towards the common symbols, or away from them
    NOVEL = 4  # symbols that no peer sends
    RARE = 5  # symbols that few peers send


def explain_symbols(base: Baseline, strongest: Ints, few: float, row: int) -> Explanation:
    """Name the symbols that are clearly off, after a sentence on the whole if no one symbol accounts for it."""
    counts, events, view = _counts(base, row), base.table.events[row], View(strongest[row])
    log_p = log_count_tails(base, counts)
    size = np.abs(np.sqrt(counts.count) - np.sqrt(counts.expected))
    clear = np.flatnonzero(log_p <= max(min(_CLEAR, log_p.min() / 4), log_p.min()))
    named = clear[np.argsort(-size[clear], kind="stable")[:_MOST_NAMES]]
    reasons = [
        symbol_reason(base.table.name(counts.column[k]), counts.count[k] / events, counts.expected[k] / events)
        for k in named
    ]
    # One symbol that takes over moves every view, and is then the whole story.
    if (view != View.ONE and size[named[0]] ** 2 < np.sum(size[clear] ** 2) / 2) or log_p.min() > 2 * _CLEAR:
        reasons = _whole(base, view, few, counts) + reasons
    return Explanation(reasons)


def _counts(base: Baseline, row: int) -> Counts:
    """The sensor's own cells, and the common symbols that it never sent."""
    table = base.table
    cells, absent = slice(table.start[row], table.start[row + 1]), np.flatnonzero(table.head[:, row] == 0)
    column = np.concatenate([table.column[cells], absent])
    count, rows = np.concatenate([table.count[cells], np.zeros(len(absent))]), np.full(len(column), row)
    return against_pool(base, rows, column, count, base.exposure.cells(slice(row, row + 1), rows, column))


def _whole(base: Baseline, view: View, few: float, counts: Counts) -> list[str]:
    events = counts.count.sum()
    if view in (View.NOVEL, View.RARE):
        most = 1.0 if view == View.NOVEL else few
        rare = counts.take(np.flatnonzero((base.senders[counts.column] <= most + 1) & (counts.count > 0)))
        if len(rare.column) > 1:
            examples = [base.table.name(column) for column in rare.column[np.argsort(-rare.count)[:_MOST_NAMES]]]
            subject = f"{len(rare.column):,} symbols that few or no peers send, such as {listed(examples)}, are"
            return [share_reason(subject, rare.count.sum() / events, base.share[base.senders <= most + 1].sum())]
    elif view == View.VARIETY:
        top = int(np.searchsorted(np.cumsum(base.share), 0.5)) + 1
        if top > 1:
            subject = f"the fleet's {top:,} commonest symbols are"
            return [share_reason(subject, counts.count[counts.column < top].sum() / events, base.share[:top].sum())]
    elif view != View.ONE and len(counts.column) > _MOST_NAMES:
        return ["the shares of many symbols differ from its peers' at once"]
    return []


def contrast_camps(base: Baseline, camps: list[Ints]) -> list[str]:
    """For each camp, the symbol that most sets it apart from the other sensors."""
    table = base.table
    counts: Floats = np.stack([table.head[:, rows] @ base.vote[rows] for rows in camps])
    events = np.array([table.events[rows] @ base.vote[rows] for rows in camps])[:, None]
    own, others = counts / events, (counts.sum(axis=0) - counts) / (events.sum() - events)
    if not len(table.head):
        return ["their symbols differ from the others'"] * len(camps)
    columns = np.abs(np.sqrt(own) - np.sqrt(np.maximum(others, 0))).argmax(axis=1)
    return [
        share_reason(f"{table.name(column)} is", own[camp, column], others[camp, column], "their", "the others")
        for camp, column in enumerate(columns)
    ]
