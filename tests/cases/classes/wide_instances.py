"""The `__dict__` of an instance with many attributes is its own, and can be searched and changed."""


class Wide:
    def __init__(self, count, base):
        for index in range(count):
            setattr(self, f"a{index}", base + index)


for count in 8, 9, 12, 30, 70:
    first, second = vars(Wide(count, 0)), vars(Wide(count, 100))
    del first["a3"]
    first.update({f"b{index}": 1 for index in range(40)})
    print(len(first), sum(first[name] for name in list(first)), "a3" in first, list(first)[2:4])
    print(second == {f"a{index}": 100 + index for index in range(count)}, second.popitem(), second["a3"])
