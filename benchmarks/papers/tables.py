"""The contamination paper's Tables 1 to 4 and its two data sets, beside the printed figures."""

import numpy as np
from scipy import stats

from benchmarks.papers.coal import BASELINE, CONTAMINANT, coal
from oddone import contamination_test
from oddone.stats.contamination import asymptotic_power, fit_mixture, fitted_contamination_test, limit_law
from oddone.stats.contamination.fitting import two_point_em
from oddone.stats.contamination.limits import Tail
from oddone.stats.contamination.pair import Pair
from oddone.stats.contamination.stable import stable_isf

TRIALS, FITTED_TRIALS = 10_000, 500
FRACTIONS = 0, 0.01, 0.05
MINING = stats.expon(scale=166.206), stats.expon(scale=592.922)
WIDER = stats.norm(), stats.norm(0, np.sqrt(3))
TABLE_1 = {100: (0.0492, 0.1616, 0.5316), 500: (0.0483, 0.3836, 0.9361), 1000: (0.0544, 0.5454, 0.9935)}
TABLE_1_FITTED = {100: (0.2833, 0.3898, 0.6349), 500: (0.3248, 0.5725, 0.9252), 1000: (0.3387, 0.6898, 0.9786)}
TABLE_2 = {100: (0.0371, 0.0788, 0.2331), 500: (0.0447, 0.1533, 0.5649), 1000: (0.0408, 0.2265, 0.7885)}
TAILS = 0.1, 0.05, 0.01, 0.005, 0.001
# As scanned.
TABLE_4 = """
1 6.7612 13.7873 65.653 129.7645 nan
1.05 6.3069 0.5517 10.1627 87.9868 415.1731
1.1 0.5213 4.355 36.8106 73.2907 330.9228
1.15 1.1151 5.2897 31.5672 59.932 250.189
1.2 1.7651 5.3706 26.929 49.3496 192.8381
1.25 2.0504 5.1871 23.0733 41.0467 151.2148
1.3 2.1718 4.9181 19.8907 34.4791 120.4126
1.35 2.2118 4.628 17.2687 29.2202 97.1814
1.4 2.2689 4.3431 15.0761 24.9537 79.2912
1.45 2.1832 4.071 13.2282 21.4463 65.3058
1.5 2.1457 3.8242 11.6541 18.5251 54.1916
1.55 2.1028 3.5946 10.2983 16.0605 45.2258
1.6 2.0581 3.3845 9.1171 13.9535 37.8839
1.65 2.0147 3.1931 8.0759 12.1273 31.7795
1.7 1.9733 3.0195 7.1466 10.5209 26.6205
1.75 1.9352 2.8631 6.3068 9.0842 22.179
1.8 1.9011 2.7231 5.5394 7.771 18.2669
1.85 1.8716 2.6002 4.8357 6.5525 14.7128
1.9 1.8468 2.4931 4.2054 5.3942 11.3215
1.95 1.827 2.402 3.6825 4.361 7.787
2 1.8124 2.3262 3.29 3.6428 4.3702
"""
MISREAD = str.maketrans("46", "10", "-")


def show(name, ours, printed, tolerance):
    close = abs(ours - printed) <= tolerance
    print(f"  {name:44}{ours:14.7g}{printed:14.7g}  +/- {tolerance:.2g}{'' if close else '  MISSED'}", flush=True)
    return close


def samples(pair, n, p, trials):
    """Exactly p n observations in each row are contaminated."""
    rng, bad = np.random.default_rng([n, round(100 * p)]), round(p * n)
    return np.c_[pair[0].rvs((trials, n - bad), random_state=rng), pair[1].rvs((trials, bad), random_state=rng)]


def rejections(title, pair, table):
    print(f"{title}: ours, printed, and three standard errors of the difference between two runs of {TRIALS:,}")
    for n, row in table.items():
        critical = limit_law(*pair, n).critical_value()
        for p, printed in zip(FRACTIONS, row, strict=True):
            rate = np.mean(np.expm1(Pair(*pair).log_ratio(samples(pair, n, p, TRIALS))).sum(axis=1) > critical)
            yield show(f"n = {n}, p = {p}", rate, printed, 3 * np.sqrt(2 * printed * (1 - printed) / TRIALS))


def naive_rejections(x, critical):
    """S_n: fit both means by EM, take the lower as f0, and test as if they were known."""
    low, high = two_point_em("exponential", x)[1].T
    statistic = np.expm1((np.log(low / high)[:, None] + x * (1 / low - 1 / high)[:, None]).clip(max=600)).sum(axis=1)
    for s, ratio in zip(statistic, low / high, strict=True):
        if ratio > 0.5:
            yield s > stats.norm.isf(0.05) * np.sqrt(x.shape[1] * (ratio**2 / (2 * ratio - 1) - 1))
        else:
            index = 1 / (1 - ratio)
            yield s > critical(index) * Tail(index, ratio**index).scale(x.shape[1])


