"""Reads the files of a `conf/` folder."""

import codecs
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

from streams.config import MEBIBYTE
from streams.errors import UsageError

_LARGEST_FILE = 16 * MEBIBYTE


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _LARGEST_FILE:
        raise UsageError(f"{path}: a configuration file may hold {_LARGEST_FILE // MEBIBYTE} MiB at most")
    return data.removeprefix(codecs.BOM_UTF8)


def read_entries(path: Path) -> list[str]:
    """The lines of a list, without blank ones and comments."""
    try:
        lines = map(str.strip, _read_bytes(path).decode().splitlines())
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return [line for line in lines if line and not line.startswith("#")]


def read_xml(path: Path) -> Element:
    """Tags lose their namespace. The parser loads no external entity, and bounds internal ones."""
    data = _read_bytes(path)
    document = data.lstrip()
    try:
        root = ElementTree.fromstring(document)
    except ElementTree.ParseError as error:
        line = error.position[0] + data.count(b"\n", 0, len(data) - len(document))
        raise UsageError(f"{path}, line {line}: not well-formed XML: {ErrorString(error.code)}") from None
    except (LookupError, ValueError):
        raise UsageError(f"{path} declares an encoding that cannot be read; save it as UTF-8") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root
