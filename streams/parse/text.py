"""Tidies text: single spaces between words, and no control characters or lone surrogates."""

import re

_ASCII = bytes(range(128))
_ASCII_BLANKS = bytes(range(32)) + b"\x7f"
_BLANKS_TO_SPACES = bytes.maketrans(_ASCII_BLANKS, b" " * len(_ASCII_BLANKS))
# C1 controls, Unicode's spaces, and the non-characters that XML cannot carry.
_WIDE_BLANK = re.compile("[\x80-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufffe\uffff]")
_SPACE_RUN = re.compile(b"  +")


def tidy_utf8(text: str, max_bytes: int) -> bytes:
    """Tidy a text of any length, with no work in Python for each word."""
    utf8 = text.replace("\xa0", " ").encode(errors="replace")
    if not text.isascii():
        # Searching only the characters beyond ASCII is several times faster than searching them all.
        for blank in set(_WIDE_BLANK.findall(utf8.translate(None, _ASCII).decode())):
            utf8 = utf8.replace(blank.encode(), b" ")
    utf8 = _SPACE_RUN.sub(b" ", utf8.translate(_BLANKS_TO_SPACES)).strip()
    if len(utf8) > max_bytes:
        return utf8[:max_bytes].decode(errors="ignore").rstrip().encode()
    return utf8


def tidy_line(text: str, max_length: int) -> str:
    """Tidy a title, an anchor or the like."""
    if len(text) <= max_length:
        line = " ".join(text.split())
        if line.isprintable():
            return line
    return tidy_utf8(text, 4 * max_length).decode()[:max_length].rstrip()
