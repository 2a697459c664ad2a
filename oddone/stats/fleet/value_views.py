"""The views of a sensor's numbers: their level, their spread, either tail, and sticking at one value.

Each view has two tests, and the weaker one counts. Ranks say whether chance explains it, whatever the distribution.
The fleet's own spread says whether healthy sensors differ as much.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from oddone.stats.fleet.comparison import Comparison
from oddone.stats.fleet.null import fit_null, voting_weights
from oddone.stats.fleet.ranks import LEVELS, MEDIAN, Ranks, density, rank_values
from oddone.stats.fleet.schedule import align
from oddone.stats.fleet.tails import binomial_score, combine, log_student_tail
from oddone.stats.fleet.value_reasons import TAILS, Evidence, View, contrast_camps, explain_values
from oddone.stats.samples import Floats, Values
from oddone.stats.verdict import Direction

_WEIGHTS = np.array([0.3, 0.2, *[0.07] * 6, 0.08])  # each `View`'s part of the false alarm rate
_AT = list(TAILS.values())
_OUTWARDS = np.sign(LEVELS[_AT] - 0.5)[:, None]
_CONTRASTS = np.vstack(
    [
        np.array([0, 0, 1, 2, 2, 2, 2, 2, 1, 0, 0]) / 12,
        np.array([0, 0, -1, -1, 0, 0, 0, 1, 1, 0, 0]) / 2,
        np.eye(len(LEVELS))[_AT],
    ]
)
_COVARIANCE = (np.minimum.outer(LEVELS, LEVELS) - np.outer(LEVELS, LEVELS)) / np.outer(density(LEVELS), density(LEVELS))
_VARIANCE = np.einsum("vk,kl,vl->v", _CONTRASTS, _COVARIANCE, _CONTRASTS)[:, None]
_SD = np.sqrt(_COVARIANCE.diagonal())[:, None]
_EXPLAINS = 0.35 / 12  # a third of the variance of a rank
_BEYOND_CHANCE = np.log(1e-6)
_LARGEST = 1e150  # so that no difference or square overflows


def compare_values(sample: Values, direction: Direction) -> Comparison:
    """Compare three or more sensors, all of which have events."""
    sample, volume = align(sample)
    sample = replace(sample, low=sample.low.clip(-_LARGEST, _LARGEST), high=sample.high.clip(-_LARGEST, _LARGEST))
    events = volume.sum(axis=1)
    vote = voting_weights(events)
    raw, level, shape = _rankings(sample, volume, vote)
    views = _views(level)
    if shape is not level:
        views[:, View.SPREAD :] = _views(shape)[:, View.SPREAD :]
    value, variance, chance = np.concatenate([views, _stuck(raw)], axis=1)

    null = fit_null(value, variance, events, vote)
    sign = np.sign(null.z)
    sign[View.STUCK] = 1
    among_peers = np.minimum(log_student_tail(null.z * sign, null.df) + np.log(2), 0)
    tails = np.maximum(among_peers, np.minimum(special.log_ndtr(-chance * sign) + np.log(2), 0))

    # A tail is high or low only if it reaches outwards, and further than its peers' in plain terms too.
    way, outwards = np.zeros_like(sign), list(TAILS)
    way[View.LEVEL] = sign[View.LEVEL]
    way[outwards] = _OUTWARDS * ((sign[outwards] == _OUTWARDS) & (level.chance()[_AT] * _OUTWARDS > 0))
    if direction != "both":
        tails *= way == (1 if direction == "high" else -1)
    log_p = combine(tails, _WEIGHTS)
    # Ranks cannot tell slow from very slow, so the score also counts what the fleet's test found beyond theirs.
    surplus = np.max((tails - among_peers) * (tails < _BEYOND_CHANCE), axis=0)
    traits, noise = _traits(sample, volume, vote, raw)
    return Comparison(
        log_p=log_p,
        score=np.log1p(surplus) - log_p,
        distance=np.max([_distance(ranks) for ranks in (raw, level, shape)], axis=0),
        traits=traits,
        noise=noise,
        vote=vote,
        explain=partial(explain_values, Evidence(raw, shape, tails, way)),
        contrast=partial(contrast_camps, raw),
    )


def _rankings(sample: Values, volume: Floats, vote: Floats) -> tuple[Ranks, Ranks, Ranks]:
    """Ranks of the values as sent, of what is left without the fleet's course, and without each sensor's level too.

    Each is taken out only if it explains much of the variation, since otherwise it only blurs tied values.
    """
    raw = level = rank_values(sample, volume, vote)
    busy, mean_rank = vote @ volume, raw.course.mean_rank()
    if busy @ (mean_rank - 0.5) ** 2 > _EXPLAINS * busy.sum():
        sample = _shifted(sample, raw.pool.quantile(mean_rank)[sample.period])
        level = rank_values(sample, volume, vote)
    apart = np.sort(((level.rank[MEDIAN] - 0.5) ** 2 - 0.25 / level.events)[vote > 0])
    if apart[len(apart) // 2] > _EXPLAINS * 0.6:  # a median square is about 0.6 of the mean square
        return raw, level, rank_values(_shifted(sample, level.quantile[MEDIAN][sample.row]), volume, vote)
    return raw, level, level


def _distance(ranks: Ranks) -> Floats:
    """Hellinger distance, on the ranges between the sensor's own quantiles."""
    ends = np.zeros((2, len(LEVELS) + 2, len(ranks.events)))
    ends[:, 1:-1], ends[:, -1] = (ranks.level, ranks.rank), 1
    own, peers = np.sqrt(np.maximum(ends[:, 1:] - ends[:, :-1], 0))
    return np.asarray(np.sqrt(np.minimum(((own - peers) ** 2).sum(axis=0) / 2, 1)))


