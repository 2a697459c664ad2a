"""Faults with a fixed distribution, and fleets that have them in some of their events."""

from dataclasses import replace

import numpy as np

from oddone.stats.samples import Symbols, Values
from oddone.stats.signatures import capture, from_weights

SOURCE_EVENTS = 5000


def as_symbols(counts):
    """From sensors x symbols, or periods x sensors x symbols."""
    counts = counts if counts.ndim == 3 else counts[None]
    period, row, column = np.nonzero(counts)
    names = [str(j) for j in range(counts.shape[2])]
    return Symbols(counts.shape[1], len(counts), row, period, counts[period, row, column], column, names)


def as_values(table):
    row = np.repeat(np.arange(len(table)), table.shape[1])
    return Values(len(table), 1, row, 0 * row, 1 + 0 * row, table.ravel(), table.ravel())


def shuffled_zipf(typical, rng):
    """Zipf(0.8) over the first 1,200 symbols, in a random order."""
    fault, size = np.zeros(len(typical)), min(1200, len(typical))
    fault[rng.permutation(size)] = np.arange(1.0, size + 1) ** -0.8
    return fault / fault.sum()


def even(first, last):
    """The symbols of these ranks, all equally likely."""
    return lambda typical, _: np.bincount(np.arange(len(typical))[first:last], minlength=len(typical)) / (last - first)


def given(fault):
    return from_weights({str(j): fault[j] for j in np.flatnonzero(fault)})


def contaminate(fleet, fault, fraction):
    return replace(fleet, fault=lambda typical, _: (1 - fraction) * typical + fraction * fault)


def learnt(fleet, fault, rng):
    """Captured from one wholly faulty source, whose peers have the fleet's usual volume."""
    source = replace(contaminate(fleet, fault, 1), sensors=1, faulty=1, events=SOURCE_EVENTS, volume_spread=0)
    return capture(as_symbols(np.r_[source.draw(rng), fleet.healthy().draw(rng)]), 0)
