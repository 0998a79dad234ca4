"""The version of stored state. What has another version is refused before anything is written to it."""

import os
from pathlib import Path

from streams.errors import CrawlError

STATE_FORMAT = 1
"""Covers keys, derived rows and the framing of changelogs. Facts name their own schema."""

_MARKER = "FORMAT"


def _description(kind: str) -> str:
    return f"streamcrawl {kind}, format {STATE_FORMAT}"


def is_marked(folder: Path, kind: str) -> bool:
    """Raises if the folder is marked as anything else."""
    try:
        with (folder / _MARKER).open(errors="replace") as marker:
            found = marker.read(80).strip()
    except (FileNotFoundError, NotADirectoryError):
        return False
    if found != _description(kind):
        raise CrawlError(f"{folder} holds {found!r}, but this version reads {_description(kind)!r}")
    return True


def mark(folder: Path, kind: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{_MARKER}.{os.getpid()}"
    with draft.open("w") as file:
        file.write(f"{_description(kind)}\n")
        # An empty marker after a power cut would lock the folder for good.
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / _MARKER)


def claim(folder: Path, kind: str) -> None:
    """Mark a new or empty folder, or check one that is in use."""
    if is_marked(folder, kind):
        return
    if any(not path.name.startswith(f".{_MARKER}.") for path in folder.glob("*")):
        raise CrawlError(f"{folder} is not a streamcrawl {kind}: it has files, but no {_MARKER}")
    mark(folder, kind)
