"""The records that settle which of several copies is indexed."""

from msgspec import Struct


class Membership(Struct):
    """A page joins or leaves the group of a digest."""

    url: str
    version: int
    digest: str
    present: bool
    score: float = 0.0
    time: float = 0.0


class Verdict(Struct):
    """Dedup tells a member who has won its group."""

    url: str
    version: int
    digest: str
    winner: str
    contested: bool


class CanonicalReply(Struct):
    """A page learns whether the target of its rel=canonical can stand in for it."""

    url: str
    version: int
    target: str
    chain: list[str]
