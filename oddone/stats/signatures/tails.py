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

    `scores` have mean 0 under `share`, and a range of 1.
    """

    def __init__(self, scores: Floats, share: Floats, dispersion: float) -> None:
        self._mass, self._scores = _levels(scores, share, scores)
        self._unit = float(self._mass @ self._scores**2)
        self._tilts, self._tilted_means, _ = self._tabulate(0)
        _, self._means, rates = self._tabulate((dispersion - 1) / 2)
        self._roots = np.sqrt(rates.clip(min=0))

        # Individuality takes another route to a high mean than chance does: it moves each column's log share in
        # proportion to that column's part in the mean.
        self.sensitivity = float(np.linalg.norm(scores * share)) / self._unit
        pull = scores * share / np.ptp(scores * share)
        mass, scores, pull = _levels(pull, share, scores, pull)
        moved = mass * np.exp(_LOG_FACTORS[:, None] * pull)
        self._pulled_means = self._axis(np.maximum.accumulate(moved @ scores / moved.sum(axis=1)))
        self._pulls = _LOG_FACTORS * (mass @ (scores * pull)) / self._unit

    def tilt(self, mean: Floats) -> Floats:
        """A mean score on the scale where sensors are taken to differ normally. For one column it is the log odds."""
        axis = self._axis(mean)
        pulled = np.abs(np.interp(axis, self._pulled_means, self._pulls))
        # That route ends at the score of the column that it moves most, so it may not claim more than a plain one.
        plain = np.maximum(np.abs(mean) / self._unit, np.abs(np.interp(axis, self._tilted_means, self._tilts)))
        # A share near 0 is endlessly far down in log odds, but says little about how high others may go.
        return np.where(mean > 0, np.minimum(pulled, plain), -np.minimum(pulled, -2 * mean / self._unit))

    def deviance(self, mean: Floats, events: Floats, peer_events: Floats) -> Floats:
        """Twice the log likelihood ratio of a sensor with this mean, against peers with mean 0."""
        both = events + peer_events
        return np.asarray(2 * (events * self._rate(mean) - both * self._rate(mean * events / both)).clip(min=0))

    def _rate(self, mean: Floats) -> Floats:
        return np.asarray(np.interp(self._axis(mean), self._means, self._roots) ** 2)

    def _axis(self, mean: Floats) -> Floats:
        return np.arcsinh(mean / self._unit)

    def _tabulate(self, repeats: float) -> tuple[Floats, Floats, Floats]:
        """The cumulant generating function's slope and Legendre transform, on a grid that runs up to its poles."""
        limit = min(30, np.log1p(1 / repeats)) if repeats else 30
        tilts = limit * np.r_[_STEPS[::-1] / self._scores[0], 0, _STEPS / self._scores[-1]]
        growth = np.expm1(tilts[:, None] * self._scores)
        room = 1 - repeats * growth
        means = ((1 + growth) / room**2 - 1) @ (self._mass * self._scores)
        return tilts, self._axis(means), tilts * means - (growth / room) @ self._mass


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
