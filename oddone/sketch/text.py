"""Text columns as numbers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddone.sketch.layout import distinct
from oddone.stats.samples import Ints


@dataclass(frozen=True)
class Texts:
    """Event i has the text `names[index[i]]`. Every name is used."""

    names: list[str]
    index: Ints

    @classmethod
    def of(cls, column: pa.ChunkedArray, missing: str = "") -> "Texts":
        encoded = column.dictionary_encode().combine_chunks()
        names = [*encoded.dictionary.to_pylist(), missing]
        if encoded.null_count and missing in names[:-1]:
            names.pop()
        index = encoded.indices.fill_null(names.index(missing)) if encoded.null_count else encoded.indices
        return cls._used(names, index.to_numpy().astype(np.int64))

    def take(self, events: Ints) -> "Texts":
        return self._used(self.names, self.index[events])

    @classmethod
    def _used(cls, names: list[str], index: Ints) -> "Texts":
        used, index = distinct(index)
        return cls([names[position] for position in used.tolist()], index)