def fitted():
    print(f"Table 1, S_n, {FITTED_TRIALS} trials: by 30 steps of EM, printed, and `fitted_contamination_test`")
    indices = 1 + np.geomspace(0.02, 1, 30)
    quantiles = [stable_isf(0.05, index) for index in indices]
    for n, row in TABLE_1_FITTED.items():
        for p, printed in zip(FRACTIONS, row, strict=True):
            x = samples(MINING, n, p, FITTED_TRIALS)
            naive = np.mean(list(naive_rejections(x, lambda index: np.interp(index, indices, quantiles))))
            kept = np.mean([fitted_contamination_test(each).pvalue <= 0.05 for each in x])
            print(f"  {f'n = {n}, p = {p}':44}{naive:14.3f}{printed:14.4f}{kept:14.3f}", flush=True)
            yield p > 0 or kept <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / FITTED_TRIALS) < naive


def quantiles():
    print("Table 4: ours (printed), within 0.0002. At a ~ the scan has a 1 for a 4, a 0 for a 6, or no minus sign.")
    marks = []
    for index, *row in map(str.split, TABLE_4.strip().splitlines()):
        cells = []
        for tail, text in zip(TAILS, row, strict=True):
            ours = stable_isf(tail, float(index))
            misread = f"{ours:.4f}".translate(MISREAD) == f"{float(text):.4f}".translate(MISREAD)
            marks.append("" if text == "nan" or abs(ours - float(text)) < 2e-4 else "~" if misread else "!")
            cells.append(f"{ours:9.4f} {f'({text}){marks[-1]}':11}")
            # At index 1 the paper's own quantiles are rough.
            yield marks[-1] != "!" or (index == "1" and abs(ours / float(text) - 1) < 0.02)
        print(f"  {index:5}", *cells)
    print(f"  {marks.count('~')} misread; {marks.count('!')} differ (!), which is allowed up to 2% at index 1")


def mining():
    print("Table 3 and the coal series (the scan's 26.0972 and 1.401774 are corrected)")
    for means, weights in (
        ((166.206, 592.922), (0.824851, 0.175149)),
        ((171.587, 595.495, 29.0972), (0.805528, 0.171379, 0.023093)),
    ):
        fit = fit_mixture(coal(), len(means))
        name = f"{len(means)}-point fit ({'' if fit.is_global else 'not '}global)"
        yield from (show(f"{name}, mean", *pair, 1e-3) for pair in zip(fit.means, means, strict=True))
        yield from (show(f"{name}, weight", *pair, 1e-6) for pair in zip(fit.weights, weights, strict=True))
    result = contamination_test(coal(), BASELINE, CONTAMINANT)
    yield show("T_n", result.statistic, 574.871, 1e-3)
    yield show("tail index", result.limit.index, 1.404774, 1e-6)
    yield show("T_n normalised", result.statistic / result.limit.scale, 45.77311, 1e-5)
    yield show("p-value from the stable limit", result.limit.pvalue(result.statistic), 0.002102145, 1e-9)
    yield show("p-value at n = 109", result.pvalue, 0.002102145, 2e-5)
    limit = limit_law(*MINING, 1)
    yield show("Table 1's tail index", limit.index, 1.3895, 1e-4)
    yield show("Table 1's a_n at n = 1", limit.scale, 0.4881128, 1e-6)
    yield show("Table 1's critical value", limit.critical_value() / limit.scale, 4.40186, 1e-5)
    yield show("Table 1's power at n = 1000, p = 0.05", asymptotic_power(*MINING, 1000, 0.05), 0.996379, 1e-6)
    yield show("Table 2's power at n = 100, p = 0.05", asymptotic_power(*WIDER, 100, 0.05), 0.1652201, 1e-6)


def prostate(folder):
    print("Prostate (the noncentrality was solved from T_n; the scan's 5681.583 is corrected)")
    t = np.genfromtxt(folder / "prostate.csv", delimiter=",", names=True)["t"]
    pair = stats.t(100), [(0.5, stats.nct(100, 2.473228)), (0.5, stats.nct(100, -2.473228))]
    result, first, second = (contamination_test(t, *pair, p0=genes / len(t)) for genes in (0, 51, 88))
    yield show("T_n", result.statistic, 27186.5, 0.1)
    yield show("genes above the cut-off", len(result.anomalies), 88, 0)
    yield show("T_n at p0 = 51/6033", first.statistic, 5081.583, 1e-3)
    yield show("T_n at p0 = 88/6033", second.statistic, 3172.833, 1e-3)
    print("  Recomputed, where the paper has 102.2010 (one random estimate) and 20.02 (the variance under f0):")
    yield show("variance of f1 / f0", 2 * result.limit.scale**2 / len(t), 120.56, 0.01)
    yield show("z at p0 = 51/6033", first.statistic / first.limit.scale / np.sqrt(2), 13.69, 0.01)


def run(data):
    checks = [*rejections("Table 1, T_n", MINING, TABLE_1), *fitted(), *rejections("Table 2", WIDER, TABLE_2)]
    checks += [*mining(), *quantiles()]
    if data is None:
        print("Prostate: skipped, for want of --data")
    return all(checks + (list(prostate(data)) if data else []))
