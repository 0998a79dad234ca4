"""Page text is compressed once, by the parser, and stays opaque until it is read."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def pack_text(utf8: bytes) -> bytes:
    return zstd.compress(utf8, level=1)


def unpack_text(packed: bytes) -> str:
    return zstd.decompress(packed).decode()
