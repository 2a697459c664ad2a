"""How unlikely a sensor's excess score is: first by chance alone, then among sensors that differ anyway."""

import numpy as np
from scipy.special import expit, log_ndtr, logsumexp

from oddone.stats.samples import Floats

_LEVELS = 48
_STEPS = expit(np.linspace(-22, 20, 211))
_SPREADS = np.r_[0, np.geomspace(1e-5, 30, 90)]
_FITTED_ROWS = 1000
_LEAST_PRIOR_SPREAD = 0.1


class Chance:
    """Large deviations of the mean score of events that arrive in bursts of geometric length.

    `scores` have mean 0 under `share`, and a range of 1.
    """

    def __init__(self, scores: Floats, share: Floats, dispersion: float) -> None:
        level = ((scores - scores.min()) * _LEVELS).astype(np.int64)
        mass = np.bincount(level, share)
        self._mass = mass[mass > 0]
        self._scores = np.bincount(level, share * scores)[mass > 0] / self._mass
        self._unit = float(self._mass @ self._scores**2)
        self._repeats = (dispersion - 1) / 2
        self._tilts, self._tilted_means, _ = self._tabulate(0)
        _, self._means, rates = self._tabulate(self._repeats)
        self._roots = np.sqrt(rates.clip(min=0))

    def tilt(self, mean: Floats) -> Floats:
        """The change in log odds, between the highest score and the lowest, that gives this mean."""
        return np.interp(self._axis(mean), self._tilted_means, self._tilts)

    def deviance(self, mean: Floats, events: Floats, peer_events: Floats) -> Floats:
        """Twice the log likelihood ratio of a sensor with this mean, against peers with mean 0."""
        both = events + peer_events
        return 2 * (events * self._rate(mean) - both * self._rate(mean * events / both)).clip(min=0)

    def _rate(self, mean: Floats) -> Floats:
        return np.interp(self._axis(mean), self._means, self._roots) ** 2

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


class Spread:
    """The posterior of the standard deviation of healthy sensors' true tilts, on a grid.

    Averaging over it gives small fleets the heavy tails of Student's t. The prior is exponential, with the
    individuality that the fleet shows in all its columns as the mean.
    """

    def __init__(self, tilt: Floats, variance: Floats, individuality: float) -> None:
        step = 1 + len(tilt) // _FITTED_ROWS
        total = variance[::step] + _SPREADS[:, None] ** 2
        # One degree of freedom went into the baseline.
        fit = np.log(total).sum(axis=1) + np.log((1 / total).sum(axis=1)) + (tilt[::step] ** 2 / total).sum(axis=1)
        prior = np.log(np.gradient(_SPREADS)) - _SPREADS / max(_LEAST_PRIOR_SPREAD, np.sqrt(individuality))
        self._log_weights = prior - fit / 2 - logsumexp(prior - fit / 2)
        self.variance = float(np.exp(self._log_weights) @ _SPREADS**2)

    def log_tail(self, tilt: Floats, variance: Floats, inflation: float) -> Floats:
        """The log chance of a tilt this far from 0, on its own side."""
        z = np.abs(tilt) / np.sqrt(variance + inflation * self.variance)
        log_p = log_ndtr(-z)
        far = z > 2  # nearer in, the posterior mean does as well as the whole posterior
        z = np.abs(tilt[far]) / np.sqrt(variance[far] + inflation * _SPREADS[:, None] ** 2)
        log_p[far] = np.logaddexp.reduce(self._log_weights[:, None] + log_ndtr(-z), axis=0)
        return np.asarray(log_p)
