"""The dedup stage: keeps the members of each digest in order, and tells them who has won."""

import heapq
import struct
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from streams.control import Control
from streams.records.copies import Membership, Verdict
from streams.stage import Conditions, Stage, Table
from streams.topics import Topic
from streams.urls.keys import url_key

MEMBER = b"m"  # digest, reversed URL
RANKING = b"R"  # digest, rank, URL: derived

_RANK = struct.Struct(">QQH")
_DIGEST_BYTES = 32
_URL_START = 1 + _DIGEST_BYTES + _RANK.size


def _descending(number: float) -> int:
    """The bits of a double that is not negative sort as its value does."""
    return (1 << 63) - int.from_bytes(struct.pack(">d", number))


def _ranking_key(member: Membership) -> bytes:
    rank = _RANK.pack(_descending(member.score), _descending(member.time), len(member.url))
    return RANKING + member.digest.encode() + rank + member.url.encode()


def _digest_in(key: bytes) -> str:
    return key[1 : 1 + _DIGEST_BYTES].decode()


def _urls(ranking: Iterator[bytes]) -> Iterator[str]:
    return (key[_URL_START:].decode() for key in ranking)


class Dedup(Stage):
    NAME = "dedup"
    INPUTS = (Topic.DIGESTS,)
    FACTS = {MEMBER: Membership}  # noqa: RUF012

    def __init__(self, table: Table, control: Control) -> None:
        super().__init__(table, control)
        self._moved: dict[str, set[bytes]] = {}

    def apply(self, key: bytes, fact: Any) -> None:
        moved = self._moved.setdefault(_digest_in(key), set())
        for member, value in ((self.table.fact(key, Membership), None), (fact, b"")):
            if member is not None and member.present:
                ranking_key = _ranking_key(member)
                self.table.derived[ranking_key] = value
                moved.add(ranking_key)
        self.table.put(key, fact)

    def settle(self) -> None:
        self._moved.clear()

    def step(self, records: Sequence[Any], conditions: Conditions) -> None:
        for member in records:
            self.apply_if_newer(MEMBER + member.digest.encode() + url_key(member.url), member)
        for digest, moved in self._moved.items():
            self._announce(digest, moved, to_all=False)
        self.settle()

    def take_over(self, unsent: Sequence[bytes], alone: bool) -> None:
        for digest in set(map(_digest_in, unsent)):
            self._announce(digest, set(), to_all=True)

    def _announce(self, digest: str, moved: set[bytes], to_all: bool) -> None:
        table = self.table
        arrived = sorted(key for key in moved if table.derived[key] is not None)

        def committed() -> Iterator[bytes]:
            return (key for key, _ in table.view.scan(RANKING + digest.encode()))

        def members() -> Iterator[str]:
            return _urls(heapq.merge(arrived, (key for key in committed() if key not in moved)))

        before = list(islice(_urls(committed()), 2))
        after = list(islice(members() if before else _urls(iter(arrived)), 2))
        if before and (to_all or (before[:1], len(before)) != (after[:1], len(after))):
            audience = members()
        else:
            audience = _urls(iter(arrived))
        for url in audience:
            table.send_to_host(
                Topic.DUPLICATES, url, Verdict(url, table.version, digest, after[0], len(after) > 1)
            )
