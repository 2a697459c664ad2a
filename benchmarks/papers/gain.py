"""How many fewer events a learnt signature needs than the peer detector, for a fault in 5% of a sensor's events."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.papers.faults import SOURCE_EVENTS, as_symbols, contaminate, even, given, learnt, shuffled_zipf
from benchmarks.papers.needed import events_needed, recall
from benchmarks.scorecard.fleets import CODES, FLAT, ROUGH, ZIPF, Fleet
from oddone import find_outliers
from oddone.stats.signatures import find_contaminated

TRIALS = 40
FRACTION = 0.05
TARGET = 2
CASES = {
    "shuffled Zipf(0.8), Zipf fleet": (Fleet(ZIPF), shuffled_zipf),
    "shuffled Zipf(0.8), flat fleet": (Fleet(FLAT), shuffled_zipf),
    "shuffled Zipf(0.8), rough fleet": (ROUGH, shuffled_zipf),
    "200 rare symbols": (Fleet(ZIPF), even(1000, 1200)),
    "20 symbols of middling rank": (Fleet(ZIPF), even(40, 60)),
    "one rare symbol": (Fleet(ZIPF), even(300, 301)),
    "one of eight status codes": (Fleet(CODES), even(4, 5)),
}


def recall_at(fleet, make, method, events):
    fleet, recalls = replace(fleet, events=events), []
    for trial in range(TRIALS):
        rng = np.random.default_rng(trial)
        fault = make(fleet.typical, rng)
        counts = contaminate(fleet, fault, FRACTION).draw(rng)
        if method == "peers":
            found = find_outliers(counts).outliers
        else:
            signature = given(fault) if method == "given" else learnt(fleet, fault, rng)
            found = find_contaminated(as_symbols(counts), signature).contaminated
        recalls.append(recall(found, fleet.faulty))
    return np.mean(recalls)


def run():
    print(
        f"Events for 80% recall: peer detector, signature learnt from {SOURCE_EVENTS:,} events, gain, given signature"
    )
    gains = []
    for name, case in CASES.items():
        best = events_needed(partial(recall_at, *case, "given"), 400)
        taught = events_needed(partial(recall_at, *case, "learnt"), best)
        peers = events_needed(partial(recall_at, *case, "peers"), 2 * taught)
        gains.append(peers / taught)
        print(f"  {name:40}{peers:8.0f}{taught:8.0f}{gains[-1]:7.1f}x{best:8.0f}", flush=True)
    return gains[0] >= TARGET
