"""A fleet's stored objects, by label: decoded when first read, and encoded only when the changes are saved.

Every object is zstd-compressed, behind its plain length as 8 little-endian bytes. A block is three delta-coded
integer columns, laid out byte plane by byte plane. A table is an Arrow IPC stream. Anything else is MessagePack.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
import pyarrow as pa

from oddone.sketch.cells import Block
from oddone.stats.samples import Ints

T = TypeVar("T")
Fetch = Callable[[Sequence[str]], Sequence[bytes | None]]

_FETCH_AT_ONCE = 64


class Archive:
    """With no `fetch` it starts empty and lives in memory, which is how `scan` uses it."""

    def __init__(self, fetch: Fetch = lambda labels: [None] * len(labels)) -> None:
        self._fetch = fetch
        self._objects: dict[str, Any] = {}
        self._changed: set[str] = set()
        self._new: set[str] = set()

    def get(self, label: str, kind: type[T]) -> T | None:
        """The object under `label`. After changing it, `put` it back."""
        if label not in self._objects:
            (stored,) = self._fetch([label])
            self._objects[label] = stored and decode(stored, kind)
        found: T | None = self._objects[label]
        return found

    def blocks(self, labels: Sequence[str]) -> Iterator[Block]:
        """Blocks are the bulk of a fleet, so those read from the store are not kept."""
        for start in range(0, len(labels), _FETCH_AT_ONCE):
            some = labels[start : start + _FETCH_AT_ONCE]
            missing = [label for label in some if label not in self._objects]
            stored = dict(zip(missing, self._fetch(missing), strict=True)) if missing else {}
            for label in some:
                yield decode(found, Block) if (found := stored.get(label)) else self._objects[label]

    def put(self, label: str, value: object, *, new: bool = False) -> None:
        """`new` promises that the label was never stored, so removing it again leaves no trace."""
        self._objects[label] = value
        self._changed.add(label)
        if new:
            self._new.add(label)

    def remove(self, label: str) -> None:
        if label in self._new:
            del self._objects[label]
            self._new.remove(label)
            self._changed.remove(label)
        else:
            self.put(label, None)

    def changes(self) -> dict[str, bytes | None]:
        """What to store, with None for what to delete."""
        objects = {label: self._objects[label] for label in self._changed}
        return {label: None if value is None else encode(value) for label, value in objects.items()}


def encode(value: object) -> bytes:
    if isinstance(value, Block):
        columns = np.diff(value.row, prepend=0), np.diff(value.code, prepend=0), value.counts
        value = [len(value.row), *map(_planes, columns)]
    if isinstance(value, pa.Table):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, value.schema) as writer:
            writer.write_table(value)
        plain = sink.getvalue()
    else:
        plain = msgspec.msgpack.encode(value, enc_hook=_pack_array)
    return len(plain).to_bytes(8, "little") + bytes(pa.Codec("zstd", 1).compress(plain))


def decode(stored: bytes, kind: type[T]) -> T:
    plain = pa.Codec("zstd").decompress(memoryview(stored)[8:], int.from_bytes(stored[:8], "little"))
    value: Any
    if kind is Block:
        size, *planes = msgspec.msgpack.decode(plain, type=tuple[int, memoryview, memoryview, memoryview])
        row, code, counts = (_numbers(column, size) for column in planes)
        value = Block(row.cumsum(), code.cumsum(), counts)
    elif kind is pa.Table:
        value = pa.ipc.open_stream(plain).read_all()
    else:
        value = msgspec.msgpack.decode(plain, type=kind, dec_hook=_unpack_array)
    return value  # type: ignore[no-any-return]


def _planes(numbers: Ints) -> bytes:
    """All the lowest bytes, then all the next ones, in the narrowest signed type that holds the numbers."""
    kind = np.min_scalar_type(min(int(numbers.min()), ~int(numbers.max()), -1))
    return numbers.astype(f"<i{kind.itemsize}").view(np.uint8).reshape(len(numbers), -1).T.tobytes()


def _numbers(planes: memoryview, size: int) -> Ints:
    rows = np.frombuffer(planes, np.uint8).reshape(-1, size)
    return np.stack(list(rows), axis=1).view(f"<i{len(rows)}").ravel().astype(np.int64)


def _pack_array(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(type(value))


def _unpack_array(kind: type, value: Any) -> object:
    if (get_origin(kind) or kind) is not np.ndarray:
        raise NotImplementedError(kind)
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape).copy()
