"""A known fault, as a fleet keeps it."""

import msgspec

from oddone.sketch.snapshot import Cohort
from oddone.stats.samples import Values
from oddone.stats.signatures import Signature


class Fault(msgspec.Struct):
    signature: Signature
    signal: str | None = None  # None applies to every signal of the signature's type
    sensor: str | None = None  # whose events it was learnt from

    def applies_to(self, cohort: Cohort) -> bool:
        return self.signal in (None, cohort.signal) and self.signature.numeric == isinstance(cohort.sample, Values)
