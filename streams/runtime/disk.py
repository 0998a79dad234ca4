"""Fetching pauses before the disk fills, and goes on when there is room again."""

import logging
import shutil
import time
from pathlib import Path

from streams.config import MEBIBYTE, DiskConfig

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1.0


class DiskWatch:
    def __init__(self, folder: Path, config: DiskConfig) -> None:
        self._folder = folder
        self._config = config
        self._checked_at = -_CHECK_SECONDS
        self._is_low = False

    @property
    def is_low(self) -> bool:
        if time.monotonic() - self._checked_at >= _CHECK_SECONDS:
            self._checked_at = time.monotonic()
            free = shutil.disk_usage(self._folder).free
            was_low, self._is_low = self._is_low, free < self._config.min_free_bytes
            if self._is_low and not was_low:
                log.warning(
                    "pausing: %s has %d MiB free, less than disk.min_free_bytes",
                    self._folder,
                    free // MEBIBYTE,
                )
            elif was_low and not self._is_low:
                log.info("going on: %s has room again", self._folder)
        return self._is_low
