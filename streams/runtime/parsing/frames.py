"""What a pool and its children say to each other: MessagePack, each message preceded by its length.

The pool sends the settings, then pages. A child answers the settings with "" or with why it cannot start,
and each page with its result.
"""

from struct import Struct

from msgspec.msgpack import Encoder

LENGTH = Struct("<I")

_encode_into = Encoder().encode_into


def append_frame(buffer: bytearray, message: object) -> None:
    start = len(buffer)
    _encode_into(message, buffer, start + LENGTH.size)
    LENGTH.pack_into(buffer, start, len(buffer) - start - LENGTH.size)


def take_frames(buffer: bytearray) -> list[bytearray]:
    """Remove the whole frames from the front of the buffer."""
    frames = []
    start = 0
    while (body := start + LENGTH.size) <= len(buffer):
        end = body + LENGTH.unpack_from(buffer, start)[0]
        if end > len(buffer):
            break
        frames.append(buffer[body:end])
        start = end
    del buffer[:start]
    return frames
