"""The embedded runtime: all stages in one process, on one RocksDB."""
