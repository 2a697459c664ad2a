"""How many events, and how long, until a verdict."""

from dataclasses import dataclass
from math import ceil

from scipy import special

from oddone.stats import bounds

ALPHA = 0.05
RECALL = 0.8
_LIMIT = 10**9
# The default detector looks for many kinds of difference, so it needs this many times what an ideal test for one does.
_OVERHEAD = 1.2


@dataclass(frozen=True)
class Need:
    """Events per sensor, and the seconds that a sensor takes to send them."""

    events: int
    seconds: float


@dataclass(frozen=True)
class Plan:
    """What it takes to find the outliers, with a 5% chance of a false alarm.

    Attributes:
        default: An estimate for the default detector to find 80% of them, if the difference is spread over all symbols.
        printed: The paper's upper bound, which gates its detector.
        lower_bound_shape: The paper's lower bound, whose constant is unknown. Only its growth has meaning.
        notes: What these figures assume.
    """

    default: Need
    printed: Need
    lower_bound_shape: Need
    notes: list[str]


def plan(sensors: int, outliers: int, symbols: int, distance: float, rate: float) -> Plan:
    """Plan for `outliers` among `sensors`, at an L1 `distance`, when each sensor sends `rate` events a second.

    >>> plan(sensors=100, outliers=8, symbols=1000, distance=0.5, rate=1).printed.events // 10**6
    54
    """
    for name, value, low, high in (
        ("sensors", sensors, 3, _LIMIT),
        ("outliers", outliers, 1, (sensors - 1) // 2),
        ("symbols", symbols, 2, _LIMIT),
        ("distance", distance, 1e-6, 2),
        ("rate", rate, 1e-9, _LIMIT),
    ):
        if not low <= value <= high:
            raise ValueError(f"{name} must be between {low:,} and {high:,}, not {value:,}")
    notes = [
        "The default's figure is for identical healthy sensors and a difference spread evenly over equally likely"
        " symbols. A difference in a few rare symbols needs fewer events; bursts and individuality need more.",
        "The lower bound is a shape: the paper gives no constant, so only its growth has meaning.",
    ]
    if symbols > 2 and 12 * outliers > sensors:
        notes.append("The paper proves its upper bound only if at most a twelfth of the sensors are outliers.")
    needs = (
        _default_events(sensors, outliers, symbols, distance),
        bounds.upper_bound(sensors, outliers, symbols, distance, ALPHA),
        bounds.lower_bound_shape(sensors, symbols, distance),
    )
    default, printed, lower = (Need(ceil(events), ceil(events) / rate) for events in needs)
    return Plan(default, printed, lower, notes)


def _default_events(sensors: int, outliers: int, symbols: int, distance: float) -> float:
    """The chi-square test's noncentrality is events * distance**2, less a little for estimating the baseline."""
    critical = special.chdtri(symbols - 1, ALPHA / sensors)
    noncentrality = special.chndtrinc(critical, symbols - 1, 1 - RECALL)
    return float(_OVERHEAD * noncentrality / distance**2 * (1 + 1 / (sensors - outliers)))
