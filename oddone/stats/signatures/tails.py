"""How unlikely a sensor's excess score is: first by chance alone, then among sensors that differ anyway."""

import numpy as np
from scipy.special import expit, log_ndtr

from oddone.stats.samples import Floats

_LEVELS = 48
_STEPS = expit(np.linspace(-22, 20, 211))
_LOG_FACTORS = np.sinh(np.linspace(-7, 7, 141)) / 30
_SPREADS = np.r_[0, np.geomspace(1e-6, 30, 70)]
_ZOOM = np.exp(np.linspace(-0.3, 0.3, 30))
_FITTED_ROWS = 2000
_KEPT_VARIANCE = 0.95  # the peers have lost their own tails to the suspects


class Chance:
    """Large deviations of the mean score of events that arrive in bursts of geometric length.

    Here and below, `scores` have mean 0 under `share`, and a range of 1.
    """

    def __init__(self, scores: Floats, share: Floats, dispersion: float) -> None:
        mass, scores = _levels(scores, share, scores)
        self._unit, repeats = float(mass @ scores**2), (dispersion - 1) / 2
        # The cumulant generating function's slope and Legendre transform, on a grid that runs up to its poles.
        limit = min(30, np.log1p(1 / repeats)) if repeats else 30
        grid = limit * np.r_[_STEPS[::-1] / scores[0], 0, _STEPS / scores[-1]]
        growth = np.expm1(grid[:, None] * scores)
        room = 1 - repeats * growth
        means = ((1 + growth) / room**2 - 1) @ (mass * scores)
        self._axis = np.arcsinh(means / self._unit)
        self._roots = np.sqrt((grid * means - (growth / room) @ mass).clip(min=0))

    def deviance(self, mean: Floats, events: Floats, peer_events: Floats) -> Floats:
        """Twice the log likelihood ratio of a sensor with this mean, against peers with mean 0."""
        both = events + peer_events
        return np.asarray(2 * (events * self._rate(mean) - both * self._rate(mean * events / both)).clip(min=0))

    def _rate(self, mean: Floats) -> Floats:
        return np.asarray(np.interp(np.arcsinh(mean / self._unit), self._axis, self._roots) ** 2)


def tilts(scores: Floats, share: Floats, mean: Floats, carriers: Floats) -> tuple[Floats, float]:
    """Mean scores on the scale where sensors are taken to differ normally. For a single column that is its log odds.

    A tilt measures the smallest change in log shares that gives the mean. Near 0 that moves every column in proportion
    to its pull on the mean; further out it may move only as many columns as carry the sensor's excess. Also returns
    the standard deviation of tilts that independent changes of 1 in each log share would cause.
    """
    unit, pull = float(share @ scores**2), scores * share
    sensitivity = float(np.linalg.norm(pull)) / unit
    step = pull / np.ptp(pull)
    mass, level_scores, step = _levels(step, share, scores, step)
    moved = mass * np.exp(_LOG_FACTORS[:, None] * step)
    reached = np.arcsinh(np.maximum.accumulate(moved @ level_scores / moved.sum(axis=1)) / unit)
    together = np.interp(np.arcsinh(mean / unit), reached, _LOG_FACTORS * (mass @ (level_scores * step)) / unit)

    # A share near 0 is endlessly far down in log odds, but says little about how high others may go.
    tilt = np.where(mean > 0, together.clip(min=0), np.maximum(together, 2 * mean / unit))
    high = np.flatnonzero(mean > 0)
    # Only a column that no other beats in both score and pull can be the cheapest to move.
    order = np.argsort(-scores)
    front = order[np.unique(np.maximum.accumulate(pull[order]), return_index=True)[1]]
    front = front[::-1][:: 1 + len(front) // _LEVELS]
    gained = (mean[high] / carriers[high] / scores[front, None]).clip(max=1 - 1e-6)
    alone = np.log1p(gained / (1 - gained) / share[front, None]) + np.where(gained < 1 - 1e-6, 0, _LOG_FACTORS[-1])
    tilt[high] = np.minimum(tilt[high], sensitivity * np.sqrt(carriers[high]) * alone.min(axis=0))
    return tilt, sensitivity


def _levels(key: Floats, share: Floats, *quantities: Floats) -> list[Floats]:
    """Merge columns whose keys are close. Returns each level's share, then its mean of each quantity."""
    level = np.floor(key * _LEVELS).astype(np.int64) + _LEVELS + 1
    mass = np.bincount(level, share).astype(np.float64)
    used = mass > 0
    return [mass[used], *(np.bincount(level, share * quantity)[used] / mass[used] for quantity in quantities)]


class Spread:
    """The posterior of the standard deviation of healthy sensors' true tilts, on a grid.

    Averaging over it gives small fleets the heavy tails of Student's t. The prior is exponential.
    """

    def __init__(self, tilt: Floats, variance: Floats, prior_mean: float) -> None:
        step = 1 + len(tilt) // _FITTED_ROWS
        squares = tilt[::step] ** 2 / _KEPT_VARIANCE

        def log_density(spreads: Floats) -> Floats:
            precision = 1 / (variance[::step] + spreads[:, None] ** 2)
            # The last term is the degree of freedom that went into the baseline.
            misfit = precision @ squares - np.log(precision).sum(axis=1) + np.log(precision.sum(axis=1))
            return np.asarray(-misfit / 2 - spreads / prior_mean)

        coarse = log_density(_SPREADS)
        fine = _SPREADS[max(1, coarse.argmax())] * _ZOOM
        self._spreads, order = np.unique(np.r_[_SPREADS, fine], return_index=True)
        log_weights = np.r_[coarse, log_density(fine)][order] + np.log(np.gradient(self._spreads))
        self._log_weights = log_weights - np.logaddexp.reduce(log_weights)
        self.variance = float(np.exp(self._log_weights) @ self._spreads**2)

    def log_tail(self, tilt: Floats, variance: Floats, inflation: float) -> Floats:
        """The log chance of a tilt this far from 0, on its own side."""
        z = np.abs(tilt) / np.sqrt(variance + inflation * self.variance)
        log_p = log_ndtr(-z)
        far = z > 2  # nearer in, the posterior mean does as well as the whole posterior
        z = np.abs(tilt[far]) / np.sqrt(variance[far] + inflation * self._spreads[:, None] ** 2)
        log_p[far] = np.logaddexp.reduce(self._log_weights[:, None] + log_ndtr(-z), axis=0)
        return np.asarray(log_p)
