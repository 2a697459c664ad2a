"""Which panes a span of time covers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from oddone.durations import seconds
from oddone.sketch.panes import Pane


class Window(NamedTuple):
    label: str
    seconds: float
    panes: list[Pane]

    @property
    def events(self) -> int:
        return sum(pane.events for pane in self.panes)


def window_of(panes: Sequence[Pane], label: str, now: float, retention: str) -> Window:
    """The panes that lie mostly in the last `label`. The whole retention has them all."""
    span = seconds(label)
    if span >= seconds(retention):
        return Window(label, span, list(panes))
    return Window(label, span, [pane for pane in panes if _leaves_at(pane, span) >= now])


def next_move(panes: Sequence[Pane], labels: Sequence[str], now: float) -> float:
    """When a pane next leaves one of these windows."""
    times = (_leaves_at(pane, span) for span in map(seconds, labels) for pane in panes)
    return min((time for time in times if time >= now), default=math.inf)


def _leaves_at(pane: Pane, span: float) -> float:
    return pane.span.start + pane.span.width / 2 + span
