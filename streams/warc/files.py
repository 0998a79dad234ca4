"""WARC files on disk. A file's writer holds a lock on it, which the system frees when the writer dies."""

import fcntl
import os
import secrets
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

_OPEN = ".open"
_READ_BYTES = 1 << 14  # gzip expands this to 17 MB at most.


class OpenFile:
    """Takes whole records. After any failure it still ends at the end of one."""

    def __init__(self, folder: Path) -> None:
        while True:
            self.name = f"streamcrawl-{datetime.now(UTC):%Y%m%d%H%M%S%f}-{secrets.token_hex(4)}.warc.gz"
            self._path = folder / (self.name + _OPEN)
            self._file = self._path.open("xb", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            # Before the lock was taken, another writer may have removed the file as an empty leftover.
            if self._path.exists():
                break
            self._file.close()
        self.size = self._synced_size = 0
        _sync_folder(folder)

    def append(self, record: bytes) -> None:
        rest = memoryview(record)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except BaseException:
            self._file.seek(self.size)
            self._file.truncate()
            raise
        self.size += len(record)

    def sync(self) -> None:
        if self._synced_size < self.size:
            os.fsync(self._file.fileno())
            self._synced_size = self.size

    def complete(self) -> None:
        with self._file:
            _complete(self._file, self._path, self.size)


def complete_abandoned(folder: Path) -> None:
    """Cut the files of dead writers back to their last whole record, and give them their final names."""
    for path in folder.glob(f"streamcrawl-*.warc.gz{_OPEN}"):
        # These mean that the file's writer lives, has just finished, or is another user.
        with suppress(BlockingIOError, FileNotFoundError, PermissionError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.exists():
                _complete(file, path, _whole_length(file))


def _complete(file: BinaryIO, path: Path, length: int) -> None:
    if not length:
        path.unlink()
        return
    file.truncate(length)
    os.fsync(file.fileno())
    path.rename(path.with_suffix(""))
    _sync_folder(path.parent)


def _whole_length(file: BinaryIO) -> int:
    """Where the last sound gzip member ends. Each member is one record, with its own checksum."""
    length = 0
    member = zlib.decompressobj(16 + zlib.MAX_WBITS)
    with suppress(zlib.error):
        while data := member.unused_data or file.read(_READ_BYTES):
            if member.eof:
                member = zlib.decompressobj(16 + zlib.MAX_WBITS)
            member.decompress(data)
            if member.eof:
                length = file.tell() - len(member.unused_data)
    return length


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems cannot sync a folder.
        with suppress(OSError):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
