"""One count against the pool without its own sensor."""

from dataclasses import dataclass

import numpy as np

from oddone.stats.fleet.baseline import Baseline
from oddone.stats.fleet.null import PRIOR_DF, student_df
from oddone.stats.fleet.tails import log_count_tail, log_student_tail, normal_score
from oddone.stats.samples import Floats, Ints


@dataclass(frozen=True)
class Counts:
    """Some cells of the table. `others` and `room` are the pool's count and exposure, less the sensor's own."""

    row: Ints
    column: Ints
    count: Floats
    exposure: Floats
    others: Floats
    room: Floats
    expected: Floats

    def take(self, index: Ints) -> "Counts":
        return Counts(*(array[index] for array in vars(self).values()))


def against_pool(base: Baseline, row: Ints, column: Ints, count: Floats, exposure: Floats) -> Counts:
    own = base.weight[row]
    others = np.maximum(base.mass[column] - own * count, 0)
    room = np.maximum(base.room[column] - own * exposure, 1e-9)
    return Counts(row, column, count, exposure, others, room, exposure * others / room)


def log_count_tails(base: Baseline, counts: Counts) -> Floats:
    """log of the chance that a healthy sensor's count lies this far out, on the same side."""
    fit, events = base.dispersion, base.table.events[counts.row]
    scale = fit.scale[counts.column]
    bursts = np.maximum(scale * fit.burstiness, 1)
    # Giving the pool one more burst makes this the exact conditional test, even for a symbol that no peer sent.
    rising = counts.count > counts.expected
    share = (counts.others + bursts * rising) / (counts.room + bursts) * counts.exposure / events
    share = np.clip(share, 1e-15, 1 - 1e-15)
    binomial, busier = events * share * (1 - share), events / fit.volume

    own = np.maximum(scale * (fit.burstiness + fit.individuality * binomial), 1)
    typical = np.maximum(scale * (fit.burstiness + fit.individuality * binomial / busier), 1)
    # A sensor busier than its peers can show individuality that is too small to see in them, or looks like bursts.
    unseen = bursts - 1 + np.sqrt(2 / fit.df) * typical * np.minimum(binomial / busier, 1)
    dispersion = own + np.maximum(busier - 1, 0) * unseen + typical * counts.exposure / counts.room
    # Bursts of unknown length leave a count low most often if they are all equally long, which this allows for.
    dispersion += ~rising * (bursts - fit.doubt) * np.log(np.maximum(bursts - fit.doubt, 1))
    log_p = log_count_tail(counts.count, events, share, dispersion) * (rising == (counts.count > events * share))

    measured = np.where(scale > 1, fit.df, fit.pooled_df) + PRIOR_DF / typical
    df = student_df(measured, np.maximum(own - fit.burstiness + fit.doubt, 0) / dispersion)
    return log_student_tail(normal_score(log_p), df)
