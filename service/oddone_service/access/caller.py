"""What a request's key allows."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Caller:
    scope: str
    fleets: frozenset[str] | None = None  # None for every fleet

    def may_see(self, fleet: str) -> bool:
        return self.fleets is None or fleet in self.fleets


OWNER = Caller("admin")
