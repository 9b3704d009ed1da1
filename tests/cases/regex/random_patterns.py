"""Seeded random patterns match exactly where CPython's do, groups included."""
import _random
import re

generator = _random.Random(2024)
ATOMS = r"a b ab abc é . [ab] [^a] \w \W \s ^ $ \b \B \Z K [é-ſ€] \1 (?<=a) (?<!é) (?:)".split()
REPEATS = [count + greed for count in ("*", "+", "?", "{2}", "{1,2}", "{2,}") for greed in ("", "", "?", "+")]
SHAPES = "%s%s %s%s %s%s (?:%s|%s) (%s)%s (?=%s)%s (?!%s)%s (?>%s)%s (?(1)%s|%s)".split()


def pick(options):
    return options[generator.getrandbits(16) % len(options)]


def pattern(depth):
    if depth <= 0:
        return pick(ATOMS)
    if pick([True, False, False]):
        return pick(["(?:%s)", "(%s)"]) % pattern(depth - 1) + pick(REPEATS)
    return pick(SHAPES) % (pattern(depth - 1), pattern(depth - 2))


for _ in range(150):
    source, flags = pattern(pick([1, 2, 3])), pick([0, 0, re.I, re.M, re.A])
    try:
        compiled = re.compile(source, flags)
    except re.error:
        continue
    total = 0
    for _ in range(10):
        subject = "".join(pick("aaabbbc \nAé€k\u212a") for _ in range(pick(range(9))))
        for found in *compiled.finditer(subject), compiled.fullmatch(subject):
            total = hash((total, found.regs, found.lastindex or 0) if found else (total,))
    print(source, total % 100_000)
