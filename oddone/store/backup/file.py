"""A backup file: a magic line, then MessagePack frames, each after its length and CRC-32."""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, Literal

import msgspec

from oddone.store.connection import FORMAT_VERSION

_MAGIC = b"oddone backup\n"
_FRAME = struct.Struct("<II")

Kind = Literal["string", "hash", "list", "set", "zset"]


class BackupError(Exception):
    """The message says what to do."""


class Piece(msgspec.Struct, array_like=True):
    """All or part of a key's value, as the arguments of the command that adds it."""

    key: bytes
    kind: Kind
    items: list[bytes]
    expires_at: int = -1  # epoch milliseconds


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.write(_MAGIC)
        self._frame(FORMAT_VERSION)

    def add(self, piece: Piece) -> None:
        if piece.items:
            self._frame(piece)

    def mark(self) -> int:
        return self._file.tell()

    def rewind(self, mark: int) -> None:
        self._file.truncate(self._file.seek(mark))

    def finish(self) -> None:
        self._frame(None)

    def _frame(self, content: int | Piece | None) -> None:
        data = msgspec.msgpack.encode(content)
        self._file.writelines([_FRAME.pack(len(data), zlib.crc32(data)), data])


def read(file: IO[bytes]) -> Iterator[Piece]:
    """From the start. Raises `BackupError` on reaching any damage."""
    size = file.seek(0, 2)
    file.seek(0)
    if file.read(len(_MAGIC)) != _MAGIC:
        raise BackupError("the file is not an oddone backup")
    if (version := msgspec.msgpack.decode(_frame(file, size), type=int)) > FORMAT_VERSION:
        raise BackupError(f"the backup has format {version}, and this oddone knows up to {FORMAT_VERSION}; upgrade it")
    while piece := msgspec.msgpack.decode(_frame(file, size), type=Piece | None):
        yield piece


def _frame(file: IO[bytes], size: int) -> bytes:
    if len(head := file.read(_FRAME.size)) == _FRAME.size:
        length, checksum = _FRAME.unpack(head)
        if 0 < length <= size - file.tell() and zlib.crc32(data := file.read(length)) == checksum:
            return data
    raise BackupError("the backup is damaged or cut short; use another")
