"""How often each test rejects a true null at 5% and at 1%, and how often the fraction's interval covers it."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.papers.faults import as_symbols, as_values, contaminate, even, given, learnt, shuffled_zipf
from benchmarks.papers.tables import MINING, WIDER
from benchmarks.scorecard.fleets import CODES, QUIET, ROUGH, ZIPF, Fleet
from oddone import closeness_test, contamination_test
from oddone.stats.bounds import upper_bound
from oddone.stats.contamination import fitted_contamination_test
from oddone.stats.printed import compare_printed
from oddone.stats.signatures import find_contaminated, find_lookalikes, from_ranges

TRIALS, FLEET_TRIALS = 1000, 200
COVERAGE = 0.9


def held(name, pvalues, levels=(0.05, 0.01)):
    """Allowing for the luck of the draw, over as many rows as are printed."""
    counts = [np.count_nonzero(np.array(pvalues) <= level) for level in levels]
    good = all(count <= stats.binom.ppf(0.9995, len(pvalues), a) for count, a in zip(counts, levels, strict=True))
    rates = "".join(f"{count / len(pvalues):8.2%}" for count in counts)
    print(f"  {name:62}{len(pvalues):6}{rates}{'' if good else '  MISSED'}", flush=True)
    return good


def covers(name, intervals, fraction):
    rate = np.mean([low <= fraction <= high for low, high in intervals])
    print(f"  {name:62}{len(intervals):6}{rate:8.1%}{'' if rate >= COVERAGE else '  MISSED'}", flush=True)
    return rate >= COVERAGE


def mixed(pair, n, p, rng):
    return np.where(rng.random(n) < p, pair[1].rvs(n, random_state=rng), pair[0].rvs(n, random_state=rng))


def sample_levels(rng):
    for p, n1, n2 in ((CODES, 20, 50), (CODES, 100, 10**6), (ZIPF, 100, 3000), (np.full(20_000, 5e-5), 300, 300)):
        results = [closeness_test(rng.multinomial(n1, p), rng.multinomial(n2, p)) for _ in range(TRIALS)]
        yield held(f"closeness_test, {len(p):,} symbols, {n1} and {n2:,} events", [r.pvalue for r in results])
    for name, pair, n, p0 in (
        ("exponentials", MINING, 5, 0),
        ("exponentials", MINING, 1000, 0),
        ("normals", WIDER, 100, 0),
        ("normal and Cauchy", (stats.norm(), stats.cauchy()), 30, 0),
        ("Poissons", (stats.poisson(2), stats.poisson(5)), 10, 0),
        ("exponentials", MINING, 100, 0.1),
    ):
        pvalues = [contamination_test(mixed(pair, n, p0, rng), *pair, p0=p0).pvalue for _ in range(TRIALS)]
        yield held(f"contamination_test, {name}, n = {n}, p0 = {p0}", pvalues)
    for family, clean in (("exponential", MINING[0]), ("normal", stats.norm(7))):
        pvalues = [fitted_contamination_test(x, family).pvalue for x in clean.rvs((TRIALS, 100), random_state=rng)]
        yield held(f"fitted_contamination_test, {family}, n = 100", pvalues)
    fleet = Fleet(CODES, sensors=12, events=upper_bound(12, 1, len(CODES), 0.5, 0.05))
    verdicts = [compare_printed(as_symbols(fleet.draw(rng)), delta=0.5) for _ in range(FLEET_TRIALS)]
    yield held("compare_printed, at its bound", [np.exp(verdict.log_p.min()) for verdict in verdicts])


def quiet_fleet(fleet, trial, rng):
    """Signatures take turns: the commonest symbol, a rarer one, and the shuffled Zipf."""
    rare = min(4, len(fleet.typical) - 1)
    fault = (even(0, 1), even(rare, rare + 1), shuffled_zipf)[trial % 3](fleet.typical, rng)
    return as_symbols(replace(contaminate(fleet, fault, 0.5), faulty=1).draw(rng)), given(fault)


def staggered(trial, rng):
    """Eight periods with their own shared distributions. Each sensor reports in about half of them."""
    fault = even(4, 5)(CODES, rng)
    fleet = replace(contaminate(QUIET["rough status codes"], fault, 0.5), faulty=1, sensors=60, events=500)
    counts = np.array([replace(fleet, typical=rng.dirichlet(100 * CODES + 1)).draw(rng) for _ in range(8)])
    return as_symbols(counts * (rng.random((8, 60, 1)) < 0.5)), given(fault)


def rough_values(trial, rng):
    table = rng.normal(rng.normal(0, 0.2, (60, 1)), rng.lognormal(0, 0.1, (60, 1)), (60, 300)).repeat(3, axis=1)
    table[0] += 3
    return as_values(table), from_ranges([(2, 4, 1)])


def fleet_levels(rng):
    """Row 0 has the fault and teaches the look-alikes. All the others are healthy."""
    fleets = QUIET | {"very individual": replace(QUIET["rough status codes"], sensors=30, individuality=1)}
    cases = {name: partial(quiet_fleet, fleet) for name, fleet in fleets.items()}
    everything = []
    for name, make in (cases | {"staggered periods": staggered, "rough values": rough_values}).items():
        signed, alike = [], []
        for trial in range(FLEET_TRIALS):
            sample, signature = make(trial, rng)
            signed.append(np.exp(find_contaminated(sample, signature, exclude=[0]).log_p.min()))
            alike.append(np.exp(find_lookalikes(sample, [0]).log_p.min()))
        yield held(f"signatures, {name}", signed)
        yield held(f"look-alikes, {name}", alike)
        everything += signed + alike
    yield held("all of those, at 5%, 1%, 0.1% and 0.01%", everything, (0.05, 0.01, 1e-3, 1e-4))


def coverage(rng):
    for n, p in ((100, 0.05), (1000, 0.01), (1000, 0.3)):
        results = [contamination_test(mixed(MINING, n, p, rng), *MINING) for _ in range(TRIALS // 2)]
        yield covers(f"contamination_test, n = {n}, p = {p}", [result.interval for result in results], p)
    for name, fleet, make in (
        ("zipf", Fleet(ZIPF), shuffled_zipf),
        ("rough", ROUGH, shuffled_zipf),
        ("rough status codes", QUIET["rough status codes"], even(4, 5)),
    ):
        for how in ("given", "learnt"):
            intervals = []
            for _ in range(FLEET_TRIALS // 2):
                fault = make(fleet.typical, rng)
                signature = given(fault) if how == "given" else learnt(fleet, fault, rng)
                result = find_contaminated(as_symbols(contaminate(fleet, fault, 0.05).draw(rng)), signature)
                intervals += [result.explain(row).interval for row in range(fleet.faulty)]
            yield covers(f"{how} signature, {name}, p = 0.05", intervals, 0.05)


def run():
    rng = np.random.default_rng(0)
    print("True nulls: trials, and the share rejected at 5% and at 1%")
    checks = [*sample_levels(rng), *fleet_levels(rng)]
    print(f"95% intervals: trials, and the share that cover the fraction (at least {COVERAGE:.0%})")
    return all([*checks, *coverage(rng)])
