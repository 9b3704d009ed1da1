# The sort asks the comparisons that CPython asks, in its order, and is stable on every path.
def numbers(seed):
    while True:
        seed = (seed * 1103515245 + 12345) % 2**31
        yield seed >> 8


draw = numbers(1).__next__


class Key:
    trail = 0

    def __init__(self, value, place):
        self.value, self.place = value, place

    def __lt__(self, other):
        Key.trail = hash((Key.trail, self.place, other.place))
        return self.value < other.value


def shapes(size):
    yield [draw() % 1000 for _ in range(size)]
    yield [draw() % 3 for _ in range(size)]
    yield [(size - n) // 3 for n in range(size)]
    yield [n % 97 + (draw() % 50 == 0) * 40 for n in range(size)]
    yield [n // 20 * 7 % 31 * 20 + n % 20 for n in range(size)]


for size in 0, 1, 2, 7, 63, 64, 65, 300, 1500:
    for values in shapes(size):
        for reverse in False, True:
            keys = sorted(map(Key, values, range(size)), reverse=reverse)
            places = [key.place for key in keys]
            for make in int, float, "item {:012}".format, lambda n: (n // 9, n % 9), lambda n: n + 2**70:
                assert sorted(range(size), key=lambda at: make(values[at]), reverse=reverse) == places
            assert sorted(values, reverse=reverse) == [key.value for key in keys]
    print(size, Key.trail)

nan = float("nan")
print(sorted([3.0, nan, 1.0, 2.0, nan, 0.5]), sorted([0.0, -0.0, 0, -1e300, 2**53 + 1, 2.0**53, False]))
print(sorted(["b", "a\0", "a", "", "é", "\U0001f600", "\udc80", "abcdefghz", "abcdefgha"]).__repr__().encode("ascii", "backslashreplace"))
items = [3, 1, 2]
try:
    items.sort(key=lambda n: items.append(n) or n)
except ValueError as error:
    print(error, items)
