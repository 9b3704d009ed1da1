"""Each module's `operations(size)` names the functions to be timed.

A function applies one operation to many different inputs and gives all the results, so no compiler can fold it away.
`size` is the length of each input, or scales the number of inputs where they have no length.
"""

from collections.abc import Callable
from random import Random

Operations = dict[str, Callable[[], object]]

ASCII = "abcdefghijklmnopqrstuvwxyz"
MIXED = "aeiostéüñßжыкл中文"


class Inputs:
    """Seeded, so that every interpreter gets the same."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.random = Random(size)
        # Fewer inputs where each is long.
        self.batch = range(4 + 800 // size)
        self.count = 100 + 5 * size

    def numbers(self, count: int, limit: int = 1_000_000) -> list[int]:
        return [self.random.randrange(1, limit) for _ in range(count)]

    def words(self, count: int, letters: str = ASCII) -> list[str]:
        return ["".join(self.random.choices(letters, k=self.random.randrange(3, 9))) for _ in range(count)]

    def scalars(self) -> list[int]:
        return self.numbers(self.count)

    def floats(self) -> list[float]:
        return [number / 977 for number in self.scalars()]

    def number_lists(self) -> list[list[int]]:
        return [self.numbers(self.size, 4 * self.size) for _ in self.batch]

    def word_lists(self, letters: str = ASCII) -> list[list[str]]:
        return [self.words(self.size, letters) for _ in self.batch]

    def sentences(self, letters: str = ASCII) -> list[str]:
        return [" ".join(self.words(self.size // 2, letters)) for _ in self.batch]

    def records(self) -> list[list[dict[str, object]]]:
        return [
            [{"id": n, "name": word, "score": n / 8, "tags": [word[:2], None, True]} for n, word in enumerate(words)]
            for words in (self.words(self.size // 4) for _ in self.batch)
        ]
