"""The LMP test of one fault against every sensor, with the baseline and its spread taken from the peers."""

import numpy as np

from oddone.stats.samples import Floats
from oddone.stats.signatures.tails import Chance, Spread
from oddone.stats.signatures.tally import Mask, Noise, Tally

_FRACTIONS = np.geomspace(1e-5, 0.5, 16)[:, None]
_DETECTABLE = 8  # the expected log likelihood ratio at which a sensor is about to be found
_SUSPECT = np.log(1e-3)
_ROUNDS = 8
_CANDIDATES = np.r_[0, np.geomspace(1e-7, 1, 2000)]


def event_scores(fault: Floats, pool: Floats, volume: float, noise: Noise) -> Floats:
    """What one event in each column says for the fault, scaled to a range of 1. Zeros if it can say nothing.

    The score is log(1 + p (f1 / f0 - 1)) at the smallest p that a sensor of this volume could show. As the volume
    grows that becomes the paper's f1 / f0 - 1, but no single event can outweigh the rest. Columns in which sensors
    differ anyway count for less.
    """
    seen = pool > 0
    share = np.where(seen, pool, 1) / pool.sum()
    gain = _FRACTIONS * (fault / share - 1)
    information = ((1 + gain) * np.log1p(gain) - gain) @ share * volume / noise.dispersion
    scores = np.log1p(gain[min(np.searchsorted(information, _DETECTABLE), len(gain) - 1)])
    trust = 1 / (1 + noise.individuality * volume * share / noise.dispersion)
    scores = trust * (scores - np.average(scores, weights=trust * pool))
    width = np.ptp(scores[seen])
    return np.asarray(scores / width if width > 1e-12 else 0 * scores)


class Match:
    """Every tested sensor's evidence for one fault. `log_p` is not adjusted for the number of sensors.

    The baseline starts as the sensors with the lower scores, and then admits whoever it cannot tell from itself.
    So contaminated sensors stay out of it, even if they are a third of the fleet.
    """

    def __init__(self, tally: Tally, fault: Floats, scores: Floats, taught_by: float | None) -> None:
        self.tally, self.fault, self._scores, self._taught_by = tally, fault, scores, taught_by
        self._sums, self._squares = tally.by_visit @ scores, tally.by_visit @ scores**2
        self._present = scores[tally.pool(tally.tested) > 0]

        rows = np.flatnonzero(tally.tested)
        mean = self._excess(tally.tested)[0][rows] / tally.events[rows]
        lead = (mean - np.median(mean)) * np.sqrt(np.minimum(tally.events[rows], tally.volume))
        peers = np.zeros_like(tally.tested)
        peers[
            rows[(lead >= np.quantile(lead, 0.1, method="lower")) & (lead <= np.quantile(lead, 0.6, method="higher"))]
        ] = True
        for _ in range(_ROUNDS):
            log_tail, above = self._compare(peers)
            unremarkable = tally.tested & (log_tail > _SUSPECT)
            if (unremarkable == peers).all() or 2 * unremarkable.sum() < len(rows):
                break
            peers = unremarkable
        self.log_p: Floats = np.where(above & tally.tested, log_tail, 0)

    def _excess(self, peers: Mask) -> tuple[Floats, Floats, Floats, Floats]:
        """Each sensor's score above what the peers had in the same periods, its variance from the sensor's events and
        from the peers', and the events that it rests on."""
        tally, events = self.tally, self.tally.visit_events
        weight = (tally.weight * peers)[tally.row]
        total = tally.per_period(weight * events).clip(min=1e-9)
        mean = tally.per_period(weight * self._sums) / total
        variance = (tally.per_period(weight * self._squares) / total - mean**2).clip(min=0)
        # One imagined event at each end of the scores keeps the variance positive.
        variance = (variance.clip(min=variance @ total / total.sum()) + 1 / total.sum())[tally.period]
        peer_events = (total**2 / tally.per_period(weight**2 * events).clip(min=1e-9))[tally.period]
        # As in Mantel and Haenszel's test, a period counts for as much as the peers can vouch for.
        cover = peer_events / (peer_events + events)
        return (
            tally.per_sensor(cover * (self._sums - events * mean[tally.period])),
            tally.per_sensor(cover**2 * events * variance),
            tally.per_sensor((cover * events) ** 2 * variance / peer_events),
            tally.per_sensor(cover * events),
        )

    def _compare(self, peers: Mask) -> tuple[Floats, Mask]:
        """Fit the null to these peers. Returns each sensor's log tail probability, and whether it is the upper one."""
        tally = self.tally
        pool = tally.pool(peers)
        self.baseline, self._noise = pool / pool.sum(), tally.noise(peers, pool)
        scores = np.r_[self._scores[pool > 0], self._present.min(), self._present.max()]
        share = np.r_[pool[pool > 0], 0.5, 0.5] / (pool.sum() + 1)
        scores -= scores @ share
        chance, self._unit = Chance(scores, share, self._noise.dispersion), float(share @ scores**2)

        excess, own, theirs, covered = (
            part.clip(min=1e-100) if i else part for i, part in enumerate(self._excess(peers))
        )
        cover = covered / tally.events.clip(min=1)
        events = own / self._unit / cover**2
        mean = excess / cover / events
        tilt = chance.tilt(mean)
        deviance = chance.deviance(mean, events, events * own / theirs)
        # The variance that the deviance implies, which near 0 is the usual one.
        usual = self._noise.dispersion * (1 + theirs / own) / (events * self._unit)
        variance = np.where(deviance > 1e-3, tilt**2 / deviance.clip(min=1e-3), usual)

        weight = (tally.weight * tally.events)[peers]
        inflation = 1 + float(weight @ weight / weight.sum() ** 2)
        spread = Spread(tilt[peers], variance[peers], self._noise.individuality)
        self._mean, self._events, self._peer_variance = (
            excess / covered,
            covered**2 / own * self._unit,
            theirs / covered**2,
        )
        self._spread = inflation * spread.variance
        return spread.log_tail(tilt, variance, inflation), tilt > 0

    def fraction(self, row: int) -> tuple[float, float, float]:
        """The share of the row's events that are the fault's, then the ends of its 95% score interval."""
        scores = self._scores - self._scores @ self.baseline
        # What the signature leaves unnamed has the lowest score.
        fault, scores = np.r_[self.fault, max(0, 1 - self.fault.sum())], np.r_[scores, scores[self.fault.argmin()]]
        gap = float(fault @ scores)
        if gap <= 0:
            return 0.0, 0.0, 1.0
        estimate, p = float(np.clip(self._mean[row] / gap, 0, 1)), _CANDIDATES
        within = fault @ (scores - gap) ** 2
        per_event = (1 - p) * self._unit + p * within + p * (1 - p) * gap**2
        learnt = (within + (1 - p) * gap**2 * 0) / self._taught_by if self._taught_by else 0
        variance = (
            self._noise.dispersion
            * (per_event / self._events[row] + (1 - p) ** 2 * self._peer_variance[row] + p**2 * learnt)
            + self._spread * ((1 - p) * self._unit) ** 2
            + self._noise.individuality
            * ((p * (1 - p) * gap) ** 2 * (fault @ fault) + p**2 * (fault**2 @ (scores - gap) ** 2))
        )
        inside = np.r_[estimate, p[((p - estimate) * gap) ** 2 <= 1.96**2 * variance]]
        return estimate, float(inside.min()), float(inside.max())
