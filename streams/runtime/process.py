"""Setting a process up for a long run, and ending it on a signal."""

import asyncio
import ctypes
import gc
import logging
import resource
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvloop

log = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_WANTED_OPEN_FILES = 1 << 16
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@contextmanager
def _tuned() -> Iterator[None]:
    """The process may be a user's program, so it gets its collector and its signals back."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _WANTED_OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _WANTED_OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    # A TLS connection barely uses its buffer of 256 KiB. Mapped on its own, the rest costs nothing.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 250_000)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    # A batch makes thousands of short-lived objects, and hardly any cycles.
    thresholds, handlers = gc.get_threshold(), {number: signal.getsignal(number) for number in _own_signals()}
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _own_signals() -> tuple[signal.Signals, ...]:
    return _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()


def run_until_stopped(work: Coroutine[Any, Any, None], stop: Callable[[], None]) -> None:
    """The first Ctrl-C or SIGTERM calls `stop`. A second ends the process at once, which loses nothing."""

    def on_signal() -> None:
        log.info("stopping; press Ctrl-C again to quit at once")
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        stop()

    async def main() -> None:
        for number in _own_signals():
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        await work

    with _tuned():
        uvloop.run(main())
