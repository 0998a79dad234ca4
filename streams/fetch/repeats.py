"""Recognises a request that crawldb sent again only because the first answer had not reached it."""

from streams.records.fetching import FetchRequest

# An answer is remembered for one to two generations.
_GENERATION_SECONDS = 40.0
_GENERATION_SIZE = 200_000


class Repeats:
    def __init__(self, generation_size: int = _GENERATION_SIZE) -> None:
        self.in_flight: set[str] = set()
        self._generation_size = generation_size
        self._generation_began = 0.0
        # Leases by the URL's hash, so that long URLs cost no more than short ones.
        self._newer: dict[int, int] = {}
        self._older: dict[int, int] = {}

    def is_repeat(self, request: FetchRequest) -> bool:
        key = hash(request.url)
        lease = self._newer.get(key) or self._older.get(key)
        return (lease is not None and lease > request.last_lease) or request.url in self.in_flight

    def note_answer(self, url: str, lease: int) -> None:
        if len(self._newer) >= self._generation_size:
            self._older, self._newer = self._newer, {}
        self._newer[hash(url)] = lease

    def age(self, now: float) -> None:
        age = now - self._generation_began
        if age >= _GENERATION_SECONDS:
            self._older, self._newer = (self._newer if age < 2 * _GENERATION_SECONDS else {}), {}
            self._generation_began = now