def _shifted(sample: Values, by: Floats) -> Values:
    return replace(sample, low=sample.low - by, high=sample.high - by)


def _views(ranks: Ranks) -> Floats:
    """The value, chance variance and chance z of the views that are contrasts of quantiles."""
    position, expected = ranks.position(), special.ndtri(ranks.level)
    value = _CONTRASTS @ (position - expected)
    variance = _VARIANCE / ranks.events + _CONTRASTS**2 @ ranks.blur
    usual = _CONTRASTS[View.SPREAD] @ expected + 0.05
    value[View.SPREAD] = np.log(np.maximum(usual + value[View.SPREAD], 0.01) / usual)
    variance[View.SPREAD] /= usual**2
    variance[View.LEVEL] *= np.exp(2 * np.clip(value[View.SPREAD], 0, 0.7))  # a noisier sensor's level is less sure
    tail = ranks.level * (1 - ranks.level) / density(ranks.level) ** 2 / ranks.events + ranks.blur
    variance[2:] = _CONTRASTS[2:] @ tail
    return np.stack([value, variance, _CONTRASTS @ (ranks.chance() * _SD) / np.sqrt(_VARIANCE)])


def _stuck(ranks: Ranks) -> Floats:
    """The same for the share of a sensor's events that repeat one value."""
    held, usual = (ranks.held - 1 / ranks.events).clip(0, 1), ranks.usual.clip(1e-12, 1 - 1e-12)
    chance = binomial_score(held, usual, ranks.events).max(axis=0)
    return np.stack([np.arcsin(np.sqrt(held.max(axis=0))), 0.25 / ranks.events + 1e-3, chance])[:, None]


def _traits(sample: Values, volume: Floats, vote: Floats, ranks: Ranks) -> tuple[Floats, float]:
    """Each sensor's mean and mean deviation, against its periods', on values clipped to the pool's central 90%."""
    low, high = ranks.pool.quantile(np.array([0.05, 0.95]))
    events, said, busy = volume.sum(axis=1), sample.count * vote[sample.row], np.maximum(vote @ volume, 1e-9)
    x = ((sample.low / 2 + sample.high / 2).clip(low, high) - low) / max(high - low, 1e-300)
    x -= (np.bincount(sample.period, said * x, sample.periods) / busy)[sample.period]
    mean = np.bincount(sample.row, sample.count * x) / events
    x = np.abs(x - mean[sample.row])
    usual = volume @ (np.bincount(sample.period, said * x, sample.periods) / busy) + 1e-3 * events
    spread = np.log(np.bincount(sample.row, sample.count * x) / usual + 0.05) / 2
    deviation = 1.25 * (vote @ usual) / (vote @ events)
    return np.stack([mean / deviation / np.sqrt(8), spread]), float(np.sqrt(vote.sum() / (vote @ events) / 8))
