"""Times one group of operations for tools/wide: measure.py GROUP PATTERN SECONDS.

It prints, as JSON, the time of one run of each operation whose name matches, and a digest of its result.
"""

import json
import re
import sys
from binascii import crc32
from collections.abc import Callable
from importlib import import_module
from time import process_time

SIZES = {"small": 8, "large": 1000}
SAMPLES = 8


def sample(operation: Callable[[], object], runs: int) -> float:
    start = process_time()
    for _ in range(runs):
        operation()
    return max(process_time() - start, 1e-7) / runs


def measure(operation: Callable[[], object], seconds: float) -> tuple[float, int]:
    first = ascii(operation())
    runs = max(1, int(seconds / SAMPLES / sample(operation, 1)))
    best = min(sample(operation, runs) for _ in range(SAMPLES))
    # The last result comes from warm caches and compiled code.
    return best, crc32((first + ascii(operation())).encode())


def main(group: str, pattern: str, seconds: str) -> None:
    sys.set_int_max_str_digits(0)
    timings = {}
    for label, size in SIZES.items():
        for name, operation in import_module(f"operations.{group}").operations(size).items():
            if re.search(pattern, f"{name} ({label})"):
                timings[f"{name} ({label})"] = measure(operation, float(seconds))
    print(json.dumps(timings))


if __name__ == "__main__":
    main(*sys.argv[1:])
