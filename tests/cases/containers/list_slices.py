# Reading, assigning and deleting every kind of slice.
bounds, trail = (None, -9, -3, -1, 0, 1, 4, 9), 0
for size in 0, 1, 6:
    for part in (slice(a, b, c) for a in bounds for b in bounds for c in (None, -1, 2, -3, 2**70)):
        items = list(range(size))
        assert tuple(items[part]) == tuple(items)[part] == tuple(range(size)[part])
        results = [items[:], items[:], items[:]]
        del results[0][part]
        results[1][part] = [-n for n in items[part]]
        try:
            results[2][part] = results[2]
        except ValueError as error:
            results[2] = str(error).encode()
        trail = hash((trail, *map(tuple, results)))
    print(size, trail)
