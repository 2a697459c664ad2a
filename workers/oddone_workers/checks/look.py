"""What a check is given: one window of one fleet, at one moment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from oddone.faults import Fault
from oddone.findings import Finding
from oddone.judging import Judgement
from oddone.settings import FleetSettings
from oddone.sketch.sketch import Sketch
from oddone.sketch.snapshot import Snapshot
from oddone.sketch.windows import Window


@dataclass(frozen=True)
class Scene:
    """A check may keep objects of its own in `sketch.archive`, under a label of its own."""

    fleet: str
    now: float
    settings: FleetSettings
    sketch: Sketch
    faults: Mapping[str, Fault]


@dataclass(frozen=True)
class Look:
    scene: Scene
    window: Window
    snapshot: Snapshot
    peers: Judgement
    alpha: float  # this check's part of the fleet's `alpha`, in this window


class Check(NamedTuple):
    """`run` returns findings whose `log_p` allows for all that it tested in the look.

    `share` is its part of `alpha` and of `alert_budget`. The peer comparison has what the checks leave.
    """

    name: str
    share: float
    run: Callable[[Look], list[Finding]]
