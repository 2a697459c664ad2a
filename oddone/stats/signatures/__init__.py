"""Search a fleet for the early stage of a fault whose distribution is known, or has just been seen in an outlier."""

from oddone.stats.signatures.findings import Contamination, Explanation
from oddone.stats.signatures.search import capture, find_contaminated, find_lookalikes
from oddone.stats.signatures.signature import Signature, from_ranges, from_weights

__all__ = [
    "Contamination",
    "Explanation",
    "Signature",
    "capture",
    "find_contaminated",
    "find_lookalikes",
    "from_ranges",
    "from_weights",
]
