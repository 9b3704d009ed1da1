# Loops that unpack pairs or slice in place, with every kind of source at the same site.
from collections import OrderedDict


class Noisy:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        print("del", self.name)

    def __repr__(self):
        return self.name


class Backwards(enumerate):
    def __next__(self):
        return super().__next__()[::-1]


def pairs(source, after=lambda: None):
    seen = []
    try:
        for first, second in source:
            seen.append(f"{first}:{second}")
            after()
    except Exception as error:
        seen.append(repr(error))
    print(*seen)


def singles(source):
    print([item for item in source])


holed = dict.fromkeys(range(6), "v")
del holed[0], holed[3]
shared, rest = iter(range(7)), iter([1, 2, 3, 4])
for _ in range(2):
    pairs(holed.items())
    pairs(reversed(holed.items()))
    pairs(OrderedDict(holed).items())
    pairs(enumerate([5, 6, 7], 2**62 - 2))
    pairs(enumerate("abc"))
    pairs(Backwards("abc"))
    pairs(zip(shared, shared))
    pairs(zip(rest, (8, 9)))
    pairs(zip([1, 2], range(3), strict=True))
    pairs(zip([1], [2], [3]))
    pairs({(1, 2): 3, (4, 5): 6})
    for source in holed, holed.values(), reversed(holed), holed.items(), {1, 2, 3}, holed.keys():
        singles(source)
pairs(holed.items(), holed.popitem)
pairs(enumerate(Noisy(name) for name in "xyz"), lambda: print("body"))


def replace(items):
    first, second = Noisy("first"), Noisy("second")
    first, second = items
    print("replaced")
    items, first = items
    return items, first


print(replace([1, 2]))

for size in 3, 40:
    for fill in 0, "s":
        for start, stop in (0, 0), (1, 2), (1, None), (-2, 1), (None, None):
            for new in [], (1.5,), [7] * 2, list(range(20)), ["t"] * 20:
                items = [fill, *range(size)]
                expected = items[:start or 0] + list(new) + items[start or 0:][len(items[start:stop]):]
                items[start:stop] = new
                assert items == expected, (items, expected)
print("abcdef"[1:-2], "abc"[5:], (1, 2, 3)[::-2], [1, 2, 3][True:])
