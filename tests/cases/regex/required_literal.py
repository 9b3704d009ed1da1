"""A search skips ahead to a literal only when every match must have it."""

import random
import re
import zlib

chance = random.Random(2)
PARTS = [
    *["a", "ab", "abc", "é", "éab", ".", "[^a]", r"\w+", ".*?", "b{1,3}", "^", "$", r"\b", "[A-b]", r"[\W\d]"],
    *["(abc|b)", "(?:abc)?", "(?:ab)*", "(?:abc)+", "(?=abc)", "(?!abc)", "(?<=ab)", "(?>abc|a)", r"(.)\1", "(a)?(?(1)bcb|c)"],
]
subjects = ["".join(chance.choices(["a", "b", "c", "é", "abc", "\n", "A", "1"], k=n)) for n in (0, 2, 5, 9, 20, 60)]
for flags in re.NOFLAG, re.MULTILINE, re.IGNORECASE, re.ASCII | re.IGNORECASE:
    spans = []
    for _ in range(250):
        pattern = re.compile("".join(chance.choices(PARTS, k=chance.randrange(1, 5))), flags)
        spans.append([[match.regs for match in pattern.finditer(subject)] for subject in subjects])
    print(flags, zlib.crc32(repr(spans).encode()))
