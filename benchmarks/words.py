"""Made-up words, of which a few are common and most are rare, as in a language."""

from itertools import accumulate
from random import Random
from string import ascii_lowercase

_VOCABULARY = 20_000


class Words:
    def __init__(self, random: Random, letters: str = ascii_lowercase) -> None:
        self._random = random
        self._vocabulary = [
            "".join(random.choices(letters, k=random.randint(2, 9))) for _ in range(_VOCABULARY)
        ]
        self._zipf = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def __call__(self, count: int, separator: str = " ") -> str:
        return separator.join(self._random.choices(self._vocabulary, cum_weights=self._zipf, k=count))
