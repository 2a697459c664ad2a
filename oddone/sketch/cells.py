"""Sparse (row, code) counts, and how numbers become codes.

A number's code is its float64 bits with the last `shift` bits replaced by a single 1 and zeros, so one integer names
both an interval and its width. Each row uses the finest shift at which it has at most `VALUE_CELLS` cells. That
depends only on the set of values in the row, so merging in any order gives the same cells. Because the limit is on
occupied cells and not on their range, 101,325 +/- 5 and a spike of 1e9 are both kept.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oddone.stats.samples import Floats, Ints
from oddone.stats.sorting import order_within_rows, stable_order

VALUE_CELLS = 256
_IN_CACHE = 2**15  # cells whose temporary arrays stay in the processor's cache


class Block(NamedTuple):
    """Parallel arrays of cells. `merge` leaves them sorted by row and code, with no cell twice."""

    row: Ints
    code: Ints
    counts: Ints

    def take(self, index: "Ints | np.typing.NDArray[np.bool_] | slice") -> "Block":
        return Block(self.row[index], self.code[index], self.counts[index])


EMPTY = Block(*np.empty((3, 0), np.int64))


def value_codes(values: Floats) -> Ints:
    """The finest cell of each finite value."""
    return (values + 0.0).view(np.int64) | 1  # adding zero turns -0.0 into 0.0


def value_bounds(code: Ints) -> tuple[Floats, Floats]:
    """The lowest and highest value of each cell. They are equal for a cell that has never been widened."""
    low, high = np.empty((2, len(code)))
    for start in range(0, len(code), _IN_CACHE):
        some = slice(start, start + _IN_CACHE)
        half = code[some] & -code[some]
        near, far = (code[some] - half).view(np.float64), ((code[some] + half - 1) & ~1).view(np.float64)
        far = np.where(np.isfinite(far), far, np.copysign(np.finfo(float).max, near))  # a top cell takes in NaN's bits
        np.minimum(near, far, out=low[some])
        np.maximum(near, far, out=high[some])
    return low, high


def concatenate(blocks: Sequence[Block]) -> Block:
    return blocks[0] if len(blocks) == 1 else Block(*map(np.concatenate, zip(EMPTY, *blocks, strict=True)))


def merge(blocks: Sequence[Block], *, numeric: bool) -> Block:
    """Add blocks up, widening the cells of numeric rows that would have too many."""
    if not (blocks := [block for block in blocks if len(block.row)]):
        return EMPTY
    if not numeric:
        return _add_symbols(concatenate(blocks))
    return concatenate([_add_values(cells) for cells in _few_rows_at_a_time(blocks)])


def _few_rows_at_a_time(blocks: Sequence[Block]) -> Iterator[Block]:
    if sum(len(block.row) for block in blocks) <= 2 * _IN_CACHE:
        yield concatenate(blocks)
        return
    blocks = [b.take(stable_order(b.row)) if (b.row[1:] < b.row[:-1]).any() else b for b in blocks]
    sample = np.sort(np.concatenate([block.row[:: _IN_CACHE // 64] for block in blocks]))
    firsts = np.unique(sample[::64])
    cuts = [pairwise([*np.searchsorted(block.row, firsts).tolist(), len(block.row)]) for block in blocks]
    for spans in zip(*cuts, strict=True):
        yield concatenate([b.take(slice(*span)) for b, span in zip(blocks, spans, strict=True) if span[0] < span[1]])


def _add_values(cells: Block) -> Block:
    return _add_runs(_widen(cells.take(order_within_rows(cells.row, cells.code))))


def _add_symbols(cells: Block) -> Block:
    code_bits, count_bits = int(cells.code.max()).bit_length(), int(cells.counts.max()).bit_length()
    key = cells.row << code_bits | cells.code
    if int(key.max()).bit_length() + count_bits > 63:
        return _add_runs(cells.take(np.argsort(key)))
    key <<= count_bits
    key |= cells.counts
    key.sort()
    totals = (key & ((1 << count_bits) - 1)).cumsum()
    key >>= count_bits
    last = np.flatnonzero(np.r_[key[1:] != key[:-1], True])
    key = key[last]
    return Block(key >> code_bits, key & ((1 << code_bits) - 1), np.diff(totals[last], prepend=0))


def _add_runs(cells: Block) -> Block:
    last = np.flatnonzero(np.r_[(cells.row[1:] != cells.row[:-1]) | (cells.code[1:] != cells.code[:-1]), True])
    return Block(cells.row[last], cells.code[last], np.diff(cells.counts.cumsum()[last], prepend=0))


def _widen(cells: Block) -> Block:
    """Give all cells of a row one width: no finer than its widest, and wide enough to fit. Input is sorted."""
    first = np.flatnonzero(np.r_[True, cells.row[1:] != cells.row[:-1]])
    sizes = np.diff(first, append=len(cells.row))
    half = np.maximum.reduceat(cells.code & -cells.code, first)
    if (crowded := sizes > VALUE_CELLS).any():
        # Neighbours share a cell once the shift covers the highest bit in which they differ.
        code, lengths = cells.code[np.repeat(crowded, sizes)], sizes[crowded]
        differ = (code ^ np.roll(code, 1)).view(np.uint64)
        differ[np.cumsum(lengths) - lengths] = 0
        height = np.frexp((differ & ~(differ >> np.uint64(1))).astype(np.float64))[1]
        heights = np.bincount(np.repeat(np.arange(len(lengths)) * 65, lengths) + height, minlength=65 * len(lengths))
        gaps_left = lengths[:, None] - heights.reshape(-1, 65).cumsum(axis=1)
        shift = (gaps_left < VALUE_CELLS).argmax(axis=1).clip(1, 62)
        half[crowded] = np.maximum(half[crowded], 1 << (shift - 1))
    half = np.repeat(half, sizes)
    return Block(cells.row, cells.code & ~(2 * half - 1) | half, cells.counts)
