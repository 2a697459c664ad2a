"""A sketch of a recording, whose span of time is not known in advance."""

import numpy as np
import pyarrow as pa

from oddone.sketch.archive import Archive
from oddone.sketch.layout import WIDTHS, Uniform, distinct
from oddone.sketch.sketch import Sketch
from oddone.sketch.snapshot import Snapshot, take_snapshot

_MAX_PERIODS = 96


class MemorySketch:
    """Uses the finest panes of which at most `_MAX_PERIODS` hold events, whatever order the events come in."""

    def __init__(self) -> None:
        self._sketch = Sketch(Archive())
        self._width = WIDTHS[0]

    def add(self, events: pa.Table) -> None:
        """Count a table of `batch.SCHEMA`."""
        if len(events) and "ts" in events.column_names:
            starts = np.r_[events["ts"].to_numpy(), [pane.span.start for pane in self._sketch.panes]]
            starts = distinct(np.floor(starts / self._width).astype(np.int64))[0] * self._width
            wider = WIDTHS[WIDTHS.index(self._width) :]
            self._width = next((w for w in wider if np.count_nonzero(np.diff(starts // w)) < _MAX_PERIODS), wider[-1])
            self._sketch.coarsen(Uniform(self._width))
        self._sketch.add(events, Uniform(self._width))

    def snapshot(self) -> Snapshot:
        return take_snapshot(self._sketch, self._sketch.panes)
