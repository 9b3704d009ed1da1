"""Inlined and compiled frames count towards the recursion limit, one each."""

import sys


class Level:
    def below(self):
        level = Level()
        level.number = same(self.number + 1)
        return level


def same(value):
    return value


def descend(level, bottom):
    deepest[0] = level.number
    if level.number < bottom:
        descend(level.below(), bottom)


def count(n):
    return n and 1 + count(n - 1)


deepest, top = [0], Level()
top.number = 0
for _ in range(10_000):
    descend(top, 30)
    count(30)

for limit in 50, 51, 52, 200, 1000:
    sys.setrecursionlimit(limit)
    try:
        descend(top, 10**6)
    except RecursionError as error:
        entry, names = error.__traceback__, []
        while entry:
            names.append(entry.tb_frame.f_code.co_name)
            entry = entry.tb_next
        print(limit, deepest, len(names), names[-3:])

# The machine's own stack is no limit.
sys.setrecursionlimit(300_000)
print(count(250_000))
