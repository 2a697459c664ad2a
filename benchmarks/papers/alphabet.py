"""Events needed against alphabet size: 8 of 100 sensors differ by 0.5 in L1, over equally likely symbols."""

from functools import partial

import numpy as np
from scipy import sparse, stats

from benchmarks.papers.needed import events_needed, recall
from oddone import find_outliers
from oddone.stats import bounds
from oddone.stats.planner import ALPHA, plan
from oddone.stats.printed.closeness import Reference, Stream

SENSORS, FAULTY, DELTA = 100, 8, 0.5
SYMBOLS = np.array([100, 300, 1000, 3000, 10_000, 30_000, 100_000])
TRIALS, SINGLE_TESTS = 12, 100


def draw(symbols, events, faulty, rng):
    """One sensor's counts. A faulty one has its own random half of the symbols up, and the rest down."""
    weights = 1 + faulty * DELTA * rng.permutation(np.resize([-1, 1], symbols))
    return rng.multinomial(events, weights / symbols)


def default_recall(symbols, events):
    rng, recalls = np.random.default_rng(0), []
    for _ in range(TRIALS):
        counts = sparse.csr_array(np.array([draw(symbols, events, row < FAULTY, rng) for row in range(SENSORS)]))
        recalls.append(recall(find_outliers(counts).outliers, FAULTY))
    return np.mean(recalls)


def printed_recall(symbols, events):
    """Without its gate. Single tests are simulated, and their majority follows from the binomial distribution."""
    rng, repeats = np.random.default_rng(0), bounds.repeats(SENSORS, ALPHA)
    share, against = events // repeats, []
    for _ in range(SINGLE_TESTS):
        pool, healthy, odd = (Stream(draw(symbols, share, faulty, rng), rng) for faulty in (0, 0, 1))
        reference = Reference([pool], share / 4, share / 4, DELTA)
        against.append([bool(reference.failed(stream)) for stream in (healthy, odd)])
    healthy, odd = np.mean(against, axis=0)
    healthy += (1 - healthy) * FAULTY / SENSORS
    false, true = stats.binom.sf(repeats // 2, repeats, [healthy, odd])
    return true * (1 - false) ** (SENSORS - FAULTY) if 1 - (1 - false) ** (SENSORS - FAULTY) <= ALPHA else 0


def run(path):
    plans = [plan(SENSORS, FAULTY, int(k), DELTA, 1) for k in SYMBOLS]
    estimates = [each.default.events for each in plans]
    curves = {
        "printed detector: its gate": [each.printed.events for each in plans],
        "printed detector: without the gate": [
            events_needed(partial(printed_recall, k), 500 * n) for k, n in zip(SYMBOLS, estimates, strict=True)
        ],
        "default detector": [
            events_needed(partial(default_recall, k), n) for k, n in zip(SYMBOLS, estimates, strict=True)
        ],
        "planner's estimate of it": estimates,
        "lower bound (shape only)": [each.lower_bound_shape.events for each in plans],
    }
    print(f"{'Events needed at this many symbols':38}", *(f"{k:>11,}" for k in SYMBOLS), "  exponent")
    exponents = {name: np.polyfit(np.log(SYMBOLS), np.log(events), 1)[0] for name, events in curves.items()}
    for name, events in curves.items():
        print(f"  {name:36}", *(f"{n:11,.0f}" for n in events), f"{exponents[name]:10.2f}")
    if path:
        plot(curves, path)
    return exponents["default detector"] < 0.8


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "symbols", "ylabel": "events per sensor"})
    for (name, events), style in zip(curves.items(), ["C1--", "C1o-", "C0o-", "C0--", "k:"], strict=True):
        axes.loglog(SYMBOLS, events, style, label=name, markersize=4)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)
