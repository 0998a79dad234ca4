"""RocksDB, as both runtimes use it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rocksdict import (
    AccessType,
    BlockBasedOptions,
    Cache,
    DBCompressionType,
    Options,
    Rdict,
    ReadOptions,
    WriteBatch,
)

from streams.config import MEBIBYTE
from streams.errors import CrawlError

Rows = Iterable[tuple[bytes, bytes | None]]

DEFAULT_FAMILY = "default"


@cache
def _block_cache() -> Cache:
    return Cache(128 * MEBIBYTE)


def _options(write_buffer_bytes: int) -> Options:
    blocks = BlockBasedOptions()
    blocks.set_block_cache(_block_cache())
    blocks.set_bloom_filter(10, False)
    options = Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.create_if_missing(True)
    options.create_missing_column_families(True)
    options.set_compression_type(DBCompressionType.lz4())
    options.set_write_buffer_size(write_buffer_bytes)
    options.set_max_total_wal_size(4 * write_buffer_bytes)
    options.set_keep_log_file_num(2)
    # Most lookups are for URLs that were never seen.
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    return options


def _end_of(prefix: bytes) -> bytes:
    """The first key past all that have the prefix."""
    stem = prefix.rstrip(b"\xff")
    return stem[:-1] + bytes([stem[-1] + 1])


class RocksView:
    def __init__(self, family: Rdict) -> None:
        self._family = family
        self.get: Any = family.get

    def scan(self, prefix: bytes, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        # Without the bound, RocksDB would walk over every deleted key that follows the range.
        # rocksdict only borrows the bound's bytes, so this frame must hold them while it iterates.
        bounds, end = ReadOptions(), _end_of(prefix)
        bounds.set_iterate_upper_bound(end)
        rows: Any = self._family.items(from_key=max(prefix, start), read_opt=bounds)
        yield from rows

    def close(self) -> None:
        self._family.close()


class Database:
    def __init__(
        self,
        path: Path,
        families: Sequence[str],
        *,
        write_buffer_bytes: int = 32 * MEBIBYTE,
        read_only: bool = False,
    ) -> None:
        self._path = path
        options = _options(write_buffer_bytes)
        access = AccessType.read_only(False) if read_only else AccessType.read_write()
        try:
            self._db = Rdict(str(path), options, dict.fromkeys(families, options), access)
        except Exception as error:  # rocksdict raises nothing narrower.
            raise CrawlError(f"cannot open the state in {path}: {error}") from error
        self._handles = {name: self._db.get_column_family_handle(name) for name in families}
        self.views = {name: RocksView(self._db.get_column_family(name)) for name in families}

    def write(self, rows: Mapping[str, Rows]) -> None:
        """Write all the rows or none. A value of None deletes."""
        batch = WriteBatch(raw_mode=True)
        for family, changes in rows.items():
            batch.set_default_column_family(self._handles[family])
            put, delete = batch.put, batch.delete
            for key, value in changes:
                if value is None:
                    delete(key)
                else:
                    put(key, value)
        try:
            self._db.write(batch)
        except Exception as error:
            raise CrawlError(f"cannot write the state in {self._path}: {error}") from error

    def close(self) -> None:
        """Flushes, so that the next reader has no log to replay."""
        self._handles.clear()
        parts: list[RocksView | Rdict] = [*self.views.values(), self._db]
        for part in parts:
            # Nothing is lost if the flush fails, and a read-only database refuses it.
            with suppress(Exception):
                part.close()
