"""The digests by which dedup tells that two pages are copies."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping

# Nutch judges UTF-16 units, so characters beyond U+FFFF separate its tokens.
_TOKEN = re.compile(r"[^\W_\U00010000-\U0010ffff]{3,}")


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def bytes_signature(url: str, body: bytes) -> str:
    return _md5(body or url.encode())


def text_signature(title: str, text: bytes) -> str:
    return _md5(b"%b\n%b" % (title.encode(), text))


def list_signature(targets: Iterable[str], modified: Mapping[str, float]) -> str:
    """Neither the order of a list's entries nor the time that it was built is a change."""
    return _md5("\n".join(f"{target} {modified.get(target, 0.0)}" for target in sorted(targets)).encode())


def labelled_signature(signature: str, label: str) -> str:
    return _md5(f"{signature} {label}".encode())


def profile_signature(title: str, text: bytes) -> str:
    """Nutch's TextProfileSignature, except that pages with no token do not all share one digest."""
    profile = text_profile(f"{title} {text.decode()}")
    return _md5(profile.encode()) if profile else text_signature(title, text)


def text_profile(text: str) -> str:
    """List the frequent words with their counts rounded down, so that small edits change nothing."""
    counts = Counter(token[0].lower() for token in _TOKEN.finditer(text))
    top_count = max(counts.values(), default=0)
    step = max((top_count + 50) // 100, 2) if top_count > 1 else 1
    rounded = [(token, count - count % step) for token, count in counts.items() if count >= step]
    rounded.sort(key=lambda entry: (-entry[1], entry[0]))
    return "\n".join(f"{token} {count}" for token, count in rounded)
