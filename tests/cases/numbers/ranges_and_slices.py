"""A range behaves as the list of its numbers does, however big they are."""

for base in 0, 2**62 - 3, 2**63 - 3, -(2**63) - 3, 10**30:
    for numbers in range(base, base + 9), range(base + 9, base, -2), range(base, base - 1):
        items = list(numbers)
        assert len(numbers) == len(items) and list(reversed(numbers)) == items[::-1]
        assert [numbers[i] for i in range(-len(items), len(items))] == items * 2
        assert [n for n in range(base - 2, base + 12) if n in numbers] == sorted(items)
        assert [numbers.index(n) for n in items] == list(range(len(items)))
        for cut in slice(None, None, -1), slice(2, -2), slice(-10**20, 10**20, 3):
            assert list(numbers[cut]) == items[cut]
        print(numbers, numbers[1::2], iter(numbers).__reduce__()[1])

print(range(0) == range(5, 2), range(1, 2, 5) == range(1, 3, 9), hash(range(0, 3, 2)) == hash(range(0, 4, 2)))
print(2.0 in range(3), range(3).count(True), slice(None, None, -2).indices(10**20), slice(1, 2) < slice(1, 3))
print({slice(1): "hashable"}[slice(None, 1, None)])

for index in (-1, -4, -5, 3, 4):
    try:
        print(range(10, 0, -3)[index])
    except IndexError as error:
        print(error)
