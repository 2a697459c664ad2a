"""One signal's symbols: exact while there are not too many, and sharing buckets beyond that."""

import hashlib

import msgspec
import numpy as np

from oddone.sketch.text import Texts
from oddone.stats.samples import Floats, Ints

BUCKETS = 4096  # codes below this are shared; the name at position i has the code BUCKETS + i
MAX_NAMES = 131_072
MAX_NAMES_FROM_ONE_SENSOR = 16_384  # so that one device with a UUID in every symbol leaves room for the rest
CHARACTERS_PER_NAME = 128  # a longer name counts as several, since every fold rewrites them all

_FREE = -1


class Alphabet(msgspec.Struct):
    names: list[str] = []
    introduced_by: Ints = msgspec.field(default_factory=lambda: np.empty(0, np.int64))  # a row, or _FREE
    last_seen: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    # Names first kept after some symbol had been hashed. Their earlier events may be in a bucket.
    latecomers: set[int] = set()
    last_hashed: float | None = None

    def codes(self, symbols: Texts, rows: Ints, latest: float) -> Ints:
        """The code of each event's symbol. `latest` is the time of the newest event."""
        known = {self.names[at]: at for at in np.flatnonzero(self.introduced_by != _FREE).tolist()}
        position = np.array([known.get(name, _FREE) for name in symbols.names])
        if (new := np.flatnonzero(position == _FREE)).size:
            sender = np.empty(len(position), np.int64)
            sender[symbols.index] = rows
            new = new[np.argsort(-np.bincount(symbols.index)[new], kind="stable")]
            new = new[self._within_limits([symbols.names[at] for at in new.tolist()], sender[new])]
            position[new] = self._admit([symbols.names[at] for at in new.tolist()], sender[new])
        kept = position[position != _FREE]
        self.last_seen[kept] = self.last_seen[kept].clip(min=latest)
        code: Ints = position + BUCKETS
        if (hashed := np.flatnonzero(position == _FREE)).size:
            code[hashed] = [_bucket(symbols.names[at]) for at in hashed.tolist()]
            self.last_hashed = max(latest, self.last_hashed or latest)
        return code[symbols.index]

    def expire(self, horizon: float) -> None:
        """Free the names that no pane from `horizon` on can hold."""
        for at in np.flatnonzero((self.last_seen < horizon) & (self.introduced_by != _FREE)).tolist():
            self.names[at], self.introduced_by[at] = "", _FREE
            self.latecomers.discard(at)
        if self.last_hashed is not None and self.last_hashed < horizon:
            self.last_hashed, self.latecomers = None, set()

    def columns(self, code: Ints, counts: Ints) -> tuple[Ints, list[str], bool]:
        """Each cell's column, the columns' names, and whether some symbols were merged to get them.

        Whether a symbol was hashed depends on who sent it and when, which must not look like a difference between
        sensors. So where buckets are in use, latecomers and symbols seen once join their buckets too, and a
        bucket takes the name of a symbol that stands out in it.
        """
        if code.min() >= BUCKETS:
            return code - BUCKETS, list(self.names), False
        size = BUCKETS + len(self.names)
        totals = np.bincount(code, counts, size)
        moved = np.bincount(code, minlength=size) == 1
        moved[[BUCKETS + at for at in self.latecomers]] = True
        moved[:BUCKETS] = False
        names = [f"rare symbols (bucket {bucket})" for bucket in range(BUCKETS)] + self.names
        column = np.arange(size)
        for at in sorted(np.flatnonzero(moved & (totals > 0)).tolist(), key=totals.__getitem__):
            column[at] = bucket = _bucket(names[at])
            if totals[at] > 2:
                names[bucket] = names[at]
            names[at] = ""
        return column[code], names, True

    def _within_limits(self, names: list[str], senders: Ints) -> np.typing.NDArray[np.bool_]:
        """Which of these new names there is room for, the first ones first."""
        held, size, taken = _sizes(self.names), _sizes(names), self.introduced_by != _FREE
        used = np.bincount(self.introduced_by[taken], held[taken], senders.max() + 1)
        order = np.argsort(senders, kind="stable")
        before = size[order].cumsum() - size[order]
        ahead = np.empty_like(order)  # of each name, from the same sender
        ahead[order] = before - before[np.searchsorted(senders[order], senders[order])]
        fits: np.typing.NDArray[np.bool_] = used[senders] + ahead + size <= MAX_NAMES_FROM_ONE_SENSOR
        fits &= held.sum() + (size * fits).cumsum() <= MAX_NAMES
        return fits

    def _admit(self, names: list[str], senders: Ints) -> Ints:
        more = max(0, len(names) - int((self.introduced_by == _FREE).sum()))
        self.names += [""] * more
        self.introduced_by = np.r_[self.introduced_by, np.full(more, _FREE)]
        self.last_seen = np.r_[self.last_seen, np.zeros(more)]
        free = np.flatnonzero(self.introduced_by == _FREE)[: len(names)]
        self.introduced_by[free], self.last_seen[free] = senders, -np.inf
        for at, name in zip(free.tolist(), names, strict=True):
            self.names[at] = name
        if self.last_hashed is not None:
            self.latecomers.update(free.tolist())
        return free


def _sizes(names: list[str]) -> Ints:
    return -(-np.fromiter(map(len, names), np.int64, len(names)) // CHARACTERS_PER_NAME)


def _bucket(name: str) -> int:
    return int.from_bytes(hashlib.blake2s(name.encode(), digest_size=4).digest()) % BUCKETS
