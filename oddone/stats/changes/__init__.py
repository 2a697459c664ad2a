"""Change over time: of one sensor's mix of events (drift), of a whole group's (shift), and of how much a sensor sends.

One idea serves all three. A change is a recent stretch that lies outside the range of the past, once what the peers did
at the same time is allowed for, by more than chance and a margin for further wandering can explain.

>>> import numpy as np
>>> from oddone.stats.samples import Symbols
>>> counts = np.random.default_rng(1).multinomial(2000, [0.9, 0.1], (20, 12))  # sensors by hours by symbols
>>> counts[3, -1] = [1500, 500]
>>> def hours(first, last):
...     row, period, column = np.nonzero(counts[:, first:last])
...     sample = Symbols(20, last - first, row, period, counts[row, first + period, column], column, ["ok", "retry"])
...     return Stretch(sample, 3600.0 * np.arange(first, last), 3600.0 * np.arange(first + 1, last + 1))
>>> past = learn_past(hours(0, 11))
>>> [(change.row, change.reasons[0]) for change in find_drift(past, hours(11, 12))]
[(3, 'retry is 25% of its events, up from a usual 9.8%')]
"""

from oddone.stats.changes.drift import find_drift
from oddone.stats.changes.past import Past, learn_past
from oddone.stats.changes.rate import find_rate_changes
from oddone.stats.changes.shift import find_shift
from oddone.stats.changes.stretch import Change, Stretch

__all__ = ["Change", "Past", "Stretch", "find_drift", "find_rate_changes", "find_shift", "learn_past"]
