"""Which panes a span of time covers."""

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
    return Window(label, span, [pane for pane in panes if pane.span.start + pane.span.width / 2 >= now - span])
