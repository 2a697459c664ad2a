"""One signal's counts over one span of time."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from oddone.sketch.archive import Archive
from oddone.sketch.cells import Block, concatenate, merge
from oddone.sketch.layout import Span

SHARD_ROWS = 4096  # rows stored together, so that no stored value is huge and one sensor can be read cheaply
_SMALL_RUN = 16_384  # cells that are cheaper to rewrite than to keep apart


class Series(NamedTuple):
    """Symbols and values under one signal name are compared apart."""

    signal: str
    numeric: bool


class Run(msgspec.Struct, array_like=True):
    """A sorted block, stored shard by shard."""

    number: int
    cells: int
    shards: list[int]

    def labels(self, only: int | None = None) -> list[str]:
        return [f"cells/{self.number}/{shard}" for shard in self.shards if only in (None, shard)]


class Pane(msgspec.Struct, array_like=True):
    """The sum of a few runs, each far smaller than the one before, so a late event never rewrites a large pane."""

    series: Series
    span: Span
    events: int = 0
    runs: list[Run] = []


class Panes(msgspec.Struct):
    """All of a fleet's panes."""

    all: list[Pane] = []
    runs_made: int = 0

    def add(self, archive: Archive, pane: Pane, block: Block) -> None:
        """Add a merged block to a pane."""
        pane.events += int(block.counts.sum())
        absorbed: list[Run] = []
        cells = len(block.row)
        while pane.runs and pane.runs[-1].cells <= max(2 * cells, _SMALL_RUN):
            absorbed.append(pane.runs.pop())
            cells += absorbed[-1].cells
        if absorbed:
            block = merge([block, *take(archive, absorbed)], numeric=pane.series.numeric)
        self.runs_made += 1
        shards = np.arange(block.row[0] // SHARD_ROWS, block.row[-1] // SHARD_ROWS + 2)
        cuts = pairwise(np.searchsorted(block.row, shards * SHARD_ROWS).tolist())
        parts = {shard: slice(*cut) for shard, cut in zip(shards.tolist(), cuts, strict=False) if cut[0] < cut[1]}
        pane.runs.append(run := Run(self.runs_made, len(block.row), list(parts)))
        for label, part in zip(run.labels(), parts.values(), strict=True):
            archive.put(label, block.take(part), new=True)


def take(archive: Archive, runs: Sequence[Run]) -> list[Block]:
    """Remove runs from the archive, and return their cells."""
    labels = [label for run in runs for label in run.labels()]
    blocks = list(archive.blocks(labels))
    for label in labels:
        archive.remove(label)
    return blocks


def read(archive: Archive, panes: Sequence[Pane], shard: int | None = None) -> Iterator[Block]:
    """Each pane's cells, of all rows or of one shard."""
    labels = [[label for run in pane.runs for label in run.labels(shard)] for pane in panes]
    blocks = archive.blocks([label for some in labels for label in some])
    for pane, some in zip(panes, labels, strict=True):
        parts = list(islice(blocks, len(some)))
        yield merge(parts, numeric=pane.series.numeric) if len(pane.runs) > 1 else concatenate(parts)
