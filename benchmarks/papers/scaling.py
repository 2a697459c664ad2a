"""CPU time and peak memory when the sensors, the events or the symbols grow tenfold."""

import time
import timeit
import tracemalloc
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.papers.faults import as_symbols, as_values, shuffled_zipf
from benchmarks.scorecard.fleets import Fleet, zipf
from oddone import closeness_test, contamination_test
from oddone.stats.bounds import upper_bound
from oddone.stats.printed import compare_printed
from oddone.stats.signatures import find_contaminated, find_lookalikes, from_ranges, from_weights

LIMIT = 12
BASE = {"sensors": 500, "events": 1000, "symbols": 1000}


def fleet(sensors, events, symbols):
    return as_symbols(Fleet(zipf(1.1, symbols), shuffled_zipf, sensors, 3, events).draw(np.random.default_rng(0)))


def signatures(**size):
    return partial(find_contaminated, fleet(**size), from_weights({str(j): 1 for j in range(100, 300)}))


def value_signatures(sensors, events, symbols):
    table = np.random.default_rng(0).normal(size=(sensors, events // 5))
    return partial(find_contaminated, as_values(table), from_ranges([(2, 4, 1)]))


def lookalikes(**size):
    return partial(find_lookalikes, fleet(**size), range(3))


def printed(sensors, events, symbols):
    """Past its gate, on a smaller fleet."""
    sensors, symbols = sensors // 20, symbols // 10
    enough = upper_bound(sensors, sensors // 12, symbols, 0.5, 0.05) * events // BASE["events"]
    counts = np.random.default_rng(0).multinomial(enough, np.full(symbols, 1 / symbols), sensors)
    return partial(compare_printed, as_symbols(counts), delta=0.5)


def closeness(sensors, events, symbols):
    rng, p = np.random.default_rng(0), zipf(1.1, symbols)
    pairs = [(rng.multinomial(events, p), rng.multinomial(5 * events, p)) for _ in range(30)]
    return lambda: [closeness_test(*pair) for pair in pairs]


def contamination(sensors, events, symbols):
    return partial(contamination_test, np.random.default_rng(0).normal(size=10 * events), stats.norm(), stats.norm(2))


CASES = {
    "find_contaminated": (signatures, BASE),
    "find_contaminated, values": (value_signatures, ["sensors", "events"]),
    "find_lookalikes, 3 outliers": (lookalikes, BASE),
    "compare_printed": (printed, BASE),
    "closeness_test, 30 pairs": (closeness, ["events", "symbols"]),
    "contamination_test": (contamination, ["events"]),
}


def cost(work):
    seconds = min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def against_scipy():
    """SciPy's exact test of the same question, with as many resamples as ours may use."""
    print("CPU time of closeness_test and of SciPy's Monte Carlo chi-square test, on ten pairs")
    rng = np.random.default_rng(0)
    method = stats.MonteCarloMethod(n_resamples=1999, rng=rng)
    for symbols, events in ((8, 100), (2000, 2000)):
        tables = [rng.multinomial([events, 5 * events], zipf(1.1, symbols)) for _ in range(10)]
        tables = [table[:, table.any(axis=0)] for table in tables]
        seconds = [
            sum(timeit.timeit(partial(test, table), timer=time.process_time, number=1) for table in tables)
            for test in (lambda t: closeness_test(*t), partial(stats.chi2_contingency, correction=False, method=method))
        ]
        print(f"  {symbols:5} symbols{1000 * seconds[0]:8.1f} ms{1000 * seconds[1]:8.1f} ms")


def run():
    against_scipy()
    print(f"CPU time, then the factors in time / memory for ten times as much (at most {LIMIT})")
    worst = 0
    for name, (make, axes) in CASES.items():
        base = cost(make(**BASE))
        factors = {axis: cost(make(**BASE | {axis: 10 * BASE[axis]})) / base for axis in axes}
        worst = max(worst, np.max(list(factors.values())))
        cells = (f"  {axis} {seconds:4.1f} / {memory:4.1f}" for axis, (seconds, memory) in factors.items())
        print(f"  {name:30}{1000 * base[0]:7.1f} ms", *cells, flush=True)
    return worst <= LIMIT
